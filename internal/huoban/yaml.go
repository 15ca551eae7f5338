package huoban

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// maxYAMLMarks bounds what the YAML library is given at once. It cannot stream, and takes some hundred bytes for each
// value. Every value but the first comes with one of the marks that are counted.
const maxYAMLMarks = 500_000

var errYAMLTooLarge = fmt.Errorf("the YAML has more than %d keys and list entries to read at once; write the file as JSON, "+
	"or give a Run's side effects as a plain list of lines that start with \"- \", without anchors", maxYAMLMarks)

func yamlTooLarge(text []byte) bool {
	marks := 0
	for _, mark := range []string{",", ":", "- ", "-\n", "-\r", "-\t", "[", "{", "?"} {
		marks += bytes.Count(text, []byte(mark))
	}
	return marks > maxYAMLMarks
}

func yamlDocuments(text []byte) ([]document, error) {
	if len(text) > yamlPieceBytes {
		// Only a reading of the whole is sure of a fault, but a file that is too large for that still gets its line.
		documents, err := yamlInPieces(text, yamlPieceBytes)
		if _, isFault := errors.AsType[*Fault](err); err == nil || errors.Is(err, errTooManyEffects) || isFault && yamlTooLarge(text) {
			return documents, err
		}
	}
	return yamlWhole(text, nil)
}

func yamlWhole(text []byte, lists yamlLists) ([]document, error) {
	if yamlTooLarge(text) {
		return nil, errYAMLTooLarge
	}
	var documents []document
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	converter := newYAMLConverter(text, lists)
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, yamlFault(err, text)
		}
		if len(root.Content) == 0 || root.Content[0].ShortTag() == "!!null" {
			continue
		}
		value, err := converter.append(nil, root.Content[0], 1)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document{value, yamlPlace{root.Content[0], root.Content[0].Line, lists}})
	}
}

var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// pasted lists what comes with text that was copied from a page, and that the parser's own messages do not name.
var pasted = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile("^```"), "this line is a Markdown fence; remove it and the closing one"},
	{regexp.MustCompile(`^ *\t\s*[^\s#]`), "this line is indented with a tab; YAML takes only spaces"},
	{regexp.MustCompile(`^\s*\x{a0}|^[^#"']*[:-]\x{a0}`), "this line has a no-break space where a plain one belongs"},
	{regexp.MustCompile(`^\s*(//|/\*)`), "JSON has no comments, and those of YAML start with #"},
}

func yamlFault(err error, text []byte) *Fault {
	parts := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // 0 where the parser names none
	number := 0
	for content := range bytes.Lines(text) {
		// The parser may name the line before the cause or the one after it, or stumble over a first line only later.
		if number++; number > line+1 {
			break
		}
		for i := 0; (number == 1 || number >= line-1) && i < len(pasted); i++ {
			if pasted[i].pattern.Match(content) {
				return &Fault{Line: number, Message: "not valid YAML: " + pasted[i].cause}
			}
		}
	}
	return &Fault{Line: line, Message: "not valid YAML: " + parts[2]}
}

// yamlConverter writes YAML nodes as JSON, in their order.
type yamlConverter struct {
	// budget is how much more may be written. Aliases of aliases would otherwise grow a small file without bound.
	budget int
	lists  yamlLists
}

func newYAMLConverter(text []byte, lists yamlLists) *yamlConverter {
	return &yamlConverter{8*len(text) + 1<<20, lists}
}

func (c *yamlConverter) spend(node *yaml.Node, depth int) error {
	if c.budget -= len(node.Value) + 4; c.budget < 0 {
		return &Fault{Line: node.Line, Message: "the file's aliases expand to more than eight times its size"}
	}
	if depth > maxDepth {
		return &Fault{Line: node.Line, Message: fmt.Sprintf("nested deeper than %d levels", maxDepth)}
	}
	return nil
}

func (c *yamlConverter) append(b []byte, node *yaml.Node, depth int) ([]byte, error) {
	node = unalias(node)
	err := c.spend(node, depth)
	if err != nil {
		return nil, err
	}
	if list := c.lists.of(node); list != nil {
		if list.used { // and now again, through an alias
			c.budget -= len(list.json)
		}
		list.used = true
		return append(b, list.json...), c.spend(node, depth)
	}
	switch node.Kind {
	case yaml.SequenceNode:
		b = append(b, '[')
		for i, member := range node.Content {
			if i > 0 {
				b = append(b, ',')
			}
			if b, err = c.append(b, member, depth+1); err != nil {
				return nil, err
			}
		}
		return append(b, ']'), nil
	case yaml.MappingNode:
		if b, err = c.appendMembers(append(b, '{'), node, map[string]*yaml.Node{}, depth); err != nil {
			return nil, err
		}
		return append(b, '}'), nil
	}
	return appendScalar(b, node)
}

// appendMembers writes a mapping's own members, then those that it merges with "<<". The first of each key counts.
// written holds the mapping that gave each key so far.
func (c *yamlConverter) appendMembers(b []byte, mapping *yaml.Node, written map[string]*yaml.Node, depth int) (_ []byte, err error) {
	var merged []*yaml.Node
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := unalias(mapping.Content[i]), unalias(mapping.Content[i+1])
		if err := c.spend(key, depth); err != nil {
			return nil, err
		}
		switch {
		case key.Kind != yaml.ScalarNode:
			return nil, &Fault{Line: key.Line, Message: "a key must be text"}
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case written[key.Value] == mapping:
			return nil, &Fault{Line: key.Line, Message: fmt.Sprintf("the key %.64q is given twice (objects are parted by a line of ---)", key.Value)}
		case written[key.Value] == nil:
			if len(written) > 0 {
				b = append(b, ',')
			}
			written[key.Value] = mapping
			if b, err = c.append(append(appendText(b, key.Value), ':'), value, depth+1); err != nil {
				return nil, err
			}
		}
	}
	for _, other := range merged {
		if other = unalias(other); other.Kind != yaml.MappingNode {
			return nil, &Fault{Line: other.Line, Message: "only a mapping can be merged with <<"}
		}
		if err := c.spend(other, depth); err != nil {
			return nil, err
		}
		again := *other // a mapping that is merged twice gives no key twice
		if b, err = c.appendMembers(b, &again, written, depth+1); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// appendScalar keeps numbers and timestamps as they are written wherever JSON can.
func appendScalar(b []byte, node *yaml.Node) ([]byte, error) {
	switch node.ShortTag() {
	case "!!null":
		return append(b, "null"...), nil
	case "!!int", "!!float", "!!bool":
		if literal := jsontext.Value(node.Value); literal.Kind() == '0' && literal.IsValid() {
			return append(b, literal...), nil
		}
		var value any
		if err := node.Decode(&value); err == nil {
			if encoded, err := json.Marshal(value); err == nil {
				return append(b, encoded...), nil
			}
		}
		return nil, &Fault{Line: node.Line, Message: fmt.Sprintf("%.64q has no JSON form; put it in quotes", node.Value)}
	}
	return appendText(b, node.Value), nil
}

func appendText(b []byte, text string) []byte {
	b, _ = jsontext.AppendQuote(b, text) // the only error is invalid UTF-8, which it replaces
	return b
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// yamlPlace is a node, and the line of its key if it has one.
type yamlPlace struct {
	node  *yaml.Node
	first int
	lists yamlLists
}

func (p yamlPlace) line() int { return p.first }

func (p yamlPlace) member(token string) place {
	node := unalias(p.node)
	index, err := strconv.Atoi(token)
	if list := p.lists.of(node); list != nil && err == nil && 0 <= index && index < len(list.lines) {
		return yamlPlace{new(yaml.Node), list.lines[index], nil}
	}
	if err == nil && node.Kind == yaml.SequenceNode && 0 <= index && index < len(node.Content) {
		return yamlPlace{node.Content[index], node.Content[index].Line, p.lists}
	}
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == token {
			return yamlPlace{node.Content[i+1], node.Content[i].Line, p.lists}
		}
	}
	return nil
}
