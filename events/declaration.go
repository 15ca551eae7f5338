package events

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Declaration is one entry of a declaration or of a checkpoint's scope: a type of side effect, on any target if
// Targets is nil and otherwise on those that match one of the globs.
type Declaration struct {
	Type    SideEffect
	Targets []string

	// unreadable is the JSON of an entry that has neither form. A faulty entry must not cost the whole event:
	// it has no force and raises a finding.
	unreadable jsontext.Value
}

type scopedDeclaration struct {
	Type    SideEffect `json:"type"`
	Targets []string   `json:"targets"`
}

// MarshalJSON writes the type alone, or {"type": …, "targets": […]}.
func (d Declaration) MarshalJSON() ([]byte, error) {
	switch {
	case d.unreadable != nil:
		return d.unreadable, nil
	case d.Targets == nil:
		return json.Marshal(d.Type, stableEncoding)
	}
	return json.Marshal(scopedDeclaration{d.Type, d.Targets}, stableEncoding)
}

// UnmarshalJSON reads either form, and keeps anything else as a faulty entry.
func (d *Declaration) UnmarshalJSON(raw []byte) error {
	var scoped scopedDeclaration
	if name, ok := unquote(raw); ok {
		*d = Declaration{Type: SideEffect(name)}
	} else if json.Unmarshal(raw, &scoped, json.RejectUnknownMembers(true)) == nil && scoped.Type != "" {
		*d = Declaration{Type: scoped.Type, Targets: scoped.Targets}
	} else {
		*d = Declaration{unreadable: bytes.Clone(raw)}
	}
	return nil
}

// Declarations is a list of entries. Nil means that no list was given, which differs from an empty one.
type Declarations []Declaration

// Declare lists the given types, each on any target.
func Declare(types ...SideEffect) Declarations {
	list := make(Declarations, len(types))
	for i, t := range types {
		list[i].Type = t
	}
	return list
}

// UnmarshalJSON reads a list, and keeps anything else as one faulty entry.
func (l *Declarations) UnmarshalJSON(raw []byte) error {
	if json.Unmarshal(raw, (*[]Declaration)(l)) != nil {
		*l = Declarations{{unreadable: bytes.Clone(raw)}}
	}
	return nil
}
