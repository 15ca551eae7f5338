package draft

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/events/shell"
	"github.com/huoban-ledger/hbledger/internal/huoban"
)

const maxFrontMatterBytes = 1 << 20

// Skill is the draft of an untrusted Adapter for a SKILL.md.
type Skill struct {
	name, path string
	entries    entries
}

// ReadSkill reads the front matter of the SKILL.md at path.
func ReadSkill(r io.Reader, path string) (*Skill, error) {
	header, err := frontMatter(r)
	if err != nil {
		return nil, err
	}
	var fields struct {
		Name    string    `yaml:"name"`
		Allowed yaml.Node `yaml:"allowed-tools"`
	}
	// Claude Code reads descriptions and hints that are not YAML, such as one with ": " in it.
	if err := yaml.Unmarshal([]byte(only(header, "name", "allowed-tools")), &fields); err != nil {
		return nil, fmt.Errorf("the front matter: %w", err)
	}
	folder, _ := filepath.Abs(filepath.Dir(path))
	skill := &Skill{name: cmp.Or(fields.Name, filepath.Base(folder)), path: filepath.ToSlash(path), entries: entries{}}
	tools, err := toolList(&fields.Allowed)
	if err != nil {
		return nil, err
	}
	for _, tool := range tools {
		skill.allow(tool)
	}
	if len(tools) == 0 {
		skill.entries.allow(events.Unknown)
		skill.entries[events.Unknown].note = "the file lists no allowed-tools, which does not mean that the skill does nothing"
	}
	return skill, nil
}

// frontMatter returns the lines between the two "---", after a blank for each line before them so that line numbers
// hold. A file may have none.
func frontMatter(r io.Reader) ([]string, error) {
	scanner := bufio.NewScanner(io.LimitReader(textfile.NewReader(r), maxFrontMatterBytes))
	scanner.Buffer(nil, maxFrontMatterBytes+1)
	var lines []string
	opened := false
	for scanner.Scan() {
		switch line := strings.TrimRight(scanner.Text(), " \t"); {
		case line == "---" && opened:
			return lines, nil
		case opened:
			lines = append(lines, line)
		case line == "---" || line == "":
			lines, opened = append(lines, ""), line != ""
		default:
			return nil, textfile.CheckEncoding(scanner.Bytes())
		}
	}
	if err := scanner.Err(); err != nil {
		return nil, err
	} else if !opened {
		return nil, errors.New("the file is empty")
	}
	return nil, errors.New(`the front matter has no closing "---" within 1 MiB`)
}

var topLevelKey = regexp.MustCompile(`^["']?([\w-]+)["']?\s*:`)

// only blanks the lines of all top-level keys but those given.
func only(lines []string, keys ...string) string {
	var text strings.Builder
	keep := true
	for _, line := range lines {
		if match := topLevelKey.FindStringSubmatch(line); match != nil {
			keep = slices.Contains(keys, match[1])
		}
		if keep {
			text.WriteString(line)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// toolList reads a list, or a string with commas or spaces between the tools and perhaps within their parentheses.
func toolList(allowed *yaml.Node) ([]string, error) {
	var tools []string
	switch {
	case allowed.Kind == yaml.SequenceNode:
		if err := allowed.Decode(&tools); err != nil {
			return nil, fmt.Errorf("line %d: allowed-tools must list names: %w", allowed.Line, err)
		}
	case allowed.Kind == yaml.ScalarNode && allowed.Tag != "!!null":
		depth, start, text := 0, 0, allowed.Value+" "
		for i, r := range text {
			if r == '(' {
				depth++
			} else if r == ')' {
				depth = max(depth-1, 0)
			} else if depth == 0 && (r == ',' || r < unicode.MaxASCII && unicode.IsSpace(r)) {
				tools, start = append(tools, text[start:i]), i+1
			}
		}
		if depth > 0 {
			return nil, fmt.Errorf("line %d: a parenthesis in allowed-tools is not closed", allowed.Line)
		}
	case allowed.Kind == yaml.MappingNode:
		return nil, fmt.Errorf("line %d: allowed-tools must be a string or a list", allowed.Line)
	}
	return slices.DeleteFunc(tools, func(tool string) bool { return tool == "" }), nil
}

// allow declares what an entry of allowed-tools, such as Read or Bash(git log:*), lets a skill do.
func (s *Skill) allow(entry string) {
	tool, pattern, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(entry), ")"), "(")
	switch tool {
	case "Read", "Grep", "Glob", "LS", "LSP", "NotebookRead":
		s.entries.allow(events.ReadFile, pathGlobs(pattern)...)
	case "Write", "Edit", "MultiEdit", "NotebookEdit":
		s.entries.allow(events.WriteFile, pathGlobs(pattern)...)
	case "WebFetch", "WebSearch":
		if domain, found := strings.CutPrefix(pattern, "domain:"); found {
			s.entries.allow(events.NetworkAccess, strings.ToLower(domain))
		} else {
			s.entries.allow(events.NetworkAccess)
		}
	case "Bash", "Monitor", "PowerShell":
		s.allowCommand(redact.Text(pattern))
	case "Agent", "Task", "Skill", "TodoWrite", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ToolSearch":
	default:
		s.entries.allow(events.Unknown)
		s.entries[events.Unknown].note = "for tools whose effects are not known, such as those of MCP servers"
	}
}

// pathGlobs turns one of Claude Code's patterns, in which "//" is the root and "/" the project, into ours.
func pathGlobs(pattern string) []string {
	if pattern == "" || pattern == "*" {
		return nil
	}
	return []string{strings.TrimPrefix(strings.TrimPrefix(pattern, "./"), "/")}
}

var placeholder = regexp.MustCompile(`\$?\{\w+\}`)

func (s *Skill) allowCommand(pattern string) {
	s.entries.of(events.ExecuteCommand).note = "add what these commands do, such as modifyGitHistory or networkAccess"
	if pattern == "" || pattern == "*" {
		s.entries.allow(events.ExecuteCommand)
		return
	}
	command := strings.TrimSuffix(strings.TrimSuffix(pattern, ":*"), " *")
	glob := placeholder.ReplaceAllString(command, "*")
	if s.entries.allow(events.ExecuteCommand, glob); command != pattern {
		s.entries.allow(events.ExecuteCommand, glob+" *")
		command += ` "$ARGUMENTS"`
	}
	for _, effect := range shell.Classify(command, shell.Context{})[1:] {
		if effect.Type != events.Unknown && effect.Type != events.ExecuteCommand {
			s.entries.allow(effect.Type)
		}
	}
}

// YAML returns the draft with comments.
func (s *Skill) YAML() string {
	return `# Drafted from allowed-tools, which approves tools in advance and restricts nothing: the skill may do more.
# Each effect of an untrusted Adapter needs approval. Once you have read the skill, name yourself under
# review.reviewedBy and make the level reviewed.
apiVersion: ` + huoban.APIVersion + `
kind: Adapter
metadata:
  name: ` + strconv.Quote(s.name) + `
spec:
  source:
    type: skillMd
    path: ` + strconv.Quote(s.path) + `
  trust:
    level: untrusted
    review:
      required: true
  sideEffects:
` + s.entries.yaml("    ")
}

// MarshalJSON returns the draft without them.
func (s *Skill) MarshalJSON() ([]byte, error) {
	type object = map[string]any
	return json.Marshal(object{
		"apiVersion": huoban.APIVersion, "kind": huoban.KindAdapter, "metadata": object{"name": s.name},
		"spec": object{
			"source":      object{"type": "skillMd", "path": s.path},
			"trust":       object{"level": "untrusted", "review": object{"required": true}},
			"sideEffects": object{"declared": s.entries.list()},
		},
	})
}
