package events

import (
	"bytes"
	"iter"
)

// Split cuts a message into its events, as slices of message. See [Splitter] for how.
func Split(message []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var splitter Splitter
		for rest := message; ; {
			advance, event, _ := splitter.Next(rest, true)
			if event == nil || !yield(event) {
				return
			}
			rest = rest[advance:]
		}
	}
}

// A Splitter finds where events begin and end in one event, an array of events, or several of either in a row.
// It follows only brackets and strings, so a faulty event does not cost its neighbours; judging each is [Parse]'s job.
//
// Nothing but white space, a byte order mark and the outer array's punctuation is left out. Bytes that are not a
// balanced value come out as an event too: they end at the next line that starts with "{", or with the input.
type Splitter struct {
	inArray bool
	// damaged counts the bytes ahead that a failed scan has covered. They are cut by lines and not scanned again,
	// which keeps the time linear.
	damaged int
}

// Next is a [bufio.SplitFunc]. It never fails.
func (s *Splitter) Next(data []byte, atEOF bool) (advance int, event []byte, err error) {
	start := s.skipPunctuation(data)
	end, complete := len(data), false
	if start < len(data) {
		end, complete = s.end(data, start, atEOF)
	}
	if !complete {
		s.damaged -= start
		return start, nil, nil
	}
	s.damaged -= end
	return end, bytes.TrimRight(data[start:end], " \t\r\n"), nil
}

var byteOrderMark = []byte("\xef\xbb\xbf")

func (s *Splitter) skipPunctuation(data []byte) int {
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case isSpace(c), c == ',':
		case c == '[' && !s.inArray, c == ']' && s.inArray:
			s.inArray = !s.inArray
		case bytes.HasPrefix(data[i:], byteOrderMark):
			i += len(byteOrderMark) - 1
		default:
			return i
		}
	}
	return len(data)
}

// end finds the end of the event at start. It is not complete if more data could change it.
func (s *Splitter) end(data []byte, start int, atEOF bool) (end int, complete bool) {
	if start >= s.damaged {
		end, state := scanValue(data, start)
		if state == balanced {
			return end, true
		}
		if state == cutShort && !atEOF {
			return 0, false
		}
		s.damaged = end
	}
	if next := bytes.Index(data[start:], []byte("\n{")); next >= 0 {
		return start + next, true
	}
	return len(data), atEOF
}

type scanState int

const (
	balanced scanState = iota
	broken
	cutShort
)

var structural = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true}

// scanValue follows the value at start to its end, or to the point where it is seen to be broken.
func scanValue(data []byte, start int) (int, scanState) {
	switch data[start] {
	case '{', '[':
	case '"':
		return skipString(data, start)
	case '}', ']':
		return start + 1, balanced
	default: // a number, a literal, or a line of other text
		if length := bytes.IndexAny(data[start:], ",]\n{"); length >= 0 {
			return start + length, balanced
		}
		return len(data), cutShort
	}
	depth := 0
	for i := start; i < len(data); i++ {
		if !structural[data[i]] {
			continue
		}
		switch data[i] {
		case '"':
			end, state := skipString(data, i)
			if state != balanced {
				return end, state
			}
			i = end - 1
		case '{', '[':
			if depth++; i > start && data[i] == '{' && data[i-1] == '\n' && !valueMayFollow(data[start:i]) {
				return i, broken
			}
		default:
			if depth--; depth == 0 {
				return i + 1, balanced
			}
		}
	}
	return len(data), cutShort
}

func valueMayFollow(before []byte) bool {
	before = bytes.TrimRight(before, " \t\r\n")
	last := before[len(before)-1]
	return last == ':' || last == ',' || last == '['
}

// skipString returns the offset after the string that opens at start. No valid string holds a line break, so one
// ends it as broken.
func skipString(data []byte, start int) (int, scanState) {
	for i := start + 1; i < len(data); i++ {
		if i += simpleLength(data[i:]); i == len(data) {
			break
		}
		switch c := data[i]; {
		case c == '"':
			return i + 1, balanced
		case c == '\n':
			return i, broken
		case c == '\\' && i+1 < len(data) && data[i+1] != '\n':
			i++
		}
	}
	return len(data), cutShort
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func skipSpace(data []byte, i int) int {
	for i < len(data) && isSpace(data[i]) {
		i++
	}
	return i
}
