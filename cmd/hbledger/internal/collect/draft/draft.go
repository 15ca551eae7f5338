// Package draft writes declarations for a person to review: from what past runs did, or from what a SKILL.md allows.
package draft

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// entries is a declaration in the making.
type entries map[events.SideEffect]*entry

type entry struct {
	anyTarget bool
	globs     map[string]bool
	// note is a comment for the reviewer. It holds no sender's text.
	note string
}

func (e entries) of(kind events.SideEffect) *entry {
	if e[kind] == nil {
		e[kind] = &entry{globs: map[string]bool{}}
	}
	return e[kind]
}

// allow declares a type on the given globs, or on any target if there are none.
func (e entries) allow(kind events.SideEffect, globs ...string) {
	entry := e.of(kind)
	entry.anyTarget = entry.anyTarget || len(globs) == 0
	for _, glob := range globs {
		entry.globs[glob] = true
	}
}

func (e entries) list() events.Declarations {
	list := events.Declarations{}
	for _, kind := range events.Vocabulary() {
		if entry := e[kind]; entry != nil && entry.anyTarget {
			list = append(list, events.Declaration{Type: kind})
		} else if entry != nil {
			list = append(list, events.Declaration{Type: kind, Targets: append([]string{}, slices.Sorted(maps.Keys(entry.globs))...)})
		}
	}
	return list
}

// yaml writes the key "declared". It is written by hand for the comments, and so that each glob is quoted in a way
// that is inert in a terminal: Go's escapes are also YAML's.
func (e entries) yaml(indent string) string {
	if len(e) == 0 {
		return indent + "declared: []\n"
	}
	var text strings.Builder
	text.WriteString(indent + "declared:\n")
	for _, declaration := range e.list() {
		note := e[declaration.Type].note
		if note != "" {
			note = "  # " + note
		}
		if declaration.Targets == nil {
			fmt.Fprintf(&text, "%s  - %s%s\n", indent, declaration.Type, note)
			continue
		}
		fmt.Fprintf(&text, "%s  - type: %s%s\n%[1]s    targets:\n", indent, declaration.Type, note)
		for _, glob := range declaration.Targets {
			fmt.Fprintf(&text, "%s      - %s\n", indent, strconv.Quote(glob))
		}
	}
	return text.String()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
