package huoban

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/logic"
)

// ValidDeclarations returns the entries that have force, and a fault for each of the others. Only a nil list stays nil: one
// whose entries are all faulty declares nothing.
func ValidDeclarations(l events.Declarations, version *logic.Version) (events.Declarations, []*Fault) {
	if !slices.ContainsFunc(l, func(d events.Declaration) bool { return entryFault(d, version, false) != nil }) {
		return l, nil
	}
	valid := events.Declarations{}
	var faults []*Fault
	for i, entry := range l {
		if fault := entryFault(entry, version, len(faults) < maxSuggestions); fault != nil {
			fault.Pointer = "/" + strconv.Itoa(i) + fault.Pointer
			faults = append(faults, fault)
		} else {
			valid = append(valid, entry)
		}
	}
	return valid, faults
}

func entryFault(d events.Declaration, version *logic.Version, suggest bool) *Fault {
	if d.Type == "" {
		written, _ := d.MarshalJSON() // which gives back an entry that could not be read
		if fault := unknownKey(written, "type", "targets"); fault != nil {
			return fault
		}
		return &Fault{Message: fmt.Sprintf("cannot read %.80s: expected a list whose entries are each a side effect or {type, targets: [globs]}", written)}
	}
	if words := version.SideEffects; !slices.Contains(words, d.Type) {
		if !suggest {
			words = nil
		}
		return &Fault{Message: unknownWord("side effect", d.Type, words)}
	}
	for i, glob := range d.Targets {
		if problem := globProblem(glob, d.Type.OnFile()); problem != "" {
			return &Fault{Pointer: "/targets/" + strconv.Itoa(i), Message: problem}
		}
	}
	return nil
}

// ValidSandbox returns the keys that have force, and a fault for each of the others.
func ValidSandbox(s events.Sandbox, version *logic.Version) (events.Sandbox, []*Fault) {
	if len(s) == 0 {
		return nil, nil
	}
	valid := make(events.Sandbox, len(s))
	var faults []*Fault
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if fault := confinementFault(key, s[key], version.SandboxKeys); fault != nil {
			fault.Pointer = child("", key) + fault.Pointer
			faults = append(faults, fault)
		} else {
			valid[key] = s[key]
		}
	}
	return valid, faults
}

func confinementFault(key string, c events.Confinement, sandboxKeys []string) *Fault {
	var unreadable []byte
	if !c.Enforced {
		if written, _ := c.MarshalJSON(); string(written) != "false" { // it gives back a value that could not be read
			unreadable = written
		}
	}
	switch {
	case key == "" && unreadable != nil:
		return &Fault{Message: "sandbox must be a mapping with any of the keys " + strings.Join(sandboxKeys, ", ")}
	case !slices.Contains(sandboxKeys, key):
		return &Fault{Message: unknownWord("sandbox key", key, sandboxKeys)}
	case unreadable != nil:
		if fault := unknownKey(unreadable, "allow"); fault != nil {
			return fault
		}
		return &Fault{Message: "sandbox." + key + " must be true, false or {allow: [globs]}"}
	}
	for i, glob := range c.Allow {
		if problem := globProblem(glob, key == "filesystem"); problem != "" {
			return &Fault{Pointer: "/allow/" + strconv.Itoa(i), Message: problem}
		}
	}
	return nil
}

// MisspeltRisk returns a fault if tag is no known one but a near miss of one, and otherwise nil.
func MisspeltRisk(tag events.Risk, version *logic.Version) *Fault {
	if version.KnowsRisk(tag) {
		return nil
	}
	if _, near := nearest(tag, version.Risks); !near {
		return nil
	}
	return &Fault{Message: unknownWord("risk tag", tag, version.Risks)}
}

func unknownKey(raw jsontext.Value, known ...string) *Fault {
	var members map[string]jsontext.Value
	if json.Unmarshal(raw, &members) != nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains(known, key) {
			return &Fault{Pointer: child("", key), Message: unknownWord("key", key, known)}
		}
	}
	return nil
}

// globProblem says what is wrong with a glob, if anything. Any text is a valid glob for other targets than paths.
func globProblem(glob string, paths bool) string {
	switch {
	case !paths:
		return ""
	case !doublestar.ValidatePattern(glob) && !doublestar.ValidatePattern(strings.ReplaceAll(glob, `\`, "/")):
		return fmt.Sprintf("the glob %.80q has a bracket or brace that is not closed", glob)
	case GlobAlternatives(glob) == 0:
		return fmt.Sprintf("the glob %.80q has too many alternatives in braces; write it as several globs", glob)
	}
	return ""
}

// GlobAlternatives returns at least the number of alternatives that a glob's braces spell, or 0 if that is over 1,024.
// A glob with so many matches no path or host.
func GlobAlternatives(glob string) int {
	const maxAlternatives = 1024
	alternatives := 1
	if _, groups, found := strings.Cut(glob, "{"); found {
		for group := range strings.SplitSeq(groups, "{") {
			if alternatives *= max(2, 1+strings.Count(group, ",")); alternatives > maxAlternatives {
				return 0
			}
		}
	}
	return alternatives
}
