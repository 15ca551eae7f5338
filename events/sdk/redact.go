package sdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
)

// These functions get a copy of the caller's struct, and copy its slices and maps before they change them.
// Globs are left as written: masking one would change what it allows or denies.

func mask[T ~string](fields ...*T) {
	for _, field := range fields {
		if *field != "" {
			*field = T(redact.Text(string(*field)))
		}
	}
}

func masked[T ~string](list []T) []T {
	list = slices.Clone(list)
	for i := range list {
		mask(&list[i])
	}
	return list
}

func redactEffect(e *events.Effect) {
	// Any effect's target may be the command that caused it.
	e.Target = redact.Command(e.Target)
	mask(&e.Stage, &e.Call, &e.Tool, &e.Agent, &e.Origin.File)
	mask(&e.Uses)
	mask(&e.Type)
	mask(&e.Outcome)
	mask(&e.Basis)
	e.Risk = masked(e.Risk)
}

func redactStart(s *events.RunStarted) (err error) {
	mask(&s.Workspace, &s.Home)
	mask(&s.Actor)
	mask(&s.Parent)
	mask(&s.Approvals)
	labels := make(events.Labels, len(s.Labels))
	for name, value := range s.Labels {
		labels[redact.Text(name)] = redact.Value(name, value)
	}
	s.Labels, s.Objects = labels, slices.Clone(s.Objects)
	for i, object := range s.Objects {
		if s.Objects[i], err = redactJSON(object, isGlobOrSignature); err != nil {
			return fmt.Errorf("object %d of the run is not valid JSON: %w", i+1, err)
		}
	}
	return nil
}

func isGlobOrSignature(member string) bool {
	return member == "targets" || member == "allow" || member == "signature" || member == "signatures"
}

func redactArtifact(a *events.ArtifactProduced) error {
	mask(&a.Name, &a.Hash, &a.Type, &a.Stage)
	if a.ContentRef == nil {
		return nil
	}
	reference, err := json.Marshal(a.ContentRef) // by the rules that the caller's type was written for
	if err == nil {
		a.ContentRef, err = redactJSON(reference, func(string) bool { return false })
	}
	if err != nil {
		return fmt.Errorf("encode the artifact's ContentRef: %w", err)
	}
	return nil
}

// redactJSON masks the strings in a JSON value, except below the members that are exempt.
func redactJSON(value []byte, exempt func(member string) bool) (json.RawMessage, error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(value))
	var out []byte
	member, done := "", 0
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return append(out, value[done:]...), nil
		}
		if err != nil {
			return nil, err
		}
		if token.Kind() != '"' {
			continue
		}
		text := token.String()
		within, count := decoder.StackIndex(decoder.StackDepth())
		if within == '{' && count%2 == 1 {
			if member = text; exempt(member) {
				if err := decoder.SkipValue(); err != nil {
					return nil, err
				}
			}
			continue
		}
		if within != '{' {
			member = ""
		}
		if clean := redact.Value(member, text); clean != text {
			end := int(decoder.InputOffset())
			out = appendString(append(out, value[done:openingQuote(value, end-1)]...), clean)
			done = end
		}
	}
}

// openingQuote finds the start of the JSON string that closes at value[closing].
func openingQuote(value []byte, closing int) int {
	for i := closing - 1; ; i-- {
		if value[i] == '"' && (i == 0 || value[i-1] != '\\') {
			return i
		}
	}
}
