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
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
)

// The budget of one script, in syntax nodes visited and bytes of text made. Loops and joins multiply both.
const (
	maxScriptSteps = 1 << 18
	maxScriptBytes = 64 << 20
	maxScriptCalls = 1 << 10
	// maxScriptSource bounds the syntax tree, which takes far more memory than its text.
	maxScriptSource = 1 << 20
)

// scriptText is what can be told of a script without running it. It acts only by calling the functions of the object
// "tools". Those calls are found in its syntax, with the arguments that constants and loops over constants give them.
type scriptText struct {
	calls []*innerCall
	// unclear says that it may make other calls too, and mayType that these may be of write_stdin.
	unclear, mayType bool
	overLimit        bool
}

// innerCall is a call in a script's text.
type innerCall struct {
	tool  string
	input gjson.Result
	// computed says that what the call works on is not constant, conditional that the script may complete without
	// making it, and parallel that it is made even if an earlier one fails.
	computed, conditional, parallel bool

	script    *script
	signature callSignature
	// reported says that Codex has reported its end, and unreached that the script ended without making it.
	reported, unreached bool
	// processID is set if it left a command running.
	processID string
	call      *transcript.Call
}

func readScript(source string) scriptText {
	mayType := strings.Contains(source, "write_stdin")
	if len(source) > maxScriptSource {
		return scriptText{unclear: true, mayType: mayType, overLimit: true}
	}
	tree, err := js.Parse(parse.NewInputString(source), js.Options{Inline: true})
	if err != nil || source == "" {
		return scriptText{unclear: true, mayType: mayType}
	}
	w := &walker{values: map[*js.Var]any{}, changed: changedVariables{}}
	js.Walk(w.changed, tree)
	js.Walk(w, tree)
	return scriptText{calls: w.calls, unclear: w.unclear || w.spent(), mayType: mayType, overLimit: w.spent()}
}

// walker is a visitor that collects a script's calls.
type walker struct {
	values       map[*js.Var]any
	changed      changedVariables
	steps, bytes int
	calls        []*innerCall
	unclear      bool
	// branches and batches count the enclosing branches and lists of promises. mayHaveLeft is set after a way out.
	branches, batches int
	mayHaveLeft       bool
}

func (w *walker) spent() bool {
	return w.steps > maxScriptSteps || w.bytes > maxScriptBytes || len(w.calls) > maxScriptCalls
}

func (w *walker) Exit(js.INode) {}

// Enter walks the parts of a node itself wherever their order, or whether they run at all, matters.
func (w *walker) Enter(node js.INode) js.IVisitor {
	if w.steps++; w.spent() {
		return nil
	}
	switch node := node.(type) {
	case *js.VarDecl:
		for _, element := range node.List {
			w.bind(element.Binding, w.value(element.Default))
		}
	case *js.IfStmt:
		w.choose(node.Cond, node.Body, node.Else)
		return nil
	case *js.CondExpr:
		w.choose(node.Cond, node.X, node.Y)
		return nil
	case *js.WhileStmt:
		w.choose(node.Cond, node.Body, nil)
		return nil
	case *js.BinaryExpr:
		switch node.Op {
		case js.AndToken:
			w.choose(node.X, node.Y, nil)
			return nil
		case js.OrToken, js.NullishToken:
			w.choose(node.X, nil, node.Y)
			return nil
		}
	case *js.ForOfStmt:
		js.Walk(w, node.Value)
		list, isList := w.value(node.Value).([]any)
		if declared, ok := node.Init.(*js.VarDecl); ok && isList && len(declared.List) == 1 {
			w.repeat(declared.List[0].Binding, list, node.Body)
		} else {
			w.branch(node.Body)
		}
		return nil
	case *js.TryStmt:
		js.Walk(w, node.Body)
		if node.Catch != nil {
			w.branch(node.Catch)
		}
		if node.Finally != nil {
			js.Walk(w, node.Finally)
		}
		return nil
	case *js.ForStmt, *js.ForInStmt, *js.SwitchStmt, *js.FuncDecl, *js.ArrowFunc, *js.MethodDecl:
		w.branches++
		return branchEnd{w}
	case *js.ReturnStmt, *js.ThrowStmt, *js.BranchStmt:
		return wayOut{w}
	case *js.CallExpr:
		if w.call(node) {
			return nil
		}
	case *js.Var:
		// Any of these reaches the tools in a way that is not followed.
		w.unclear = w.unclear || slices.Contains([]string{"tools", "globalThis", "eval", "Function"}, global(node))
		w.mayHaveLeft = w.mayHaveLeft || global(node) == "exit"
	}
	return w
}

// branchEnd and wayOut are the walker within one node, at whose end it has something to note.
type (
	branchEnd struct{ *walker }
	wayOut    struct{ *walker }
)

func (b branchEnd) Exit(js.INode) { b.branches-- }
func (o wayOut) Exit(js.INode)    { o.mayHaveLeft = true }

// choose walks a condition and its two branches, which may be nil. One that a constant rules out is left out.
func (w *walker) choose(condition js.IExpr, then, otherwise js.INode) {
	js.Walk(w, condition)
	switch truth, constant := w.value(condition).(bool); {
	case !constant:
		w.branch(then)
		w.branch(otherwise)
	case truth:
		js.Walk(w, then)
	default:
		js.Walk(w, otherwise)
	}
}

func (w *walker) branch(node js.INode) {
	w.branches++
	js.Walk(w, node)
	w.branches--
}

// call follows a call of a tool, or of a function for each member of a known list, and reports whether it did.
func (w *walker) call(call *js.CallExpr) bool {
	receiver, method := w.member(call.X)
	if method == "" {
		return false
	}
	var first js.IExpr
	if len(call.Args.List) > 0 && !call.Args.List[0].Rest {
		first = call.Args.List[0].Value
	}
	if global(receiver) == "tools" {
		js.Walk(w, &call.Args)
		w.useTool(method, w.value(first))
		return true
	}
	if global(receiver) == "Promise" {
		w.batches++
		js.Walk(w, &call.Args)
		w.batches--
		return true
	}
	function, isFunction := first.(*js.ArrowFunc)
	if !isFunction || len(function.Params.List) == 0 || method != "map" && method != "forEach" && method != "flatMap" {
		return false
	}
	list, isList := w.value(receiver).([]any)
	if isList {
		js.Walk(w, receiver)
		w.repeat(function.Params.List[0].Binding, list, &function.Body)
	}
	return isList
}

func (w *walker) repeat(binding js.IBinding, list []any, body js.INode) {
	for _, member := range list {
		if w.spent() {
			return
		}
		w.bind(binding, member)
		js.Walk(w, body)
	}
}

func (w *walker) useTool(tool string, argument any) {
	input := objectOf(argument)
	w.bytes += len(input.Raw)
	// Only what the call works on matters: a limit or a process's number may be anything.
	subjects := []any{argument}
	if arguments, isObject := argument.(map[string]any); isObject {
		subjects = nil
		for _, name := range []string{"cmd", "command", "chars", "input", "patch", "path", "url"} {
			if value, given := arguments[name]; given {
				subjects = append(subjects, value)
			}
		}
	}
	computed := slices.ContainsFunc(subjects, func(value any) bool {
		text, _ := value.(string)
		return value == nil || strings.Contains(text, gap)
	})
	w.calls = append(w.calls, &innerCall{
		tool: adapter.Name(tool), input: input, computed: computed, conditional: w.branches > 0 || w.mayHaveLeft, parallel: w.batches > 0,
	})
}

// objectOf returns a value as a tool's input.
func objectOf(value any) gjson.Result {
	raw, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // strings, lists and maps cannot fail
	return gjson.ParseBytes(raw)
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
