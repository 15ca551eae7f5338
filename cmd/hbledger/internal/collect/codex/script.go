package codex

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

// The budget of one script, in syntax nodes visited and bytes of text made. Loops and joins multiply both.
const (
	maxScriptSteps = 1 << 18
	maxScriptBytes = 64 << 20
	// maxScriptSource bounds the syntax tree, which takes far more memory than its text.
	maxScriptSource = 1 << 20
)

// scriptEffects returns the effects of a JavaScript call, which acts only by calling the functions of the object
// "tools". The script is never run. Its calls are found in its syntax, with the arguments that constants and loops
// over constants give them, and a call in a branch counts as made. Whatever depends on more is an unknown effect.
func scriptEffects(source string, in shell.Context) []events.Effect {
	if source == "" || len(source) > maxScriptSource {
		return adapter.Unknown("exec")
	}
	tree, err := js.Parse(parse.NewInputString(source), js.Options{Inline: true})
	if err != nil {
		return adapter.Unknown("exec")
	}
	s := &script{in: in, values: map[*js.Var]any{}, changed: changedVariables{}}
	js.Walk(s.changed, tree)
	js.Walk(s, tree)
	if s.unclear || s.spent() {
		s.effects = append(s.effects, adapter.Unknown("exec")...)
	}
	for i := range s.effects {
		s.effects[i].Basis = events.Inferred
	}
	return s.effects
}

// script is a visitor that collects a script's effects.
type script struct {
	in           shell.Context
	values       map[*js.Var]any
	changed      changedVariables
	steps, bytes int
	effects      []events.Effect
	unclear      bool
}

func (s *script) spent() bool { return s.steps > maxScriptSteps || s.bytes > maxScriptBytes }

func (s *script) Exit(js.INode) {}

func (s *script) Enter(node js.INode) js.IVisitor {
	if s.steps++; s.spent() {
		return nil
	}
	switch node := node.(type) {
	case *js.VarDecl:
		for _, element := range node.List {
			s.bind(element.Binding, s.value(element.Default))
		}
	case *js.ForOfStmt:
		list, isList := s.value(node.Value).([]any)
		if declared, ok := node.Init.(*js.VarDecl); ok && isList && len(declared.List) == 1 {
			js.Walk(s, node.Value)
			s.repeat(declared.List[0].Binding, list, node.Body)
			return nil
		}
	case *js.CallExpr:
		if s.call(node) {
			return nil
		}
	case *js.Var:
		// Any of these reaches the tools in a way that is not followed.
		if slices.Contains([]string{"tools", "globalThis", "eval", "Function"}, global(node)) {
			s.unclear = true
		}
	}
	return s
}

// call follows a call of a tool, or of a function for each member of a known list, and reports whether it did.
func (s *script) call(call *js.CallExpr) bool {
	receiver, method := s.member(call.X)
	if method == "" {
		return false
	}
	var first js.IExpr
	if len(call.Args.List) > 0 && !call.Args.List[0].Rest {
		first = call.Args.List[0].Value
	}
	if global(receiver) == "tools" {
		js.Walk(s, &call.Args)
		s.useTool(method, s.value(first))
		return true
	}
	function, isFunction := first.(*js.ArrowFunc)
	if !isFunction || len(function.Params.List) == 0 || method != "map" && method != "forEach" && method != "flatMap" {
		return false
	}
	list, isList := s.value(receiver).([]any)
	if isList {
		js.Walk(s, receiver)
		s.repeat(function.Params.List[0].Binding, list, &function.Body)
	}
	return isList
}

func (s *script) repeat(binding js.IBinding, list []any, body js.INode) {
	for _, member := range list {
		if s.spent() {
			return
		}
		s.bind(binding, member)
		js.Walk(s, body)
	}
}

func (s *script) useTool(tool string, argument any) {
	raw, err := json.Marshal(argument, jsontext.AllowInvalidUTF8(true))
	if s.bytes += len(raw); err != nil {
		s.unclear = true
		return
	}
	input := gjson.ParseBytes(raw)
	if tool == "exec" {
		input = gjson.Result{} // Codex gives a script no such tool
	}
	if tool == "write_stdin" && (!input.IsObject() || input.Get("chars").Raw == "null") {
		s.unclear = true
	}
	in := s.in
	if input.Get("workdir").Raw == "null" {
		in.Dir = ""
	}
	effects := effectsOf(tool, input, in)
	if tool == "exec_command" && !adapter.Has(effects, events.ExecuteCommand) {
		effects = append(effects, events.Effect{Type: events.ExecuteCommand})
	}
	for _, effect := range effects {
		if strings.Contains(effect.Target, gap) {
			if s.unclear = true; effect.Type != events.ExecuteCommand {
				effect.Target = ""
			}
		}
		s.effects = append(s.effects, effect)
	}
}

// changedVariables is a visitor that collects the variables that are assigned to or changed in place.
type changedVariables map[*js.Var]bool

var (
	assignments = []js.TokenType{js.EqToken, js.AddEqToken, js.OrEqToken, js.AndEqToken, js.NullishEqToken}
	mutators    = []string{"push", "unshift", "splice", "pop", "shift", "fill", "sort", "reverse"}
)

func (changedVariables) Exit(js.INode) {}

func (c changedVariables) Enter(node js.INode) js.IVisitor {
	switch node := node.(type) {
	case *js.BinaryExpr:
		if slices.Contains(assignments, node.Op) {
			js.Walk(variables(c), node.X)
		}
	case *js.CallExpr:
		if dot, ok := node.X.(*js.DotExpr); ok && slices.Contains(mutators, dot.Y.String()) {
			js.Walk(variables(c), dot.X)
		} else if ok && global(dot.X) == "Object" && dot.Y.String() == "assign" && len(node.Args.List) > 0 {
			js.Walk(variables(c), node.Args.List[0].Value)
		}
	}
	return c
}

// variables is a visitor that collects every variable.
type variables map[*js.Var]bool

func (variables) Exit(js.INode) {}

func (v variables) Enter(node js.INode) js.IVisitor {
	if variable, ok := node.(*js.Var); ok {
		v[declaration(variable)] = true
	}
	return v
}

func declaration(variable *js.Var) *js.Var {
	for variable.Link != nil {
		variable = variable.Link
	}
	return variable
}

// global returns the name of a variable that the script does not declare, or "" for any other expression.
func global(expression js.IExpr) string {
	if variable, ok := expression.(*js.Var); ok && declaration(variable).Decl == js.NoDecl {
		return string(variable.Data)
	}
	return ""
}
