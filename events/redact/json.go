package redact

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/events"
)

// Event is [Data] for an event in JSON, with whatever fields it has beside ours. Only the strings that hold a secret
// change, so an event without one keeps its bytes. So do the fields that identify and date it, and signatures.
// Bytes that are not JSON are masked as text: the ledger keeps those too.
func Event(event []byte) []byte {
	if plainlyClean(string(event)) {
		return event
	}
	masked, err := maskJSON(event, func(path []string) maskFunc {
		switch last := path[len(path)-1]; {
		case len(path) == 1 && (last == "subject" || last == "source" || last == "id" || last == "specversion" || last == "time"):
			return nil
		case len(path) == 1 || path[0] != "data":
		case len(path) == 2 && (last == "declared" || last == "sandbox" || last == "sideEffects" || last == "bundle"):
			return nil
		case len(path) == 2 && last == "target":
			return func(_, target string) string {
				if !bytes.Contains(event, []byte(events.NetworkAccess)) {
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

// plainlyClean reports whether an event has nothing to mask wherever its strings stand, which spares most events the
// decoder. It says no if it cannot tell.
func plainlyClean(event string) bool {
	if strings.Contains(event, `\`) { // without escapes, every second quote opens a string
		return false
	}
	for hasHost := strings.Contains(event, string(events.NetworkAccess)) || strings.Contains(event, `"machine"`); ; {
		between, rest, opens := strings.Cut(event, `"`)
		if len(between) > len(`:1234567890,`) && Text(between) != between || strings.Contains(between, "=") {
			return false
		}
		if !opens {
			return true
		}
		text, rest, closes := strings.Cut(rest, `"`)
		if event = rest; !closes {
			return false
		}
		switch text {
		case "specversion", "1.0", "id", "source", "subject", "seq", "time", "type", "data", "target", "stage", "call", "tool", "outcome", string(events.TypeEffectObserved):
			continue
		}
		isName := byteAt(rest, skip(rest, 0, isSpace)) == ':'
		isTime := skip(text, 0, func(c byte) bool { return isDigit(c) || strings.IndexByte("-:.TZ+", c) >= 0 }) == len(text)
		if isName && secretName(text) || !isTime && (Command(text) != text || hasHost && longestRun(text) >= minTokenBytes) {
			return false
		}
	}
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
	decoder := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(bytes.NewBuffer(value), lenient)
	var out []byte
	source, path := string(value), make([]string, 0, 4)
	done, maskMember := 0, maskFunc(Value)
	for {
		before := int(decoder.InputOffset())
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
		depth, start, end := decoder.StackDepth(), before+strings.IndexByte(source[before:], '"'), int(decoder.InputOffset())
		text := source[start+1 : end-1]
		if strings.Contains(text, `\`) {
			text = token.String()
		}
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
			out = append(out, value[done:start]...)
			out, _ = jsontext.AppendQuote(out, clean) // it fails only on bad UTF-8, which it replaces
			done = end
		}
	}
}

var (
	decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}
	// lenient lets through what the ledger rejects but keeps.
	lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
)

// HasMask reports whether something in an event may have been masked, by any release.
func HasMask(event []byte) bool {
	return bytes.Contains(event, []byte(hostMask)) || bytes.Contains(event, []byte(omittedText))
}

// IsMaskOf reports whether masked is the event original, but for what any release has masked in it.
func IsMaskOf(masked, original []byte) bool {
	a, b := jsontext.NewDecoder(bytes.NewReader(masked), lenient), jsontext.NewDecoder(bytes.NewReader(original), lenient)
	for {
		x, errX := a.ReadToken()
		y, errY := b.ReadToken()
		switch {
		case errors.Is(errX, io.EOF):
			return errors.Is(errY, io.EOF)
		case errX != nil || errY != nil:
			return fitsAroundMasks(string(masked), string(original))
		case x.Kind() != y.Kind() || !fitsAroundMasks(x.String(), y.String()):
			return false
		}
	}
}

// fitsAroundMasks reports whether text has the pieces of masked that stand between its masks, in order.
func fitsAroundMasks(masked, text string) bool {
	for _, mask := range [...]string{maskText, omittedText} {
		masked = strings.ReplaceAll(masked, mask, hostMask)
	}
	pieces := strings.Split(masked, hostMask)
	rest, fits := strings.CutPrefix(text, pieces[0])
	if len(pieces) == 1 {
		return masked == text
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if fits {
			_, rest, fits = strings.Cut(rest, piece)
		}
	}
	return fits && strings.HasSuffix(rest, pieces[len(pieces)-1])
}
