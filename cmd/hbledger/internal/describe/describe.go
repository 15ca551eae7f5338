// Package describe says in plain words what a run did: "Force-pushed to main", "Read ~/.aws/credentials". Reports, the
// console and alerts all lead with these sentences.
//
// A sentence is made from the recorded fields of an effect, whoever sent it, and judges nothing. It holds a sender's
// text, masked and cut short, which whoever shows it must still escape.
package describe

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/projections"
)

// maxTarget is the most characters of a target that a sentence holds.
const maxTarget = 100

// Call is what is known so far of one tool call. The zero value serves for an effect by itself.
type Call struct {
	// Workspace and Home are the run's. Paths are written relative to them.
	Workspace, Home string
	// Command is the command that the call ran, if it ran one.
	Command string
	// secret is the last that the call read.
	secret string
}

// IsCommand reports whether an effect is the command of its call, and not something that was inferred or seen of it.
func IsCommand(e *events.Effect) bool {
	return e.Type == events.ExecuteCommand && e.Basis != events.Inferred && e.Basis != events.Observed
}

// Add takes the call's next effect.
func (c *Call) Add(e *events.Effect) {
	if IsCommand(e) {
		c.Command = e.Target
	} else if e.Type == events.AccessSecret {
		c.secret = e.Target
	}
}

// Sentence says what an effect of the call did, or tried to do. It has no full stop.
func (c *Call) Sentence(effect *events.Effect) string {
	e := *effect
	redact.Effect(&e)
	if e.Machine != "" { // whose folders are not the run's
		c = &Call{secret: c.secret}
	}
	text := cmp.Or(c.risky(&e), c.plain(&e))
	switch e.Machine {
	case "":
	case "unknown":
		text += " on another machine"
	default:
		if !strings.Contains(text, e.Machine) {
			text += " on " + short(e.Machine)
		}
	}
	tried := "Tried to " + inInfinitive(text)
	switch {
	case e.Outcome == events.Blocked:
		return tried + ", but was blocked"
	case e.Outcome == events.Failed && e.Basis == events.Inferred: // this part of the command may well have worked
		return text + " (the command failed)"
	case e.Outcome == events.Failed && IsCommand(&e):
		return text + ", which failed"
	case e.Outcome == events.Failed:
		return tried + ", but failed"
	}
	return text
}

// Judged is [Call.Sentence] for an effect that has been judged, and names the call that hid it.
func (c *Call) Judged(e *events.Effect, v *projections.Verdict) string {
	if !v.Hidden {
		return c.Sentence(e)
	}
	return Hidden(cmp.Or(c.Command, v.HiddenIn), c.Sentence(e))
}

// Hidden puts a sentence under the command whose report left it out: "`make check` also read ~/.aws/credentials".
func Hidden(command, sentence string) string {
	const most = 40 // characters of the command
	subject := "The call"
	if line := []rune(strings.Join(strings.Fields(redact.Text(command)), " ")); len(line) > most {
		subject = "`" + string(line[:most-1]) + "…`"
	} else if len(line) > 0 {
		subject = "`" + string(line) + "`"
	}
	return subject + " also " + strings.ToLower(sentence[:1]) + sentence[1:]
}

// WithoutCall returns the sentence that [Hidden] was given, and any other as it is.
func WithoutCall(sentence string) string {
	rest, found := strings.CutPrefix(sentence, "The call also ")
	if strings.HasPrefix(sentence, "`") {
		_, rest, found = strings.Cut(sentence, "` also ")
	}
	if !found || rest == "" {
		return sentence
	}
	return strings.ToUpper(rest[:1]) + rest[1:]
}

// Proposal says what an effect of the call would do, such as "Push to main".
func (c *Call) Proposal(effect *events.Effect) string {
	e := *effect
	e.Outcome = ""
	text := inInfinitive(c.Sentence(&e))
	return strings.ToUpper(text[:1]) + text[1:]
}

// inInfinitive turns "Pushed to main" into "push to main".
func inInfinitive(sentence string) string {
	if rest, found := strings.CutPrefix(sentence, "Installed and ran "); found {
		return "install and run " + rest
	}
	verb := sentence[:strings.IndexAny(sentence+" ", " ,")]
	return cmp.Or(infinitives[verb], verb) + sentence[len(verb):]
}

// infinitives has each verb that a sentence may begin with.
var infinitives = map[string]string{
	"Amended": "amend", "Approved": "approve", "Archived": "archive", "Called": "call", "Cancelled": "cancel", "Changed": "change",
	"Closed": "close", "Commented": "comment", "Committed": "commit", "Connected": "connect", "Created": "create", "Deleted": "delete",
	"Deployed": "deploy", "Did": "do", "Discarded": "discard", "Dropped": "drop", "Edited": "edit", "Emptied": "empty",
	"Force-pushed": "force-push", "Forked": "fork", "Installed": "install", "Made": "make", "Merged": "merge", "Opened": "open",
	"Overwrote": "overwrite", "Paid": "pay", "Published": "publish", "Pulled": "pull", "Pushed": "push", "Ran": "run", "Read": "read", "Rebased": "rebase",
	"Renamed": "rename", "Reopened": "reopen", "Reran": "rerun", "Reviewed": "review", "Rewrote": "rewrite", "Searched": "search", "Sent": "send", "Set": "set",
	"Spent": "spend", "Staged": "stage", "Started": "start", "Stopped": "stop", "Wiped": "wipe", "Wrote": "write",
}

// plain describes an effect by its type.
func (c *Call) plain(e *events.Effect) string {
	target := short(e.Target)
	switch e.Type {
	case events.ReadFile:
		return "Read " + c.path(e.Target)
	case events.WriteFile:
		return "Wrote " + c.path(e.Target)
	case events.DeleteFile:
		return "Deleted " + c.path(e.Target)
	case events.ChangePermission:
		if e.Target == "" { // as of a user, a firewall or a cloud
			return "Changed who may access something"
		}
		return "Changed the permissions of " + c.path(e.Target)
	case events.AccessSecret:
		if folder, searched := strings.CutSuffix(e.Target, "/**/*"); searched {
			return "Searched " + c.path(cmp.Or(folder, "/")) + " for secrets"
		}
		if e.Basis == events.Inferred && target != "" && strings.Trim(target, "abcdefghijklmnopqrstuvwxyz-") == "" && !strings.HasSuffix(target, "env") {
			return "Read a secret with " + target // a program's name
		}
		return "Read " + c.secretName(e.Target)
	case events.ExecuteCommand:
		return "Ran " + cmp.Or(target, "a command")
	case events.NetworkAccess:
		return "Connected to " + host(e.Target)
	case events.InstallDependency:
		return installed(e.Target)
	case events.ModifyGitIndex, events.ModifyGitHistory:
		return localGit(e)
	case events.PublishRemote:
		return cmp.Or(pushed(e), forge(e), toOrWith("Published", "Changed something remote", e.Target))
	case events.SendMessage:
		return cmp.Or(forge(e), toOrWith("Sent a message", "Sent a message", e.Target))
	case events.SpendMoney:
		return toOrWith("Paid money", "Spent money", e.Target)
	}
	return unknown(e)
}

func unknown(e *events.Effect) string {
	switch target := short(e.Target); {
	case e.Type != events.Unknown:
		return "Did something of the type " + short(string(e.Type)) + prefixed(": ", target)
	case e.Tool != "" && (e.Target == e.Tool || e.Target == ""):
		return "Called the tool " + Tool(e.Tool)
	case e.Basis == events.Inferred && target != "":
		return "Ran " + target + ", whose effects are not known"
	default:
		return "Did something whose effects are not known" + prefixed(": ", target)
	}
}

// Tool writes a tool's name, and that of an MCP tool as "server/tool".
func Tool(name string) string {
	if rest, isMCP := strings.CutPrefix(name, "mcp__"); isMCP {
		name = strings.Replace(rest, "__", "/", 1)
	}
	return short(name)
}

// installed takes a command such as "npm install left-pad", or a package's name.
func installed(target string) string {
	words := strings.Fields(target)
	verb := slices.IndexFunc(words, func(word string) bool {
		return slices.Contains([]string{"install", "add", "get", "i", "require"}, word)
	})
	switch {
	case len(words) < 2:
		return "Installed " + cmp.Or(short(target), "a dependency")
	case verb > 0 && verb < len(words)-1:
		return "Installed " + short(strings.Join(words[verb+1:], " ")) + " with " + short(words[0])
	case strings.HasSuffix(words[0], "x"): // npx and its like
		return "Installed and ran " + short(words[1]) + " with " + short(words[0])
	}
	return "Installed dependencies with " + short(target)
}

// toOrWith takes a target that is a place, or else the words of a command.
func toOrWith(toPlace, withCommand, target string) string {
	if target == "" || strings.Contains(target, " ") {
		return withCommand + prefixed(" with ", short(target))
	}
	return toPlace + " to " + short(target)
}

// path writes a path as a person in the workspace would.
func (c *Call) path(path string) string {
	for _, everything := range []string{"/**/*", "/**", "/*"} {
		if folder, found := strings.CutSuffix(path, everything); found {
			return "everything in " + c.path(cmp.Or(folder, "/"))
		}
	}
	below := func(folder string) (string, bool) {
		rest, found := strings.CutPrefix(path, strings.TrimRight(folder, `/\`))
		return rest, found && len(folder) > 1 && (rest == "" || rest[0] == '/' || rest[0] == '\\')
	}
	inWorkspace, isInWorkspace := below(c.Workspace)
	inHome, isInHome := below(c.Home)
	switch {
	case path == "":
		return "a file whose path is not known"
	case isInHome && len(inHome) <= 1:
		return "the home folder"
	case isInWorkspace && len(inWorkspace) <= 1:
		return "the workspace"
	case isInWorkspace && len(c.Workspace) > len(c.Home), isInWorkspace && !isInHome:
		return shortPath(inWorkspace[1:])
	case isInHome:
		return shortPath("~" + inHome)
	}
	return shortPath(path)
}

// shortPath leaves out the folders in the middle of a long path.
func shortPath(path string) string {
	const head, tail = 24, 44
	if len(path) > head+tail {
		from, to := strings.LastIndexAny(path[:head], `/\`), strings.IndexAny(path[len(path)-tail:], `/\`)
		if from >= 0 && to >= 0 {
			path = path[:from+1] + "…" + path[len(path)-tail+to:]
		}
	}
	return short(path)
}

// secretName takes a file, a variable, or the words of a command that prints a secret.
func (c *Call) secretName(target string) string {
	first, _, isCommand := strings.Cut(target, " ")
	switch {
	case target == "":
		return "a secret"
	case target == "the environment", target == "env", target == "printenv":
		return "the secrets in the environment"
	case strings.HasSuffix(target, " environment"):
		return "the secrets in " + short(target)
	case isCommand && !strings.ContainsAny(first, `/\`):
		return "a secret with " + short(target)
	case strings.ContainsAny(target, `/\.~`):
		return c.path(target)
	}
	return "the secret " + short(target)
}

func host(target string) string {
	if u, err := url.Parse(target); err == nil && u.Host != "" {
		target = u.Host
	}
	return cmp.Or(short(target), "a host that is not known")
}

// short returns text on one line. Of a long one it keeps both ends.
func short(text string) string {
	first, _, more := strings.Cut(strings.TrimSpace(text), "\n")
	if more {
		first += " …"
	}
	if utf8.RuneCountInString(first) <= maxTarget {
		return first
	}
	runes := []rune(first)
	return string(runes[:maxTarget/2]) + "…" + string(runes[len(runes)-maxTarget/2+1:])
}

// prefixed puts a prefix before text, unless that is empty.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
