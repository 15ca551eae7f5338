package codex

import (
	"maps"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tdewolff/parse/v2/js"
)

// gap stands in a string for a part that is not constant. To the shell classifier it is a variable.
const gap = "${computed}"

// value returns what an expression is without running anything: a string, a bool, a []any, a map[string]any, or nil
// if that cannot be told. A number is its text.
func (w *walker) value(expression js.IExpr) any {
	if w.steps++; w.spent() {
		return nil
	}
	switch node := expression.(type) {
	case *js.LiteralExpr:
		if node.TokenType == js.StringToken {
			return unescape(string(node.Data[1 : len(node.Data)-1]))
		} else if js.IsNumeric(node.TokenType) {
			return string(node.Data)
		} else if node.TokenType == js.TrueToken || node.TokenType == js.FalseToken {
			return node.TokenType == js.TrueToken
		}
	case *js.UnaryExpr:
		if truth, constant := w.value(node.X).(bool); constant && node.Op == js.NotToken {
			return !truth
		}
	case *js.Var:
		if variable := declaration(node); !w.changed[variable] {
			return w.charge(w.values[variable])
		}
	case *js.GroupExpr:
		return w.value(node.X)
	case *js.BinaryExpr:
		if node.Op == js.AddToken {
			return w.join("", w.value(node.X), w.value(node.Y))
		}
	case *js.TemplateExpr:
		return w.template(node)
	case *js.ArrayExpr:
		return w.list(node)
	case *js.ObjectExpr:
		return w.object(node)
	case *js.DotExpr, *js.IndexExpr:
		receiver, name := w.member(node)
		return field(w.value(receiver), name)
	case *js.CallExpr:
		return w.result(node)
	}
	return nil
}

// charge counts each use of a variable by its size, since a list of variables can double with each line.
func (w *walker) charge(value any) any {
	switch value := value.(type) {
	case string:
		w.bytes += len(value)
	case []any:
		for i := 0; i < len(value) && !w.spent(); i++ {
			w.charge(value[i])
		}
	case map[string]any:
		for _, member := range value {
			if !w.spent() {
				w.charge(member)
			}
		}
	}
	if w.steps++; w.spent() {
		return nil
	}
	return value
}

// member splits x.name and x["name"].
func (w *walker) member(expression js.IExpr) (receiver js.IExpr, name string) {
	switch node := expression.(type) {
	case *js.DotExpr:
		return node.X, node.Y.String()
	case *js.IndexExpr:
		if name, _ := w.value(node.Y).(string); !strings.Contains(name, gap) {
			return node.X, name
		}
	}
	return nil, ""
}

func field(of any, name string) any {
	if list, ok := of.([]any); ok {
		if i, err := strconv.Atoi(name); err == nil && 0 <= i && i < len(list) {
			return list[i]
		}
	}
	object, _ := of.(map[string]any)
	return object[name]
}

func (w *walker) bind(binding js.IBinding, value any) {
	switch binding := binding.(type) {
	case *js.Var:
		w.values[declaration(binding)] = value
	case *js.BindingArray:
		for i, element := range binding.List {
			w.bind(element.Binding, field(value, strconv.Itoa(i)))
		}
	case *js.BindingObject:
		for _, item := range binding.List {
			w.bind(item.Value.Binding, field(value, propertyName(item.Key)))
		}
	}
}

func (w *walker) join(separator string, parts ...any) any {
	texts := make([]string, len(parts))
	for i, part := range parts {
		text, known := part.(string)
		if !known {
			text = gap
		}
		texts[i] = text
		w.bytes += len(text) + len(separator)
	}
	if w.spent() {
		return nil
	}
	return strings.Join(texts, separator)
}

func (w *walker) template(node *js.TemplateExpr) any {
	text := unescape
	if receiver, name := w.member(node.Tag); global(receiver) == "String" && name == "raw" {
		text = strings.Clone
	} else if node.Tag != nil {
		return nil
	}
	var parts []any
	for _, part := range node.List { // each is `…${ or }…${
		parts = append(parts, text(string(part.Value[1:len(part.Value)-2])), w.value(part.Expr))
	}
	return w.join("", append(parts, text(string(node.Tail[1:len(node.Tail)-1])))...)
}

func (w *walker) list(node *js.ArrayExpr) any {
	list := []any{}
	for _, element := range node.List {
		value := w.value(element.Value)
		if members, isList := value.([]any); !element.Spread {
			list = append(list, value)
		} else if isList {
			list = append(list, members...)
		} else {
			return nil
		}
	}
	return list
}

func (w *walker) object(node *js.ObjectExpr) any {
	object := map[string]any{}
	for _, property := range node.List {
		value := w.value(property.Value)
		if members, isObject := value.(map[string]any); property.Spread && isObject {
			maps.Copy(object, members)
		} else if name := propertyName(property.Name); name != "" {
			object[name] = value
		} else {
			clear(object) // it could replace any member so far
		}
	}
	return object
}

func propertyName(name *js.PropertyName) string {
	if name == nil || name.Computed != nil {
		return ""
	}
	return strings.Trim(string(name.Literal.Data), `'"`)
}

// result knows the few functions with which scripts put commands together.
func (w *walker) result(call *js.CallExpr) any {
	receiver, method := w.member(call.X)
	var argument any
	if len(call.Args.List) == 1 {
		argument = w.value(call.Args.List[0].Value)
	}
	text, isText := argument.(string)
	switch {
	case method == "join" && isText:
		if list, ok := w.value(receiver).([]any); ok {
			return w.join(text, list...)
		}
	case method == "trim":
		if text, ok := w.value(receiver).(string); ok {
			return strings.TrimSpace(text)
		}
	case method == "stringify" && isText && global(receiver) == "JSON":
		return w.join("", strconv.Quote(text))
	}
	return nil
}

var escapes = map[byte]string{'n': "\n", 'r': "\r", 't': "\t", 'b': "\b", 'f': "\f", 'v': "\v", '0': "\x00", '\n': ""}

// unescape returns the text that the inside of a JavaScript string stands for.
func unescape(source string) string {
	var text strings.Builder
	for {
		plain, rest, _ := strings.Cut(source, `\`)
		text.WriteString(plain)
		if rest == "" {
			return text.String()
		}
		if r, length := codePoint(rest); length > 0 {
			if source = rest[length:]; utf16.IsSurrogate(r) && strings.HasPrefix(source, `\u`) {
				low, length := codePoint(source[1:])
				r, source = utf16.DecodeRune(r, low), source[1+length:]
			}
			text.WriteRune(r)
		} else if escaped, known := escapes[rest[0]]; known {
			text.WriteString(escaped)
			source = rest[1:]
		} else {
			text.WriteByte(rest[0])
			source = rest[1:]
		}
	}
}

// codePoint reads x41, u0041 or u{41} at the start of escape. The length is 0 if there is none.
func codePoint(escape string) (r rune, length int) {
	var digits string
	switch end := strings.IndexByte(escape[:min(len(escape), len("u{10FFFF}"))], '}'); {
	case strings.HasPrefix(escape, "u{") && end > 0:
		digits, length = escape[2:end], end+1
	case escape[0] == 'u' && len(escape) >= 5:
		digits, length = escape[1:5], 5
	case escape[0] == 'x' && len(escape) >= 3:
		digits, length = escape[1:3], 3
	}
	n, err := strconv.ParseUint(digits, 16, 24)
	if err != nil {
		return 0, 0
	}
	return rune(n), length
}
