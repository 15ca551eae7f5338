// Package adapter is the machinery that the adapters for coding agents share.
//
// They read JSON with gjson, because models and new versions put any type in any field, and one odd field must not
// cost its line. A string that gjson returns shares the line's memory, so whatever is kept goes through [Name] or [Safe].
package adapter

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

// MaxLineBytes bounds a reader's memory. It is twenty times the longest line seen in public transcripts.
const MaxLineBytes = 32 << 20

// LineReader takes the lines of a transcript.
type LineReader interface {
	// Line takes a valid JSON object.
	Line(line gjson.Result, number int)
	// Damaged takes the number of a line that is none.
	Damaged(number int)
}

// ReadLines hands each line of a JSON Lines file to into, and warns of the damaged ones.
func ReadLines(r io.Reader, file transcript.File, into LineReader) error {
	buffered := bufio.NewReaderSize(textfile.NewReader(r), 256<<10)
	var buffer []byte
	for number := 1; ; number++ {
		var tooLong bool
		var err error
		buffer, tooLong, err = nextLine(buffered, buffer[:0])
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return fmt.Errorf("line %d: %w", number, err)
		}
		// Joined files have a mark on later lines too, and a crash can leave zeros before a whole line.
		line := bytes.Trim(buffer, " \t\r\n\x00\ufeff")
		for { // some editors end lines with a CR alone
			first, rest, found := bytes.Cut(line, []byte("\r"))
			if !found || tooLong || !IsObject(first) {
				break
			}
			into.Line(gjson.ParseBytes(first), number)
			line, number = bytes.TrimLeft(rest, " \t\r"), number+1
		}
		var cause string
		switch {
		case tooLong:
			cause = "the line is over the limit of 32 MiB"
		case len(line) == 0:
		case IsObject(line):
			into.Line(gjson.ParseBytes(line), number)
		case last && file.Growing:
		case last:
			cause = "the last line is cut short"
		default:
			cause = "the line is not a JSON object"
		}
		if cause != "" {
			Warn(file, number, cause)
			into.Damaged(number)
		}
		if last {
			return nil
		}
	}
}

func nextLine(r *bufio.Reader, buffer []byte) (line []byte, tooLong bool, err error) {
	for {
		piece, err := r.ReadSlice('\n')
		if tooLong = tooLong || len(buffer)+len(piece) > MaxLineBytes; !tooLong {
			buffer = append(buffer, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return buffer, tooLong, err
		}
	}
}

// IsObject reports whether text is one JSON object. Runtimes cut tool output anywhere, even inside a character.
func IsObject(text []byte) bool {
	value := jsontext.Value(text)
	return value.Kind() == '{' && value.IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// Warn reports a damaged line.
func Warn(file transcript.File, number int, cause string) {
	if file.Warn != nil {
		file.Warn(number, cause)
	}
}

// Damage is the call that stands for a damaged line, which may have held any call. Part tells the files of one
// session apart, wherever they are moved.
func Damage(file transcript.File, part string, number int, at time.Time) *transcript.Call {
	id := fmt.Sprintf("damaged-line-%d", number)
	if part != "" {
		id += "-of-" + part
	}
	return &transcript.Call{
		ID: id, Agent: part, Origin: events.Origin{File: file.Name, Line: number}, Time: at,
		Outcome: events.OutcomeUnknown, Effects: []events.Effect{{Type: events.Unknown}},
	}
}

// Time reads a timestamp, and gives otherwise for one that is absent or unreadable.
func Time(value gjson.Result, otherwise time.Time) time.Time {
	if value.Str != "" {
		if at, err := events.ParseTime(value.Str); err == nil {
			return at
		}
	}
	return otherwise
}

// Text returns the text of a result, which is a string or a list of blocks. Of a list it gives the first text.
func Text(result gjson.Result) string {
	if result.IsArray() {
		return result.Get("0.text").Str
	}
	return result.Str
}
