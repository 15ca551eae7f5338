package events

import (
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Ref names something. In JSON it is a name or {"name": …}.
type Ref string

// UnmarshalJSON reads either form.
func (r *Ref) UnmarshalJSON(raw []byte) error {
	if name, ok := unquote(raw); ok {
		*r = Ref(name)
		return nil
	}
	var object struct {
		Name string `json:"name"`
	}
	if json.Unmarshal(raw, &object) != nil || object.Name == "" && string(raw) != "null" {
		return errors.New(`must be a name or {"name": …}`)
	}
	*r = Ref(object.Name)
	return nil
}

// Who names a person. Nothing is judged by it, so no shape of it costs an event: a value that is not a [Ref] is read as
// its JSON text.
type Who string

// UnmarshalJSON reads any value.
func (w *Who) UnmarshalJSON(raw []byte) error {
	if (*Ref)(w).UnmarshalJSON(raw) != nil {
		*w = Who(raw)
	}
	return nil
}

// Origin is where in a transcript an effect was read. In JSON it is {"file": …, "line": …} or "file:line".
type Origin struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitzero"`
}

// UnmarshalJSON reads either form.
func (o *Origin) UnmarshalJSON(raw []byte) error {
	if text, ok := unquote(raw); ok {
		*o = Origin{File: text}
		if colon := strings.LastIndexByte(text, ':'); colon >= 0 {
			if line, err := strconv.Atoi(text[colon+1:]); err == nil {
				*o = Origin{text[:colon], line}
			}
		}
		return nil
	}
	type fields Origin
	if json.Unmarshal(raw, (*fields)(o)) != nil {
		return errors.New(`must be {"file": …, "line": …} or "file:line"`)
	}
	return nil
}

// Labels are a run's labels. A value that is not a JSON string is read as its JSON text.
type Labels map[string]string

// UnmarshalJSON reads an object of labels.
func (l *Labels) UnmarshalJSON(raw []byte) error {
	var values map[string]jsontext.Value
	if json.Unmarshal(raw, &values) != nil {
		return errors.New("must be an object")
	}
	*l = make(Labels, len(values))
	for key, value := range values {
		text, ok := unquote(value)
		if !ok {
			text = string(value)
		}
		(*l)[key] = text
	}
	return nil
}

// unquote returns the text of a valid JSON string.
func unquote(raw []byte) (string, bool) {
	if len(raw) == 0 || raw[0] != '"' {
		return "", false
	}
	var buffer [64]byte
	text, err := jsontext.AppendUnquote(buffer[:0], raw)
	return string(text), err == nil
}
