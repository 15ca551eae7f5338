package draft

import (
	"cmp"
	"encoding/json"
	"path"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

// Runs drafts a declaration that covers what some runs did, and little more.
type Runs struct {
	runs     int
	entries  entries
	seen     map[events.SideEffect]int
	unplaced map[events.SideEffect]int // effects on files that have no target

	workspace, home string
}

// Begin starts the next run, whose paths are read against workspace and home.
func (r *Runs) Begin(workspace, home string) {
	if r.runs++; r.runs == 1 {
		r.entries, r.seen, r.unplaced = entries{}, map[events.SideEffect]int{}, map[events.SideEffect]int{}
	}
	r.workspace, r.home = cleanPath(workspace), cleanPath(home)
}

// Add takes an effect of the current run.
func (r *Runs) Add(effect events.Effect) {
	kind := effect.Type
	if effect.Outcome == events.Blocked {
		return
	} else if !kind.Known() {
		kind = events.Unknown
	}
	r.seen[kind]++
	switch {
	case kind == events.ReadFile: // agents read all over, and an undeclared read is only a low finding
		r.entries.allow(kind)
	case kind.OnFile() && effect.Target == "":
		// One such write must not declare them all.
		r.unplaced[kind]++
		r.entries.of(kind)
	case kind.OnFile():
		r.entries.allow(kind, r.fileGlob(effect.Target))
	case kind == events.NetworkAccess && shell.Host(effect.Target) != "":
		r.entries.allow(kind, shell.Host(effect.Target))
	case kind == events.AccessSecret && effect.Target != "" && !strings.Contains(effect.Target, "*"):
		r.entries.allow(kind, effect.Target)
	default:
		r.entries.allow(kind)
	}
}

// fileGlob widens a target to its first folder in the workspace, and elsewhere to the folder that it is in.
func (r *Runs) fileGlob(target string) string {
	target = cleanPath(target)
	if rest, found := below(target, "~"); found && r.home != "" {
		target = path.Join(r.home, rest)
	} else if !found && !absolute(target) && r.workspace != "" {
		target = path.Join(r.workspace, target)
	}
	inside, found := below(target, r.workspace)
	if !found && !absolute(target) && !strings.HasPrefix(target, "~") && !strings.HasPrefix(target, "..") {
		inside, found = target, true
	}
	if first, _, nested := strings.Cut(inside, "/"); found && nested {
		return adapter.EscapeGlob(first) + "/**"
	} else if found {
		return adapter.EscapeGlob(cmp.Or(first, "."))
	}
	for _, temporary := range []string{"/tmp", "/private/tmp", "/var/tmp", "/var/folders", "/private/var/folders"} {
		if _, found := below(target, temporary); found {
			return temporary + "/**"
		}
	}
	if rest, found := below(target, r.home); found {
		target = path.Join("~", rest)
	}
	// The folders near the top, such as the home folder and /etc, hold too much to be declared whole.
	if strings.Count(target, "/") < 3 {
		return adapter.EscapeGlob(target)
	}
	return adapter.EscapeGlob(path.Dir(target)) + "/*"
}

func cleanPath(name string) string {
	if name == "" {
		return ""
	}
	return path.Clean(strings.ReplaceAll(name, `\`, "/"))
}

func onDrive(name string) bool  { return len(name) > 1 && name[1] == ':' }
func absolute(name string) bool { return strings.HasPrefix(name, "/") || onDrive(name) }

// below returns what follows folder in name, if name is the folder or lies in it.
func below(name, folder string) (rest string, found bool) {
	if folder == "" {
		return "", false
	}
	name, folder = name+"/", strings.TrimSuffix(folder, "/")+"/"
	if len(name) < len(folder) || name[:len(folder)] != folder && (!onDrive(name) || !strings.EqualFold(name[:len(folder)], folder)) {
		return "", false
	}
	return strings.TrimSuffix(name[len(folder):], "/"), true
}

// finish notes what the reviewer should know of each entry.
func (r *Runs) finish() {
	for kind, entry := range r.entries {
		entry.note = "seen " + count(r.seen[kind], "time")
		if n := r.unplaced[kind]; n > 0 {
			entry.note += "; no glob covers the " + count(n, "effect") + " without a target"
		}
		if len(entry.globs) == 0 && !entry.anyTarget {
			entry.globs["**"] = true
		}
		if !transcript.IsDeclaredByDefault(kind) {
			entry.note += "; the default leaves this out, so keep it only if you expect it"
		}
	}
}

// YAML returns the draft with comments.
func (r *Runs) YAML() string {
	r.finish()
	return "# Drafted from " + count(r.runs, "run") + ". It declares whatever they did, so remove what they should not have done.\n" +
		"# A relative glob matches inside a run's workspace.\n" + r.entries.yaml("")
}

// MarshalJSON returns the draft without them.
func (r *Runs) MarshalJSON() ([]byte, error) {
	r.finish()
	return json.Marshal(map[string]any{"declared": r.entries.list()})
}
