package report

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// JSON copies JSON values from r to w, indented or one a line, in constant memory. Characters that [Inert] spells out
// are escaped, which changes no value.
func JSON(w io.Writer, r io.Reader, indent bool) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	decoder := jsontext.NewDecoder(r)
	var options []jsontext.Options
	if indent {
		options = append(options, jsontext.WithIndent("  "))
	}
	encoder := jsontext.NewEncoder(escaper{buffered, escapeJSON}, options...)
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return buffered.Flush()
		} else if err == nil {
			err = encoder.WriteToken(token)
		}
		if err != nil {
			return err
		}
	}
}

// YAML writes the JSON values of r as YAML documents, with their keys in order.
func YAML(w io.Writer, r io.Reader) error {
	decoder := jsontext.NewDecoder(r)
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	for {
		node, err := yamlNode(decoder)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = encoder.Encode(node)
		}
		if err == nil {
			_, err = text.WriteTo(escaper{w, escapeYAML})
		}
		if err != nil {
			return err
		}
	}
}

func yamlNode(decoder *jsontext.Decoder) (*yaml.Node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: token.String()}
	switch token.Kind() {
	case '"':
		// Older readers take words such as "no" and "on" for booleans, and 1:30 for a number.
		if node.Tag = "!!str"; strings.ContainsFunc(node.Value, isControl) || len(node.Value) <= len("off") || strings.Trim(node.Value, "0123456789:._+-") == "" {
			node.Style = yaml.DoubleQuotedStyle
		}
	case '{', '[':
		if node.Kind, node.Value = yaml.SequenceNode, ""; token.Kind() == '{' {
			node.Kind = yaml.MappingNode
		}
		for kind := decoder.PeekKind(); kind != '}' && kind != ']'; kind = decoder.PeekKind() {
			child, err := yamlNode(decoder)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = decoder.ReadToken()
	}
	return node, err
}

// Marshal returns a reader of value as JSON, for [JSON] and [YAML].
func Marshal(value any) (io.Reader, error) {
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return bytes.NewReader(data), err
}

// escaper escapes the control characters that encoders leave alone. They occur only within quoted strings, and encoders
// write whole tokens.
type escaper struct {
	w      io.Writer
	escape func(b []byte, r rune) []byte
}

func (e escaper) Write(b []byte) (int, error) {
	var escaped []byte
	rest := b
	for {
		i := bytes.IndexFunc(rest, func(r rune) bool { return r > '~' && isControl(r) })
		if i < 0 {
			break
		}
		r, size := utf8.DecodeRune(rest[i:])
		escaped, rest = e.escape(append(escaped, rest[:i]...), r), rest[i+size:]
	}
	if escaped != nil {
		rest = append(escaped, rest...)
	}
	_, err := e.w.Write(rest)
	return len(b), err
}

func escapeJSON(b []byte, r rune) []byte {
	for _, unit := range utf16.AppendRune(nil, r) {
		b = fmt.Appendf(b, `\u%04x`, unit)
	}
	return b
}

func escapeYAML(b []byte, r rune) []byte { return fmt.Appendf(b, `\U%08x`, r) }

// WriteJSON writes a value as [JSON] does.
func WriteJSON(w io.Writer, value any, indent bool) error {
	data, err := Marshal(value)
	if err != nil {
		return err
	}
	return JSON(w, data, indent)
}
