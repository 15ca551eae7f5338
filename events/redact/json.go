package redact

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/events"
)

// Event is [Data] for an event in JSON, with whatever fields it has beside ours. Only the strings that hold a secret
// change, so an event without one keeps its bytes. So do the fields that identify the event, and what is signed.
// Bytes that are not JSON are masked as text: the ledger keeps those too.
func Event(event []byte) []byte {
	masked, err := maskJSON(event, func(path []string) maskFunc {
		switch last := path[len(path)-1]; {
		case len(path) == 1 && (last == "subject" || last == "source" || last == "id"):
			return nil
		case len(path) == 1 || path[0] != "data":
		case len(path) == 2 && (last == "declared" || last == "sandbox" || last == "sideEffects" || last == "bundle"):
			return nil
		case len(path) == 2 && last == "target":
			return func(_, target string) string {
				if len(target) < minTokenBytes && !strings.Contains(target, ".") {
					return Command(target)
				}
				return Target(events.SideEffect(gjson.GetBytes(event, "data.type").Str), target)
			}
		case len(path) == 2 && last == "machine":
			return func(_, machine string) string { return Target(events.NetworkAccess, machine) }
		case path[1] == "objects":
			return inObject(path)
		}
		return Value
	})
	if err != nil {
		return []byte(Text(string(masked)))
	}
	return masked
}

// A maskFunc masks a string that is stored under a name, which is empty in a list.
type maskFunc func(name, value string) string

// anywhere and inObject say how the member at the end of a path of names is masked. Nil leaves all that is below it.
func anywhere([]string) maskFunc { return Value }

func inObject(path []string) maskFunc {
	switch path[len(path)-1] {
	case "targets", "allow", "signature", "signatures":
		return nil
	}
	return Value
}

// maskJSON masks the strings in a JSON value, and the names of its members. After an error, the rest is as it was.
func maskJSON(value []byte, maskAt func(path []string) maskFunc) ([]byte, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var out []byte
	var path []string
	done, maskMember := 0, maskFunc(Value)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			if errors.Is(err, io.EOF) {
				err = nil
			}
			if done == 0 {
				return value, err
			}
			return append(out, value[done:]...), err
		}
		if token.Kind() != '"' {
			continue
		}
		text, depth, end := token.String(), decoder.StackDepth(), int(decoder.InputOffset())
		var clean string
		switch within, count := decoder.StackIndex(depth); {
		case within != '{':
			clean = Text(text)
		case count%2 == 0:
			clean = maskMember(path[depth-1], text)
		default:
			for len(path) < depth {
				path = append(path, "")
			}
			path, clean = append(path[:depth-1], text), Text(text)
			if maskMember = maskAt(path); maskMember == nil {
				_ = decoder.SkipValue() // the next read reports the same error
				maskMember = Value
			}
		}
		if clean != text {
			out = append(out, value[done:openingQuote(value, end-1)]...)
			out, _ = jsontext.AppendQuote(out, clean) // it fails only on bad UTF-8, which it replaces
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
