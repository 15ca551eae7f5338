package main

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// goInterface lists the exported names of the packages that another module can import.
func goInterface(t *testing.T) []string {
	var public []string
	for path := range listPackages(t) {
		if !strings.Contains(path+"/", "/internal/") && !strings.HasPrefix(path, module+"cmd/") {
			public = append(public, path)
		}
	}
	listed, err := exec.Command("go", append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...).Output()
	lt.Must(t, err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	var list goLister
	for _, path := range public {
		pkg, err := packages.Import(path)
		lt.Must(t, err)
		list.addPackage(pkg)
	}
	return list.lines
}

// goLister follows exported names into all types of this module that they reach, unexported and internal ones too.
type goLister struct {
	lines []string
	seen  []*types.TypeName
}

func (l *goLister) add(pkg *types.Package, format string, args ...any) {
	l.lines = append(l.lines, strings.TrimSpace("go "+strings.TrimPrefix(pkg.Path(), module)+": "+fmt.Sprintf(format, args...)))
}

func (l *goLister) addPackage(pkg *types.Package) {
	for _, name := range slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			l.add(pkg, "const %s %s = %s", name, l.spell(pkg, object.Type()), object.Val().ExactString())
		case *types.Var:
			l.add(pkg, "var %s %s", name, l.spell(pkg, object.Type()))
		case *types.Func:
			l.add(pkg, "func %s%s", name, l.signature(pkg, object.Signature()))
		case *types.TypeName:
			l.addType(object)
		}
	}
}

func (l *goLister) addType(object *types.TypeName) {
	pkg := object.Pkg()
	if pkg == nil || !strings.HasPrefix(pkg.Path(), module) || slices.Contains(l.seen, object) {
		return
	}
	l.seen = append(l.seen, object)
	named, ok := object.Type().(*types.Named)
	if !ok {
		l.add(pkg, "type %s = %s", object.Name(), l.spell(pkg, object.Type()))
		return
	}
	name := object.Name() + l.typeParameters(pkg, named.TypeParams())
	if fields, ok := named.Underlying().(*types.Struct); ok {
		l.add(pkg, "type %s struct", name)
		if types.Comparable(named) {
			l.add(pkg, "type %s is comparable", name)
		}
		l.addFields(pkg, name, fields)
	} else if l.add(pkg, "type %s %s", name, l.spell(pkg, named.Underlying())); types.IsInterface(named) {
		return // its one line holds all methods, since one more would break those who implement it
	}
	for receiver, methods := range map[string]*types.MethodSet{name: types.NewMethodSet(named), "*" + name: types.NewMethodSet(types.NewPointer(named))} {
		for method := range methods.Methods() {
			onValue := types.NewMethodSet(named).Lookup(pkg, method.Obj().Name()) != nil
			if method.Obj().Exported() && onValue == (receiver == name) {
				l.add(pkg, "method (%s) %s%s", receiver, method.Obj().Name(), l.signature(pkg, method.Type().(*types.Signature)))
			}
		}
	}
}

func (l *goLister) addFields(pkg *types.Package, owner string, fields *types.Struct) {
	for i := range fields.NumFields() {
		field, embedded := fields.Field(i), ""
		if field.Embedded() {
			embedded = " embedded"
		}
		inner := field.Type()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem()
		}
		if field.Exported() {
			l.add(pkg, "field %s.%s %s%s %s", owner, field.Name(), l.spell(pkg, field.Type()), embedded, fields.Tag(i))
		} else if promoted, ok := inner.Underlying().(*types.Struct); ok && field.Embedded() {
			l.addFields(pkg, owner, promoted)
		}
	}
}

// spell writes a type without the names of parameters, which may change.
func (l *goLister) spell(pkg *types.Package, t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		l.addType(t.Obj())
		for argument := range t.TypeArgs().Types() {
			l.spell(pkg, argument)
		}
	case *types.Pointer:
		return "*" + l.spell(pkg, t.Elem())
	case *types.Slice:
		return "[]" + l.spell(pkg, t.Elem())
	case *types.Map:
		return "map[" + l.spell(pkg, t.Key()) + "]" + l.spell(pkg, t.Elem())
	case *types.Signature:
		return "func" + l.signature(pkg, t)
	case *types.Struct:
		for field := range t.Fields() {
			l.spell(pkg, field.Type())
		}
	case *types.Interface:
		if t.IsMethodSet() {
			var methods []string
			for method := range t.Methods() {
				methods = append(methods, method.Name()+l.signature(pkg, method.Signature()))
			}
			return "interface{" + strings.Join(methods, "; ") + "}"
		}
	case interface{ Elem() types.Type }:
		l.spell(pkg, t.Elem())
	}
	return types.TypeString(types.Unalias(t), func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		return strings.TrimPrefix(other.Path(), module)
	})
}

func (l *goLister) signature(pkg *types.Package, s *types.Signature) string {
	spell := func(tuple *types.Tuple) (spelt []string) {
		for v := range tuple.Variables() {
			spelt = append(spelt, l.spell(pkg, v.Type()))
		}
		return spelt
	}
	parameters, results := spell(s.Params()), strings.Join(spell(s.Results()), ", ")
	if last := len(parameters) - 1; s.Variadic() {
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	if s.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace(l.typeParameters(pkg, s.TypeParams()) + "(" + strings.Join(parameters, ", ") + ") " + results)
}

func (l *goLister) typeParameters(pkg *types.Package, list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var spelt []string
	for parameter := range list.TypeParams() {
		spelt = append(spelt, parameter.Obj().Name()+" "+l.spell(pkg, parameter.Constraint()))
	}
	return "[" + strings.Join(spelt, ", ") + "]"
}

func TestTheGoRecordSeesWhatBreaksAProgram(t *testing.T) {
	const source = `package p
		const C = 1
		type inner struct{ N int }
		type S struct{ inner; A string }
		func (S) M(a int, b ...string) (out hidden) { return }
		type hidden struct{ X bool }
		type I interface{ F() }`
	list := func(source string) []string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", source, 0)
		lt.Must(t, err)
		pkg, err := new(types.Config).Check(module+"p", files, []*ast.File{file}, nil)
		lt.Must(t, err)
		var lister goLister
		lister.addPackage(pkg)
		return lister.lines
	}
	recorded := map[string]string{}
	for _, line := range list(source) {
		recorded[line] = "v1"
	}
	for change, breaking := range map[[2]string]bool{
		{"C = 1", "C = 2"}: true, {"N int", "N uint"}: true, {"A string", "A string; b []int"}: true, {"A string", "A string `json:\"a\"`"}: true,
		{"(S) M", "(*S) M"}: true, {"...string", "[]string"}: true, {"X bool", "Y bool"}: true, {"F()", "F(); G()"}: true,
		{"a int", "z int"}: false, {"A string", "A string; B int"}: false, {"const C", "const D = 2; const C"}: false,
	} {
		if breaks, _ := compareInterfaces(recorded, list(strings.Replace(source, change[0], change[1], 1))); breaking != (len(breaks) > 0) {
			t.Errorf("%q gives %q", change, breaks)
		}
	}
}
