// Package mask keeps the secrets that a sender did not mask out of what we show or send. The record keeps its bytes, and
// runs are judged by those; only evidence hands them on.
//
// It works on JSON as that is written, so that a new field is masked without anybody thinking of it. Every string is,
// except for the names of runs, which are how a run is asked for and are never erased either.
package mask

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
)

// Writer masks the JSON that is written to it. No write may end within a string, and no encoder's does.
type Writer struct {
	W io.Writer
	// Summaries says that the values are runs' summaries, whose "name" is that of a run.
	Summaries bool

	// open has the objects and arrays that have begun, the innermost last.
	open []container
	// wantKey says that the next string is the name of a member.
	wantKey bool
	// onHost says that the effect or finding being written is on a host.
	onHost bool
	// clean remembers short strings that need no mask, since most come many times.
	clean map[string]string
	// maskedKeys numbers the keys that are masked, since no two of an object may be the same.
	maskedKeys int
	out        []byte
}

type container struct {
	isObject bool
	// key is the member being written, or in an array the array's own.
	key string
	// free says that a sender chose the keys, so that a key can give away that its value is a secret.
	free bool
}

// freeForm has the members whose keys a sender chooses.
var freeForm = map[string]bool{"labels": true, "snapshot": true, "contentRef": true, "objects": true, "bindings": true}

// unmasked has the members that are names of runs, cursors and our own times.
var unmasked = map[string]bool{
	"run": true, "runs": true, "subject": true, "runtime": true, "next": true, "time": true, "firstTime": true, "lastTime": true,
}

func (m *Writer) Write(b []byte) (int, error) {
	m.out = m.out[:0]
	for i := 0; i < len(b); i++ {
		switch c := b[i]; c {
		case '"':
			start := i
			for i++; i < len(b) && b[i] != '"'; i++ {
				if b[i] == '\\' {
					i++
				}
			}
			if i >= len(b) {
				return 0, errors.New("masking JSON: a write ends within a string")
			}
			m.out = m.appendString(m.out, b[start:i+1])
			continue
		case '{', '[':
			outer := m.top()
			m.open, m.wantKey = append(m.open, container{c == '{', outer.key, outer.free || freeForm[outer.key]}), c == '{'
		case '}', ']':
			if m.open = m.open[:max(len(m.open)-1, 0)]; len(m.open) == 0 { // the next value is masked as if it were the first
				m.wantKey, m.onHost, m.maskedKeys = false, false, 0
			}
		case ',':
			m.wantKey = m.top().isObject
		}
		m.out = append(m.out, b[i])
	}
	_, err := m.W.Write(m.out)
	return len(b), err
}

func (m *Writer) top() *container {
	if len(m.open) == 0 {
		return &container{}
	}
	return &m.open[len(m.open)-1]
}

func (m *Writer) appendString(out, literal []byte) []byte {
	content := literal[1 : len(literal)-1]
	if bytes.IndexByte(content, '\\') >= 0 {
		content, _ = jsontext.AppendUnquote(nil, literal) // invalid UTF-8 is replaced
	}
	text, isClean := m.clean[string(content)]
	if !isClean {
		text = string(content)
	}
	masked := m.maskString(text, isClean)
	if masked == text {
		return append(out, literal...)
	}
	out, _ = jsontext.AppendQuote(out, masked) // likewise
	return out
}

// maskString masks a string by its place. isClean says that its text alone gives away no secret.
func (m *Writer) maskString(text string, isClean bool) string {
	switch in := m.top(); {
	case m.wantKey:
		if m.wantKey, in.key = false, text; in.free && redact.Text(text) != text {
			m.maskedKeys++
			return fmt.Sprint(redact.Text(text), m.maskedKeys)
		} else if !isClean && Text(text) == text {
			m.remember(text)
		}
		return text
	case in.key == "payload" && strings.HasPrefix(text, "eyJ") && !strings.Contains(text, "."):
		return text // a signature's statement, which is JSON in base64 and looks like the start of a JWT
	case in.free:
		return redact.Value(in.key, text)
	case in.key == "type" || in.key == "sideEffect":
		m.onHost = text == string(events.NetworkAccess)
	case m.onHost && (in.key == "target" || in.key == "targets" || in.key == "laterTargets"):
		return target(text, true)
	case unmasked[in.key], in.key == "name" && (m.Summaries || len(m.open) > 1 && m.open[len(m.open)-2].key == "metadata"):
		return text
	}
	if isClean {
		return text
	}
	masked := Text(text)
	if masked == text {
		m.remember(text)
	}
	return masked
}

func (m *Writer) remember(clean string) {
	const mostStrings, longest = 4096, 256
	if m.clean == nil || len(m.clean) == mostStrings {
		m.clean = map[string]string{}
	}
	if len(clean) <= longest {
		m.clean[clean] = clean
	}
}

// quoted finds a sender's text in one of the fold's messages, with the word before it.
var quoted = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\w+) ("(?:[^"\\]|\\.)*")`) })

// Text masks a sender's text, or a message of ours that quotes some.
func Text(text string) string {
	if strings.HasSuffix(text, ".") && strings.Contains(text, ` "`) {
		text = quoted().ReplaceAllStringFunc(text, func(match string) string {
			word, literal, _ := strings.Cut(match, " ")
			if inner, err := strconv.Unquote(literal); err == nil {
				if masked := target(inner, word == string(events.NetworkAccess)); masked != inner {
					return word + " " + strconv.Quote(masked)
				}
			}
			return match
		})
	}
	return target(text, false)
}

// target masks text that the fold may have cut short. What is left of a secret may be too short to be known for one, so
// the text is tried with an ending that would complete it.
func target(text string, isHost bool) string {
	const ending, digestBytes = "A1bC3dE5fG7hJ9kL1mN3pQ5rS7tU9vW1xY3zA5bC7dE9fG1hJ3kL5mN7@host", 32
	if cut := strings.LastIndex(text, "…"); cut > 0 && (len(text) == cut+len("…") || len(text) == cut+len("…")+digestBytes) {
		if tried := redact.Text(text[:cut] + ending); !strings.HasSuffix(tried, ending) {
			text = strings.TrimSuffix(tried, "@host") + "…"
		}
	}
	if isHost {
		return redact.Target(events.NetworkAccess, text)
	}
	return redact.Text(text)
}

// JSON returns whole JSON values, masked.
func JSON(values []byte) ([]byte, error) {
	var out bytes.Buffer
	_, err := (&Writer{W: &out}).Write(values)
	return out.Bytes(), err
}

// Copy returns a masked copy of a value that has a JSON form.
func Copy[T any](value T) (masked T, err error) {
	var out bytes.Buffer
	if err := json.MarshalWrite(&Writer{W: &out}, value, jsontext.AllowInvalidUTF8(true)); err != nil {
		return masked, err
	}
	err = json.Unmarshal(out.Bytes(), &masked, jsontext.AllowInvalidUTF8(true))
	return masked, err
}
