package events

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Sandbox is what a runtime says that it confines. Its keys are filesystem, network, environment, secrets,
// gitWrite and commands.
type Sandbox map[string]Confinement

// UnmarshalJSON reads an object, and keeps anything else as one faulty entry under the empty key.
func (s *Sandbox) UnmarshalJSON(raw []byte) error {
	if json.Unmarshal(raw, (*map[string]Confinement)(s)) != nil {
		*s = Sandbox{"": {unreadable: bytes.Clone(raw)}}
	}
	return nil
}

// Confinement is the value of one sandbox key. In JSON it is true, false or {"allow": [globs]}.
type Confinement struct {
	// Enforced is false for a key that is as if absent.
	Enforced bool
	// Allow lists globs of targets that an enforced key lets through.
	Allow []string

	unreadable jsontext.Value // as in Declaration
}

type allowList struct {
	Allow []string `json:"allow"`
}

// MarshalJSON writes the shortest form.
func (c Confinement) MarshalJSON() ([]byte, error) {
	switch {
	case c.unreadable != nil:
		return c.unreadable, nil
	case c.Enforced && len(c.Allow) > 0:
		return json.Marshal(allowList{c.Allow}, stableEncoding)
	}
	return json.Marshal(c.Enforced)
}

// UnmarshalJSON reads any form, and keeps anything else as a faulty entry.
func (c *Confinement) UnmarshalJSON(raw []byte) error {
	*c = Confinement{}
	var list allowList
	switch {
	case json.Unmarshal(raw, &c.Enforced) == nil:
	case json.Unmarshal(raw, &list, json.RejectUnknownMembers(true)) == nil:
		*c = Confinement{Enforced: true, Allow: list.Allow}
	default:
		c.unreadable = bytes.Clone(raw)
	}
	return nil
}
