package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// document is JSON text that is edited in place, so that every byte that we have no business with stays as it is.
type document struct {
	text    string
	root    *node
	indent  string // empty if the document is on one line
	newline string
}

// node is a value, with where it stands in the text. For a member of an object, start is where its name begins.
type node struct {
	kind              jsontext.Kind
	name, text        string // text is set for a string
	start, value, end int
	depth             int
	children          []*node
}

func parseDocument(text string) (*document, error) {
	d := &document{newline: "\n", indent: "  "}
	if err := d.load(text); err != nil {
		return nil, err
	}
	if d.root.kind != '{' {
		return nil, errors.New("the settings are not a JSON object")
	}
	if strings.Contains(text, "\r\n") {
		d.newline = "\r\n"
	}
	if len(d.root.children) > 0 {
		gap := text[d.root.value+1 : d.root.children[0].start]
		if lineEnd := strings.LastIndexByte(gap, '\n'); lineEnd >= 0 {
			d.indent = gap[lineEnd+1:]
		} else {
			d.indent = ""
		}
	}
	return d, nil
}

func (d *document) load(text string) error {
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	root, err := readNode(decoder, text, 0)
	if err == nil {
		if _, err = decoder.ReadToken(); errors.Is(err, io.EOF) {
			d.text, d.root = text, root
			return nil
		} else if err == nil {
			err = errors.New("there is more after the settings")
		}
	}
	offset := decoder.InputOffset()
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntactic.ByteOffset, syntactic.Err
	}
	return fmt.Errorf("line %d: not valid JSON: %w", 1+strings.Count(text[:min(int(offset), len(text))], "\n"), err)
}

func readNode(decoder *jsontext.Decoder, text string, depth int) (*node, error) {
	next := func() int { return len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n,:")) }
	n := &node{start: next(), value: next(), depth: depth}
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if n.kind = token.Kind(); n.kind == '"' {
		n.text = token.String()
	}
	for n.kind == '{' || n.kind == '[' {
		if kind := decoder.PeekKind(); kind == '}' || kind == ']' {
			_, err = decoder.ReadToken()
			break
		}
		child, err := readNode(decoder, text, depth+1)
		if err == nil && n.kind == '{' {
			name := child
			if child, err = readNode(decoder, text, depth+1); err == nil {
				child.name, child.start = name.text, name.start
			}
		}
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	n.end = int(decoder.InputOffset())
	return n, err
}

// member returns nil if n is nil or has no such member.
func (n *node) member(name string) *node {
	for _, child := range n.members() {
		if child.name == name {
			return child
		}
	}
	return nil
}

func (n *node) members() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

// splice replaces a range of the text, which makes every node so far out of date.
func (d *document) splice(start, end int, with string) error {
	return d.load(d.text[:start] + with + d.text[end:])
}

// add appends a value to a list, or a member with the given name to an object.
func (d *document) add(to *node, name string, value []byte) error {
	lineAt := func(int) string { return "" }
	formatted, separator := jsontext.Value(bytes.Clone(value)), ":"
	if d.indent != "" {
		lineAt = func(depth int) string { return d.newline + strings.Repeat(d.indent, depth) }
		separator = ": "
		if err := formatted.Indent(jsontext.WithIndent(d.indent)); err != nil {
			return err
		}
	}
	text := strings.ReplaceAll(string(formatted), "\n", lineAt(to.depth+1))
	if to.kind == '{' {
		text = `"` + name + `"` + separator + text
	}
	if len(to.children) == 0 {
		return d.splice(to.value+1, to.end-1, lineAt(to.depth+1)+text+lineAt(to.depth))
	}
	end := to.children[len(to.children)-1].end
	return d.splice(end, end, ","+lineAt(to.depth+1)+text)
}

// remove takes a child out, with its comma.
func (d *document) remove(from, child *node) error {
	switch i := slices.Index(from.children, child); {
	case i > 0:
		return d.splice(from.children[i-1].end, child.end, "")
	case len(from.children) > 1:
		return d.splice(child.start, from.children[1].start, "")
	}
	return d.splice(from.value+1, from.end-1, "")
}
