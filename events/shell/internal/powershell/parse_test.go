package powershell

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// outline writes a tree without what is empty in it, and without pipelines of one stage.
func outline(value reflect.Value) string {
	switch value.Kind() {
	case reflect.Interface, reflect.Pointer:
		if value.IsNil() {
			return "_"
		}
		return outline(value.Elem())
	case reflect.Slice:
		var items []string
		for i := range value.Len() {
			items = append(items, outline(value.Index(i)))
		}
		return strings.Join(items, " ")
	case reflect.Struct:
		var fields []string
		for i := range value.NumField() {
			if field := value.Field(i); field.Kind() == reflect.Bool && field.Bool() {
				fields = append(fields, value.Type().Field(i).Name)
			} else if !field.IsZero() {
				fields = append(fields, outline(field))
			}
		}
		inside := strings.Join(fields, " ")
		if pipeline, ok := value.Interface().(Pipeline); ok && len(pipeline.Stages) == 1 {
			return inside
		}
		switch name := value.Type().Name(); name {
		case "Text":
			return "<" + inside + ">"
		case "Variable":
			return "$" + inside
		case "Stage", "Link":
			return inside
		default:
			return name + "(" + inside + ")"
		}
	}
	return fmt.Sprint(value)
}

var trees = [][2]string{
	{`rm -r C:\a, 'b c' -Force:$true`, `Command(<rm> Option(-r) List(<C:\a> <b c>) Option(-Force $true))`},
	{"git commit -m 'it''s' `\n --no-verify # done", `Command(<git> <commit> Option(-m) <it's> <--no-verify>)`},
	{"echo “a`tb $x.y $(1)” ‘c’ –Force", "Command(<echo> Template(<a\tb > $x <.y > Group(<1>) <>) <c> Option(-Force))"},
	{`cat $env:TEMP\a.txt $f.FullName a$b @rest @scope/pkg`, `Command(<cat> Template($env:TEMP <\a.txt>) Member($f FullName) Template(<a> $b <>) $rest Splat <@scope/pkg>)`},
	{"a 2>&1 >> log |\n b\n | c 2>$null", `Pipeline(Command(<a>) Redirection(<log> Output Appends) Command(<b>) Command(<c>) Redirection($null))`},
	{`a && b || c; d &`, `Chain(Command(<a>) Command(<b>) Command(<c>) AfterFailure) Command(<d>)`},
	{`& "C:\x y\a.exe" 1; . .\b.ps1; .\c.ps1; 7z x`, `Command(<C:\x y\a.exe> <1>) Command(<.\b.ps1>) Command(<.\c.ps1>) Command(<7z> <x>)`},
	{`icacls a --% /grant b:(F) | c`, `Pipeline(Command(<icacls> <a> </grant> <b:(F)>) Command(<c>))`},
	{"$a += @'\r\n$x\r\n'@; $b = @\"\n$x\n\"@", `Assignment($a += <$x>) Assignment($b = Template(<> $x <>))`},
	{`$h = @{ a = 1kb; 'b' = ls }`, `Assignment($h = Table(<a> <b> <1kb> Command(<ls>)))`},
	{`[void][IO.File]::Copy($a[0], 'b' + $c)`, `Type(void Member(Type(IO.File) Copy Call Index($a <0>) Operation(<b> $c +)))`},
	{`-not $a -Replace 1,2`, `Operation(Operation(_ $a -not) List(<1> <2>) -replace)`},
	{"if (a) { b }\nelseif (c) {} <# #> else { d }\ne", `Control(Group(Command(<a>)) Group(Command(<c>)) Block(Command(<b>)) Block() Block(Command(<d>))) Command(<e>)`},
	{`foreach ($f in ls) { $f | foreach { $_ } }`, `ForEach(f Group(Command(<ls>)) Block(Pipeline($f Command(<foreach> Block($_)))))`},
	{`:l for ($i=0; $i -lt 2; $i++) { break }`, `Control(Group(Assignment($i = <0>) Operation($i <2> -lt) Assignment($i ++ Group())) Block(Group()))`},
	{`do { a } until (1)`, `Control(Group(<1>) Block(Command(<a>)))`},
	{`switch -Regex ($a) { 'x' { b } default { } }`, `Control(<-Regex> Group($a) <x> <default> Block(Command(<b>)) Block())`},
	{`try { a } catch [X] { b } finally { c }`, `Try(Block(Command(<a>)) Block(Command(<c>)) Block(Command(<b>)))`},
	{`function f { [CmdletBinding()] param([Parameter(Mandatory)][string]$a, $b = 1) return $a }`, `Function(f Block(Parameter(a) Parameter(b <1>) $a))`},
}

func TestTrees(t *testing.T) {
	for _, c := range trees {
		script, err := Parse(c[0])
		if got := outline(reflect.ValueOf(script.Statements)); err != nil || got != c[1] {
			t.Errorf("%s: %v\n got %s\nwant %s", c[0], err, got, c[1])
		}
	}
}

func TestAFaultKeepsTheStatementsBeforeIt(t *testing.T) {
	for _, fault := range []string{
		`"a`, `'a`, "@'\na", `(a`, `a)`, `{a`, `a |`, `a < b`, `$a $b`, `if a {}`, `a <# b`, `[a`, `class A {}`, `@{a}`, "a\x00b",
		strings.Repeat("(", 10000), "$a" + strings.Repeat(".b", 10000), strings.Repeat("$a=", 10000), strings.Repeat("!", 10000), strings.Repeat(`"$(`, 10000),
	} {
		script, err := Parse("first\n" + fault)
		if err == nil || !strings.HasPrefix(err.Error(), "line ") || !strings.HasPrefix(outline(reflect.ValueOf(script.Statements)), "Command(<first>)") {
			t.Errorf("%.20s: %v, %.80s", fault, err, outline(reflect.ValueOf(script.Statements)))
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range trees {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, source string) {
		script, err := Parse(source)
		if err != nil {
			return
		}
		// A comment before a script changes nothing.
		commented, err := Parse("<# #>\n" + source)
		if err != nil || !reflect.DeepEqual(script, commented) {
			t.Errorf("%q parses otherwise after a comment: %v", source, err)
		}
	})
}
