package huoban

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// The YAML library builds a tree of some twenty times the text's size, and cannot stream. What makes a file long is a
// Run's list of effects, so that is parsed a piece at a time, and a tag stands for it in the rest of the text.
const (
	yamlPieceBytes = 64 << 10
	listTag        = "!hbledger-list"
)

var (
	listKey  = regexp.MustCompile(`^ *(observed|blocked)SideEffects: *\r?\n$`)
	listItem = regexp.MustCompile(`^ *-\s`)
)

// yamlList is a block sequence that was parsed apart. A fault in an item is blamed on the item's first line.
type yamlList struct {
	json  []byte
	lines []int
	used  bool
}

// errNotInPieces says that a text is of a form that only a reading of the whole gets right.
var errNotInPieces = errors.New("the YAML cannot be read in pieces")

// yamlInPieces fails for any text that a piece cannot be sure of. The caller then parses it whole.
func yamlInPieces(text []byte, pieceBytes int) ([]document, error) {
	if bytes.Contains(text, []byte(listTag)) || bytes.Contains(text, []byte("%TAG")) {
		return nil, errNotInPieces
	}
	var rest []byte
	lists := yamlLists{}
	for at, number := 0, 1; at < len(text); {
		line := firstLine(text[at:])
		at, number = at+len(line), number+1
		if !listKey.Match(line) || !listItem.Match(firstLine(text[at:])) || indentOf(text[at:]) < indentOf(line) {
			rest = append(rest, line...)
			continue
		}
		list, length, err := readList(text[at:], number, pieceBytes)
		if err != nil {
			return nil, err
		}
		name, lines := strconv.Itoa(len(lists)), bytes.Count(text[at:at+length], []byte("\n"))
		lists[name] = list
		rest = fmt.Appendf(rest, "%s %s %q%s", bytes.TrimRight(line, " \r\n"), listTag, name, bytes.Repeat([]byte("\n"), 1+lines))
		at, number = at+length, number+lines
	}
	documents, err := yamlWhole(rest, lists)
	for _, list := range lists {
		if !list.used && err == nil { // it only looked like a list, within a scalar
			return nil, errNotInPieces
		}
	}
	return documents, err
}

// readList reads the block sequence that text begins with, at this line of its file, and returns its length in bytes.
func readList(text []byte, number, pieceBytes int) (list *yamlList, length int, err error) {
	list = &yamlList{json: []byte{'['}}
	indent, start, startNumber := indentOf(text), 0, number
	for line := range bytes.Lines(text) {
		content := bytes.TrimSpace(line)
		isItem := indentOf(line) == indent && listItem.Match(line)
		if !isItem && indentOf(line) <= indent && len(content) > 0 && content[0] != '#' {
			break
		}
		if isItem && length-start >= pieceBytes {
			if err := list.add(text[start:length], startNumber); err != nil {
				return nil, 0, err
			}
			start, startNumber = length, number
		}
		length, number = length+len(line), number+1
	}
	err = list.add(text[start:length], startNumber)
	list.json = append(list.json, ']')
	return list, length, err
}

// add parses whole items, which begin at this line of their file.
func (l *yamlList) add(piece []byte, number int) (err error) {
	const depth = 4 // of an item, in a Run's status
	defer func() {
		if fault, ok := errors.AsType[*Fault](err); ok {
			fault.Line = number + max(fault.Line, 1) - 1
		}
	}()
	if yamlTooLarge(piece) {
		return errYAMLTooLarge
	}
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(piece))
	if err := decoder.Decode(&root); err != nil {
		return yamlFault(err, piece)
	} else if !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) || hasAnchor(&root) {
		return errNotInPieces
	}
	converter := newYAMLConverter(piece, nil)
	for _, item := range root.Content[0].Content {
		if len(l.lines) > 0 {
			l.json = append(l.json, ',')
		}
		if l.json, err = converter.append(l.json, item, depth); err != nil {
			return err
		}
		if l.lines = append(l.lines, number+item.Line-1); len(l.lines) > maxEffects {
			return errTooManyEffects
		}
	}
	return nil
}

func hasAnchor(node *yaml.Node) bool {
	return node.Anchor != "" || slices.ContainsFunc(node.Content, hasAnchor)
}

func firstLine(text []byte) []byte {
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		return text[:end+1]
	}
	return text
}

func indentOf(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " ")) }

// yamlLists are a file's lists, by the value that follows their tag.
type yamlLists map[string]*yamlList

// of returns the list that a node stands for, or nil.
func (lists yamlLists) of(node *yaml.Node) *yamlList {
	if node.Tag != listTag {
		return nil
	}
	return lists[node.Value]
}
