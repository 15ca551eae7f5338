package shell

import (
	"slices"
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/events/shell/internal/powershell"
)

// text returns the value of an expression as one word, as it is in a string.
func (p *powerShell) text(node powershell.Node) word { return p.join(p.evaluate(node), " ") }

func (p *powerShell) expression(node powershell.Node) []word {
	switch node := node.(type) {
	case *powershell.Text:
		if !p.spend(len(node.Value)) {
			return []word{unresolved}
		}
		return []word{p.literal(node.Value)}
	case *powershell.Template:
		var parts []word
		for _, part := range node.Parts {
			if value := p.text(part); value != (word{}) {
				parts = append(parts, value)
			}
		}
		return []word{p.join(parts, "")}
	case *powershell.Variable:
		return p.variableValue(node.Name)
	case *powershell.Group:
		return p.under(p.nested, func() []word { return p.statements(node.Statements) })
	case *powershell.List:
		return p.statements(node.Items)
	case *powershell.Block:
		return []word{{text: hole, object: &object{block: node}}}
	case *powershell.Table:
		table := word{text: hole, object: new(object)}
		for i, key := range node.Keys {
			table = p.withEntry(table, p.text(key).text, p.evaluate(node.Values[i]))
		}
		return []word{table}
	case *powershell.Type:
		return p.cast(node)
	case *powershell.Member:
		return p.member(node)
	case *powershell.Index:
		return p.element(p.evaluate(node.Of), p.text(node.At).text)
	case *powershell.Operation:
		return p.operation(node)
	}
	return nil
}

// variableKey returns the key in session.vars of a variable of PowerShell's own, whatever its scope.
func variableKey(name string) string {
	if name = strings.ToLower(name[strings.IndexByte(name, ':')+1:]); name == "psitem" {
		return "$_"
	}
	return "$" + name
}

func (p *powerShell) variableValue(name string) []word {
	if variable, ok := cutDrive(name, "env"); ok {
		return []word{p.windowsVariable(variable)}
	}
	key := variableKey(name)
	if value := p.vars[key]; value != nil && p.spend(stepWork*len(value)) {
		return slices.Clone(value)
	}
	switch key {
	case "$null":
		return nil
	case "$true", "$false":
		return []word{{text: key[1:]}}
	case "$home":
		return []word{{text: p.home}}
	case "$pwd":
		return []word{p.here()}
	case "$profile":
		return []word{{text: p.home + "/Documents/PowerShell/Microsoft.PowerShell_profile.ps1"}}
	}
	return []word{unresolved}
}

// cutDrive returns what follows a drive such as Env: in a path or in the name of a variable.
func cutDrive(name, drive string) (string, bool) {
	before, rest, ok := strings.Cut(name, ":")
	return strings.TrimLeft(rest, `\/`), ok && strings.EqualFold(before, drive)
}

func (p *powerShell) setVariable(name string, value []word) {
	if variable, ok := cutDrive(name, "env"); ok {
		p.setPlain(strings.ToUpper(variable), p.join(value, " "))
		return
	}
	key := variableKey(name)
	if matches("*token|*secret|*password|*passwd|*apikey|*_key|$pass|$pw|$pat", key) && len(value) == 1 && value[0].object == nil {
		value = []word{value[0].withoutText()} // see setPlain
	}
	if key != "$null" {
		p.set(key, value...)
	}
}

func (p *powerShell) assign(a *powershell.Assignment) {
	value := p.evaluate(a.Value)
	if a.Operator == "+=" {
		value = p.sum(p.evaluate(a.Target), value)
	} else if a.Operator != "=" {
		value = []word{p.join(value, "").withoutText()}
	}
	p.assignTo(a.Target, value)
}

func (p *powerShell) assignTo(target powershell.Node, value []word) {
	switch target := target.(type) {
	case *powershell.Variable:
		p.setVariable(target.Name, value)
	case *powershell.Type:
		p.assignTo(target.Value, value)
	case *powershell.List:
		for _, item := range target.Items {
			p.assignTo(item, []word{p.join(value, "").withoutText()})
		}
	case *powershell.Member:
		p.assignTo(target.Of, []word{p.withEntry(p.text(target.Of), target.Name, value)})
	case *powershell.Index:
		p.assignTo(target.Of, []word{p.withEntry(p.text(target.Of), p.text(target.At).text, value)})
	}
}

// withEntry returns a hash table, or another object, with one more entry. It comes from wherever its values do.
func (p *powerShell) withEntry(table word, key string, value []word) word {
	entries := object{}
	if table.object != nil {
		entries = *table.object
	}
	table = table.with(p.join(value, "")).withoutText()
	if len(entries.keys) < maxOptions {
		entries.keys, entries.values = append(slices.Clip(entries.keys), key), append(slices.Clip(entries.values), append([]word{}, value...))
		table.object = &entries
	}
	return table
}

// entry returns the value that was last set under a key.
func (o *object) entry(key string) ([]word, bool) {
	for i := len(o.keys) - 1; i >= 0; i-- {
		if strings.EqualFold(o.keys[i], key) {
			return slices.Clone(o.values[i]), true
		}
	}
	return nil, false
}

func (p *powerShell) element(of []word, at string) []word {
	if len(of) == 1 && of[0].object != nil {
		if value, ok := of[0].object.entry(at); ok {
			return value
		}
	}
	i, err := strconv.Atoi(at)
	if len(of) > 1 && err == nil && i >= 0 && i < len(of) {
		return of[i : i+1]
	}
	if len(of) == 1 && of[0].listing != 0 {
		of[0].listing = someFiles
		return of
	}
	return []word{p.join(of, "").withoutText()}
}

func (p *powerShell) cast(t *powershell.Type) []word {
	class := className(t.Name)
	if t.Value == nil {
		return []word{{text: hole, object: &object{class: class}}}
	}
	value := p.evaluate(t.Value)
	if listed("void bool boolean", class) {
		return nil
	}
	return value
}

// className drops the namespace and the case of a type's name.
func className(name string) string {
	name, _, _ = strings.Cut(name, "[")
	return strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])
}

// operation works from left to right, which is right for what it keeps: sums and formats of strings, and where a value
// came from.
func (p *powerShell) operation(o *powershell.Operation) []word {
	left := p.evaluate(o.Operands[0])
	for i, operator := range o.Operators {
		right := p.evaluate(o.Operands[i+1])
		operator = strings.TrimPrefix(operator, "-")
		if matches("*not*|ne|!", operator) {
			p.patterns = append(p.patterns, unresolved)
		} else if matches("*match|*like|*eq|in", operator) {
			p.patterns = append(p.patterns, right...)
		}
		switch {
		case operator == "+" && o.Operands[0] != nil:
			left = p.sum(left, right)
		case operator == "join" && o.Operands[0] == nil:
			left = []word{p.join(right, "")}
		case operator == "join":
			left = []word{p.join(left, p.join(right, "").text)}
		case operator == "f":
			left = []word{p.format(p.join(left, ""), right)}
		case operator == "as" || operator == "??" && len(left) > 0:
		case matches("*match|*like", operator) && p.join(left, "").accessed != 0: // some lines of a file
			left = []word{p.search(p.join(left, "\n"), right, matches("*not*", operator))}
		case matches("*replace", operator) && len(right) > 0 && matches("=.*|=.*$|=.+|=.+$|(?<==).*|(?<==).+", right[0].text):
			left = []word{unresolved} // only the names of settings are left
		case matches("*split", operator) && len(right) > 0 && right[0].text == "=":
			left = nameAndValue(p.join(left, ""))
		case matches("*replace|*split|?|:|??|/|-", operator) || operator == "*" || operator == "":
			left = []word{p.join(slices.Concat(left, right), "").withoutText()}
		default: // true or false, or a number
			left = []word{unresolved}
		}
	}
	return left
}

// nameAndValue splits a setting at its equals sign. Only the value may be a secret.
func nameAndValue(setting word) []word { return []word{unresolved, setting.withoutText()} }

func (p *powerShell) sum(left, right []word) []word {
	switch both := slices.Concat(left, right); {
	case len(left) != 1:
		return both
	case isNumber(left[0].text) || left[0].object != nil:
		return []word{p.join(both, "").withoutText()}
	default:
		return []word{p.join(both, "")}
	}
}

// format is the operator -f.
func (p *powerShell) format(template word, values []word) word {
	var pairs []string
	for i, value := range values {
		template, pairs = template.with(value), append(pairs, "{"+strconv.Itoa(i)+"}", value.text)
	}
	if !p.spend(strings.Count(template.text, "{") * len(p.join(values, "").text)) {
		return unresolved
	}
	if template = template.withText(strings.NewReplacer(pairs...).Replace(template.text)); matches("*{*:*}*|*{*,*}*", template.text) {
		return template.withoutText()
	}
	return template
}

// search returns the lines of text that patterns select, as grep would.
func (p *powerShell) search(text word, patterns []word, inverted bool) word {
	argv := []word{{text: "grep"}, {text: "-e"}, p.join(patterns, "|")}
	if inverted {
		argv = append(argv, word{text: "-v"})
	}
	return p.run(argv, text)
}

func (p *powerShell) member(m *powershell.Member) []word {
	of := p.evaluate(m.Of)
	name := strings.ToLower(m.Name)
	arguments := make([]word, len(m.Arguments))
	for i, node := range m.Arguments {
		arguments[i] = p.join(p.evaluate(node), "\n")
	}
	if m.Call {
		return p.under(p.nested, func() []word { return p.method(m, of, arguments) })
	}
	out := make([]word, len(of))
	for i, owner := range of {
		out[i] = p.property(owner, name)
		if owner.object != nil {
			if value, ok := owner.object.entry(name); ok {
				out[i] = p.join(value, " ")
			}
		}
	}
	return out
}

// property returns what is known of one. A file's or a folder's own word stands for its path.
func (p *powerShell) property(owner word, name string) word {
	switch {
	case listed("fullname path pspath providerpath content", name):
		return owner
	case listed("length count name key keys basename extension lastwritetime creationtime exists statuscode exitcode linenumber filename", name):
		if owner.listing != 0 && name == "name" && !strings.Contains(strings.TrimPrefix(owner.text, "./"), "/") {
			return owner
		}
		return unresolved
	case listed("parent directory directoryname", name) && owner.listing == 0 && owner.known():
		return word{text: owner.text + "/.."}
	case owner.object != nil && listed("encoding", owner.object.class):
		return owner
	}
	return owner.withoutText()
}
