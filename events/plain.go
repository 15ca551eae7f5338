package events

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// parsePlainEffect reads nearly every event at a third of the decoder's cost: a valid effect, on one line, with known
// keys only and each value in its usual form. It declines all else, and never decides a rejection. A fuzz test holds
// whatever it accepts against the decoder.
func parsePlainEffect(raw []byte) (Event, bool) {
	r := plainReader{rest: raw}
	var e envelope
	effect := new(Effect)
	r.object(func(key []byte) (member uint) {
		switch string(key) {
		case "specversion":
			e.SpecVersion, member = specVersion, r.expect(`"`+specVersion+`"`, 1)
		case "type":
			e.Type, member = TypeEffectObserved, r.expect(`"`+string(TypeEffectObserved)+`"`, 2)
		case "datacontenttype":
			member = r.expect(`"application/json"`, 3)
		case "id":
			e.ID, member = r.text(), 4
		case "source":
			e.Source, member = r.text(), 5
		case "subject":
			e.Subject, member = r.text(), 6
		case "seq":
			e.Seq, member = sequence(r.number()), 7
		case "time":
			if e.Time.UnmarshalText(r.bytes()) == nil && writable(e.Time.Time) {
				member = 8
			}
		case "data":
			r.object(func(key []byte) uint { return r.effectMember(key, effect) })
			member = 9
		}
		return member
	})
	ok := !r.declined && len(r.rest) == 0 && e.check() == nil && effect.check() == nil
	return Event{e.ID, e.Source, e.Type, e.Subject, uint64(e.Seq), e.Time.Time, effect}, ok
}

func (r *plainReader) effectMember(key []byte, e *Effect) (member uint) {
	switch string(key) {
	case "type":
		e.Type, member = SideEffect(r.text()), 1
	case "target":
		e.Target, member = r.text(), 2
	case "stage":
		e.Stage, member = r.text(), 3
	case "uses":
		e.Uses, member = Ref(r.text()), 4
	case "call":
		e.Call, member = r.text(), 5
	case "tool":
		e.Tool, member = r.text(), 6
	case "agent":
		e.Agent, member = r.text(), 7
	case "outcome":
		e.Outcome, member = Outcome(r.text()), 8
	case "basis":
		e.Basis, member = Basis(r.text()), 9
	case "origin":
		r.object(func(key []byte) (member uint) {
			switch string(key) {
			case "file":
				e.Origin.File, member = r.text(), 1
			case "line":
				e.Origin.Line, member = int(r.number()), 2
			}
			return member
		})
		member = 10
	case "risk":
		for open := r.take('['); open && !r.declined; open = r.take(',') {
			if e.Risk = append(e.Risk, Risk(r.text())); r.take(']') {
				return 11
			}
		}
	case "program":
		e.Program, member = r.text(), 12
	case "machine":
		e.Machine, member = r.text(), 13
	case "branch":
		e.Branch, member = r.text(), 14
	case "callDigest":
		e.CallDigest, member = r.text(), 15
	case "commit":
		e.Commit, member = r.text(), 16
	}
	return member
}

// plainReader reads JSON from the front of rest. Once it has declined, what it returns means nothing.
type plainReader struct {
	rest     []byte
	declined bool
	kept     strings.Builder
}

// take takes one byte of punctuation, and the space that some encoders put after it.
func (r *plainReader) take(c byte) bool {
	if len(r.rest) == 0 || r.rest[0] != c {
		return false
	}
	if r.rest = r.rest[1:]; len(r.rest) > 0 && r.rest[0] == ' ' {
		r.rest = r.rest[1:]
	}
	return true
}

// object calls read at each value. read takes it and returns a number of that key's own, or 0 to decline.
func (r *plainReader) object(read func(key []byte) (member uint)) {
	seen := uint(1)
	for open := r.take('{'); open && !r.declined; open = r.take(',') {
		key := r.bytes()
		if !r.take(':') {
			break
		}
		member := uint(1) << read(key)
		if seen&member != 0 {
			break
		}
		if seen |= member; r.take('}') {
			return
		}
	}
	r.declined = true
}

func (r *plainReader) expect(value string, member uint) uint {
	if len(r.rest) < len(value) || string(r.rest[:len(value)]) != value {
		return 0
	}
	r.rest = r.rest[len(value):]
	return member
}

// bytes takes a string that has no escapes and is printable ASCII.
func (r *plainReader) bytes() []byte {
	text, ok := r.simpleString()
	r.declined = r.declined || !ok
	return text
}

func (r *plainReader) simpleString() ([]byte, bool) {
	if len(r.rest) == 0 || r.rest[0] != '"' {
		return nil, false
	}
	end := 1 + simpleLength(r.rest[1:])
	if end == len(r.rest) || r.rest[end] != '"' {
		return nil, false
	}
	text := r.rest[1:end]
	r.rest = r.rest[end+1:]
	return text, true
}

// simpleLength returns how many bytes at the start of b are printable ASCII, but no quote or backslash.
func simpleLength(b []byte) (n int) {
	const ones = 0x0101010101010101
	for ; n+8 <= len(b); n += 8 {
		// Each term sets the top bit of the first byte that is of its kind.
		x := binary.LittleEndian.Uint64(b[n:])
		quote, backslash, control, high := (x^'"'*ones)-ones, (x^'\\'*ones)-ones, x-' '*ones, (x+ones)|x
		if other := (quote | backslash | control | high) & (0x80 * ones); other != 0 {
			return n + bits.TrailingZeros64(other)/8
		}
	}
	for n < len(b) && ' ' <= b[n] && b[n] <= '~' && b[n] != '"' && b[n] != '\\' {
		n++
	}
	return n
}

// keep copies text. An event's short texts share one allocation, which is small since keeping one of them keeps it all.
func (r *plainReader) keep(text []byte) string {
	const shared = 192
	start := r.kept.Len()
	if start+len(text) > shared {
		return string(text)
	}
	r.kept.Grow(shared - start)
	r.kept.Write(text)
	return r.kept.String()[start:]
}

// text takes any valid string.
func (r *plainReader) text() string {
	if text, ok := r.simpleString(); ok {
		return r.keep(text)
	}
	end := 0
	if bytes.HasPrefix(r.rest, []byte(`"`)) {
		end, _ = skipString(r.rest, 0)
	}
	text, err := jsontext.AppendUnquote(nil, r.rest[:end])
	r.rest, r.declined = r.rest[end:], r.declined || err != nil
	return string(text)
}

// number takes a whole number from 1 that fits in 31 bits.
func (r *plainReader) number() uint64 {
	end := 0
	for end < len(r.rest) && r.rest[end]-'0' <= 9 {
		end++
	}
	n, err := strconv.ParseUint(string(r.rest[:end]), 10, 31)
	r.rest, r.declined = r.rest[end:], r.declined || err != nil || r.rest[0] == '0'
	return n
}
