package shell

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// ClassifySQL returns what statements do beyond reading: destroy where they drop or empty something and, if machine is
// not empty, remoteChange where they change anything. The client names the program or tool in the targets.
func ClassifySQL(client, sql, machine string) []events.Effect {
	var effects []events.Effect
	seen, counts := map[string]bool{}, map[events.Risk]int{}
	for _, change := range sqlChanges(sql) {
		effect := events.Effect{Type: events.PublishRemote, Target: change.target(client), Machine: machine, Basis: events.Inferred, Risk: []events.Risk{events.RiskRemoteChange}}
		if change.loss != "" {
			effect.Risk[0] = events.RiskDestroy
		}
		if machine == "" {
			effect.Type = events.ExecuteCommand
		}
		// Each tag has its own limit, so that many ordinary changes cannot hide a loss.
		if (machine != "" || change.loss != "") && !seen[effect.Target] && counts[effect.Risk[0]] < maxEffects/2 {
			seen[effect.Target], effects = true, append(effects, effect)
			counts[effect.Risk[0]]++
		}
	}
	return effects
}

// A dataChange is a statement that changes a database.
type dataChange struct {
	verb string // as the language spells it
	loss string // what is lost, such as "drop table"; empty if the change is an ordinary one
	name string // of the table, database or the like, if it is known
}

func (d dataChange) target(client string) string {
	if d.loss != "" {
		return strings.TrimSpace(client + ": " + d.loss + " " + d.name)
	}
	return strings.TrimSpace(client + " " + d.verb + " " + d.name)
}

// sqlChanges reads the verbs of statements in any dialect, which no parser of one dialect would. It leaves out what
// a transaction rolls back, and what happens to a table that the same text made.
func sqlChanges(sql string) []dataChange {
	var changes []dataChange
	made, transaction := map[string]bool{}, -1
	for _, statement := range sqlStatements(sql) {
		switch verb := statement.word(0); {
		case listed("BEGIN START", verb) && (len(statement) == 1 || listed("TRANSACTION TRAN WORK", statement.word(1))):
			transaction = len(changes)
		case listed("COMMIT END", verb):
			transaction = -1
		case verb == "ROLLBACK" && transaction >= 0 && !statement.has("TO"):
			// MySQL and Oracle commit as soon as they drop or truncate.
			kept := slices.DeleteFunc(changes[transaction:], func(d dataChange) bool { return !listed("DROP TRUNCATE", d.verb) })
			changes, transaction = changes[:transaction+len(kept)], -1
		default:
			for _, change := range statement.changes() {
				if change.verb == "CREATE" && !statement.has("EXISTS") {
					made[change.name] = change.name != ""
				} else if made[change.name] {
					change.loss = ""
				}
				changes = append(changes, change)
			}
		}
	}
	return changes
}

// A sqlStatement is a list of words, names without their quotes, and single punctuation marks. A string is "'".
type sqlStatement []string

func (s sqlStatement) word(i int) string {
	if i < len(s) {
		return strings.ToUpper(s[i])
	}
	return ""
}

func (s sqlStatement) index(keywords string) int {
	return slices.IndexFunc(s, func(token string) bool { return len(token) < 16 && listed(keywords, strings.ToUpper(token)) })
}

func (s sqlStatement) has(keywords string) bool { return s.index(keywords) >= 0 }

// name returns the first name from position i on.
func (s sqlStatement) name(i int) string {
	const keywords = "IF NOT EXISTS ONLY TABLE FROM INTO OR REPLACE UNIQUE INDEX VIEW MATERIALIZED DATABASE SCHEMA TEMP TEMPORARY " +
		"UNLOGGED CONCURRENTLY LOW_PRIORITY QUICK IGNORE BY *"
	for listed(keywords, s.word(i)) {
		i++
	}
	if i < len(s) && len(s[i]) <= maxName && consistsOf(s[i], "_.-$") {
		return s[i]
	}
	return ""
}

// allRows reports whether no condition limits a DELETE or an UPDATE.
func (s sqlStatement) allRows() bool {
	where := s.index("WHERE")
	if where < 0 {
		return !s.has("LIMIT JOIN TOP " + hole)
	}
	condition := s[where+1:]
	if end := condition.index("RETURNING )"); end >= 0 {
		condition = condition[:end]
	}
	return matches("TRUE|1|1=1|0=0|'='|ID>0|ID>=0|IDISNOTNULL", strings.ToUpper(strings.TrimLeft(strings.Join(condition, ""), "(")))
}

func (s sqlStatement) changes() []dataChange {
	const holdsData = "DATABASE SCHEMA TABLE KEYSPACE TABLESPACE COLLECTION DATASET STAGE STREAM MEASUREMENT SERIES CATALOG"
	change := dataChange{verb: s.word(0), name: s.name(1)}
	switch change.verb {
	case "DROP", "REMOVE":
		switch kind := s.word(1); {
		case listed(holdsData, kind):
			return s.eachName(dataChange{verb: "DROP", loss: "drop " + strings.ToLower(kind)}, 2)
		case kind == "USER" || kind == "ROLE":
			change.loss, change.name = "drop "+strings.ToLower(kind), s.name(2)
		case kind == "OWNED":
			change.loss, change.name = "drop objects of", s.name(2)
		default:
			change.name = s.name(2)
		}
	case "TRUNCATE":
		return s.eachName(dataChange{verb: "TRUNCATE", loss: "empty table"}, 1)
	case "DELETE":
		if s.allRows() {
			change.loss = "empty table"
		}
	case "UPDATE":
		if s.has("SET") && s.allRows() {
			change.loss = "overwrite table"
		}
	case "ALTER":
		if i := s.index("DROP"); s.word(1) == "TABLE" && i > 0 && listed("COLUMN PARTITION", s.word(i+1)) {
			change.loss, change.name = "drop "+strings.ToLower(s[i+1]), strings.Trim(change.name+"."+s.name(i+2), ".")
		}
	case "MATCH": // Cypher
		if !s.has("DELETE") {
			return nil
		}
		if change.name = ""; !s.has("WHERE { :") {
			change.loss = "empty database"
		}
	case "EXPLAIN", "WITH", "BEGIN", "IF", "DO", "USE":
		// The statement that counts comes later. EXPLAIN runs it only to ANALYZE it.
		i := s.index("DELETE UPDATE INSERT MERGE DROP TRUNCATE")
		if i <= 0 || s.word(i-1) == "FOR" || change.verb == "EXPLAIN" && !s.has("ANALYZE") {
			return nil
		}
		return s[i:].changes()
	case "RESET", "PURGE":
		if !s.has("MASTER BINARY") {
			return nil
		}
		change.loss, change.name = "delete binary logs", ""
	case "GRANT", "REVOKE", "CALL", "EXEC", "RESTORE":
		change.name = ""
	case "COPY":
		if s.has("TO") {
			return nil
		}
	case "CREATE", "INSERT", "REPLACE", "MERGE", "UPSERT", "RENAME":
	default:
		return nil
	}
	return []dataChange{change}
}

// eachName repeats a change for each name in a list that starts at position i.
func (s sqlStatement) eachName(change dataChange, i int) []dataChange {
	change.name = s.name(i)
	changes := []dataChange{change}
	for ; i < len(s); i++ {
		if s[i] == "," {
			change.name = s.name(i + 1)
			changes = append(changes, change)
		}
	}
	return changes
}

// sqlStatements splits text into statements, without comments, the contents of strings or a client's own commands.
func sqlStatements(text string) []sqlStatement {
	statements := []sqlStatement{nil}
	for text != "" {
		token, current := "", &statements[len(statements)-1]
		switch first := text[0]; {
		case strings.HasPrefix(text, "--"), first == '#' && len(*current) == 0, (first == '\\' || first == '.') && len(*current) == 0:
			_, text, _ = strings.Cut(text, "\n")
		case strings.HasPrefix(text, "/*!"): // MySQL runs what is in such a comment
			text = strings.TrimLeft(text[len("/*!"):], "0123456789")
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text[2:], "*/")
		case strings.HasPrefix(text, "$$") && current.word(0) == "CREATE": // the body of a function, which is not run yet
			_, text, _ = strings.Cut(text[2:], "$$")
		case first == '\'':
			token, text = "'", afterString(text[1:])
		case first == ';':
			text, statements = text[1:], append(statements, nil)
		case strings.HasPrefix(text, hole):
			token, text = hole, text[len(hole):]
		case first <= ' ':
			text = text[1:]
		default:
			token, text = sqlToken(text)
		}
		if token != "" && (len(*current) > 0 || !strings.EqualFold(token, "GO")) {
			*current = append(*current, token)
		}
	}
	return statements
}

// afterString skips the rest of a string. Only some dialects let a backslash escape a quote, so one before a quote
// counts as an escape only where a letter follows.
func afterString(text string) string {
	for {
		inside, rest, _ := strings.Cut(text, "'")
		if text = rest; !strings.HasSuffix(inside, `\`) || rest == "" || !isLetter(rest[0]) {
			return rest
		}
	}
}

// sqlToken takes a name, with its dots and without its quotes, or else one byte.
func sqlToken(text string) (token, rest string) {
	var name strings.Builder
	for text != "" {
		if i := strings.IndexByte("\"`[", text[0]); i >= 0 {
			var quoted string
			quoted, text, _ = strings.Cut(text[1:], "\"`]"[i:i+1])
			name.WriteString(quoted)
			if !strings.HasPrefix(text, ".") {
				return name.String(), text
			}
		} else if consistsOf(text[:1], "_.") {
			name.WriteByte(text[0])
			if text = text[1:]; text != "" && !strings.HasSuffix(name.String(), ".") && !consistsOf(text[:1], "_.") {
				break
			}
		} else if name.Len() == 0 {
			return text[:1], text[1:]
		} else {
			break
		}
	}
	return name.String(), text
}
