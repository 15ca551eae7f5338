// Package adapter holds what the packages of the coding agents share: the row that describes an [Agent], the actions
// that its [Tools] map to, the reading of JSON Lines, and the [Builder] of a session.
//
// Adapters read JSON with gjson, because models and new versions put any type in any field, and one odd field must not
// cost its line. A string that gjson returns shares the line's memory, so whatever is kept goes through [Name] or [Safe].
package adapter

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
)

// MaxLineBytes bounds a reader's memory. It is twenty times the longest line seen in public transcripts.
const MaxLineBytes = 32 << 20

// LineReader takes the records of a transcript.
type LineReader interface {
	// Line takes a valid JSON object.
	Line(record gjson.Result, number int)
	// Damaged takes the number of a line that holds anything else.
	Damaged(number int, cause string)
}

// ReadLines hands each record of a JSON Lines file to into. From a damaged line it still takes the whole objects that
// isRecord accepts: a writer that was killed, or two at once, leave several on one line.
func ReadLines(r io.Reader, file transcript.File, isRecord func([]byte) bool, into LineReader) error {
	buffered := bufio.NewReaderSize(textfile.NewReader(r), 256<<10)
	var buffer []byte
	for number := 1; ; number++ {
		if number == 2 {
			number += file.SkippedLines
		}
		var tooLong bool
		var err error
		buffer, tooLong, err = nextLine(buffered, buffer[:0])
		last := err != nil
		if last && !errors.Is(err, io.EOF) && !errors.Is(err, ErrDamagedStream) {
			return fmt.Errorf("line %d: %w", number, err)
		}
		line := bytes.Trim(buffer, betweenRecords)
		for { // some editors end lines with a CR alone
			first, rest, found := bytes.Cut(line, []byte("\r"))
			if !found || tooLong || !IsObject(first) {
				break
			}
			into.Line(gjson.ParseBytes(first), number)
			line, number = bytes.TrimLeft(rest, betweenRecords), number+1
		}
		cause, mayWait := "the line is not a JSON object", last && file.Growing
		if last {
			cause = "the last line is cut short"
		}
		switch {
		case tooLong:
			into.Damaged(number, "the line is over the limit of 32 MiB")
		case len(line) == 0:
		case IsObject(line):
			into.Line(gjson.ParseBytes(line), number)
		case !salvage(line, isRecord, func(record []byte) { into.Line(gjson.ParseBytes(record), number) }) && !mayWait && !errors.Is(err, ErrDamagedStream):
			into.Damaged(number, cause)
		}
		if errors.Is(err, ErrDamagedStream) {
			into.Damaged(number, ErrDamagedStream.Error())
		}
		if last {
			return nil
		}
	}
}

// betweenRecords is what may stand around a record. Files that were joined have a byte order mark on later lines too.
const betweenRecords = " \t\r\n\ufeff"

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

// Runtimes cut tool output anywhere, even inside a character.
var lenient = jsontext.AllowInvalidUTF8(true)

// IsObject reports whether text is one JSON object.
func IsObject(text []byte) bool {
	value := jsontext.Value(text)
	return value.Kind() == '{' && value.IsValid(lenient, jsontext.AllowDuplicateNames(true))
}

// salvage visits the records in a line that is not one JSON object, and reports whether they are all of it.
func salvage(line []byte, isRecord func([]byte) bool, visit func(record []byte)) (whole bool) {
	// Each object that is left open is scanned once to the damage, so the work needs a bound.
	const passes = 32
	var decoder jsontext.Decoder
	whole = true
	for budget := passes * len(line); len(line) > 0; line = bytes.TrimLeft(line, betweenRecords) {
		start := bytes.Index(line, []byte(`{"`))
		if start < 0 || budget < 0 {
			return false
		}
		line, whole = line[start:], whole && start == 0
		decoder.Reset(bytes.NewBuffer(line), lenient, jsontext.AllowDuplicateNames(true))
		object, err := decoder.ReadValue()
		if damage, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			budget -= int(damage.ByteOffset)
		}
		if err == nil && isRecord(object) {
			visit(object)
		} else {
			whole = false
		}
		line = line[max(len(object), 1):]
	}
	return whole
}
