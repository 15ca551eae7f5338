package events

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const specVersion = "1.0"

// Parse reads one event. If the event must be rejected, the error is an [*Error], and the returned Event holds
// whichever of ID, Source, Subject and Seq occur exactly once at the top level and are valid.
func Parse(raw []byte) (Event, error) {
	event, err := parse(raw)
	if err != nil {
		return salvage(raw), err
	}
	return event, nil
}

type envelope struct {
	SpecVersion string   `json:"specversion"`
	ID          string   `json:"id"`
	Source      string   `json:"source"`
	Type        Type     `json:"type"`
	Subject     string   `json:"subject"`
	Seq         sequence `json:"seq"`
	Time        Time     `json:"time"`
	Data        payload  `json:"data"`
	DataBase64  string   `json:"data_base64"`
}

// payload decodes data in place when the event's type came before it, which spares a second pass over most events.
type payload struct {
	of      *Type
	decoded Data
	raw     jsontext.Value
}

func (p *payload) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if p.decoded = newData(*p.of); p.decoded != nil {
		return json.UnmarshalDecode(decoder, decodeTarget(p.decoded))
	}
	return json.UnmarshalDecode(decoder, &p.raw)
}

func parse(raw []byte) (Event, *Error) {
	if len(raw) > MaxEventBytes {
		return Event{}, &Error{CodeTooLarge, fmt.Sprintf("the event has %d bytes, over the limit of 256 KiB", len(raw))}
	}
	if event, ok := parsePlainEffect(raw); ok {
		return event, nil
	}
	return decodeEvent(raw)
}

func decodeEvent(raw []byte) (Event, *Error) {
	var e envelope
	e.Data.of = &e.Type
	if err := decode(raw, &e, ""); err != nil {
		return Event{}, err
	}
	data, err := e.data()
	if err == nil {
		err = e.check()
	}
	if err == nil && data != nil {
		err = data.check()
	}
	return Event{e.ID, e.Source, e.Type, e.Subject, uint64(e.Seq), e.Time.Time, data}, err
}

func (e *envelope) data() (Data, *Error) {
	if e.Data.decoded != nil {
		return e.Data.decoded, nil
	}
	if data := newData(e.Type); data != nil {
		return data, e.decodeData(data)
	}
	return e.laterData(), nil
}

func (e *envelope) decodeData(data Data) *Error {
	raw := []byte(e.Data.raw)
	if raw == nil && e.DataBase64 != "" {
		var err error
		if raw, err = base64.StdEncoding.DecodeString(e.DataBase64); err != nil {
			return invalid("data_base64", "is not base64")
		}
	}
	if raw == nil || string(raw) == "null" {
		return nil
	}
	return decode(raw, decodeTarget(data), "/data")
}

func (e *envelope) check() *Error {
	if e.SpecVersion != specVersion && e.SpecVersion != "" {
		return invalid("specversion", `must be "1.0"`)
	}
	if max(len(e.ID), len(e.Source), len(e.Subject)) > maxNameBytes {
		return invalid("id, source and subject", fmt.Sprintf("may each have at most %d bytes", maxNameBytes))
	}
	return required("specversion", e.SpecVersion, "id", e.ID, "source", e.Source, "type", string(e.Type), "subject", e.Subject)
}

// decode reads the JSON object raw, found at pointer, into v.
func decode(raw []byte, v any, pointer jsontext.Pointer) *Error {
	if tooDeep(raw) {
		return &Error{CodeTooDeep, fmt.Sprintf("the event is nested more than %d levels deep", maxDepth)}
	}
	err := json.Unmarshal(raw, v)
	if err == nil && jsontext.Value(raw).Kind() == '{' {
		return nil
	}
	// The decoder stops at whatever comes first. Codes are stored, so they are chosen in an order of our own.
	if fault := syntaxFault(raw, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); fault != nil {
		return &Error{CodeMalformed, "not valid JSON: " + strings.TrimPrefix(fault.Error(), "jsontext: ")}
	}
	if fault := syntaxFault(raw, jsontext.AllowDuplicateNames(true)); fault != nil {
		return &Error{CodeInvalidUTF8, "invalid UTF-8 in " + fieldName(pointer+fault.JSONPointer)}
	}
	if fault := syntaxFault(raw); fault != nil {
		return &Error{CodeDuplicateKey, "duplicate JSON key " + fieldName(pointer+fault.JSONPointer)}
	}
	var fault *json.SemanticError
	if jsontext.Value(raw).Kind() != '{' || !errors.As(err, &fault) {
		return &Error{CodeInvalidField, fieldName(pointer) + " must be a JSON object"}
	}
	if fault.Err != nil {
		return invalid(fieldName(pointer+fault.JSONPointer)+":", fault.Err.Error())
	}
	return invalid(fieldName(pointer+fault.JSONPointer), "has the wrong JSON type")
}

func syntaxFault(raw []byte, options ...json.Options) *jsontext.SyntacticError {
	var fault *jsontext.SyntacticError
	errors.As(json.Unmarshal(raw, new(jsontext.Value), options...), &fault)
	if fault != nil && len(fault.JSONPointer) > maxNameBytes {
		fault.JSONPointer = fault.JSONPointer[:maxNameBytes]
	}
	return fault
}

func fieldName(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "the event"
	}
	return strings.ToValidUTF8(strings.ReplaceAll(string(pointer[1:]), "/", "."), "\uFFFD")
}

func tooDeep(raw []byte) bool {
	if bytes.Count(raw, []byte("{"))+bytes.Count(raw, []byte("[")) <= maxDepth {
		return false
	}
	depth := 0
	for i := 0; i < len(raw) && depth <= maxDepth; i++ {
		switch raw[i] {
		case '"':
			end, _ := skipString(raw, i)
			i = end - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
	}
	return depth > maxDepth
}

// sequence is seq. CloudEvents' binary mode carries it as a string, and some encoders write 7 as 7.0.
type sequence uint64

func (s *sequence) UnmarshalJSON(raw []byte) error {
	if string(raw) == "null" {
		return nil
	}
	text := string(bytes.Trim(raw, `"`))
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		if f, err := strconv.ParseFloat(text, 64); err == nil && raw[0] != '"' && f == math.Trunc(f) && f >= 1 && f < 1<<53 {
			n = uint64(f)
		} else {
			n = 0
		}
	}
	if n == 0 {
		return errors.New("must be a whole number from 1 to 2^63-1")
	}
	*s = sequence(n)
	return nil
}
