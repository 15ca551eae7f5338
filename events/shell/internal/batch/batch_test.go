package batch

import (
	"fmt"
	"strings"
	"testing"
)

func outline(list []Command) string {
	var parts []string
	for _, c := range list {
		text := c.Joint + strings.Join(c.Words, "·")
		if c.Loop != nil {
			text += fmt.Sprint("for", *c.Loop)
		}
		if c.Group != nil {
			text += "(" + outline(c.Group) + ")"
		}
		if c.Branches != nil {
			text += "?[" + outline(c.Branches) + "]"
		}
		for _, r := range c.Redirections {
			text += r.Operator + r.File
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, ";")
}

var lines = [][2]string{
	{`@rd /s /q "a & b" && echo a^&b || c | d & e`, `rd·/s·/q·"a & b";&&echo·a&b;||c;|d;e`},
	{`echo a>b 2>&1 <c 1>>"d e" 2>nul`, `echo·a>b<c>>"d e"2>nul`},
	{"(a\r\n b) > c\nrem x & y\n:: z\nd ^\n e", `(a;b)>c;;;d·e`},
	{`echo (a) "b`, `echo·(a)·"b`},
	{`IF NOT EXIST "a b" (c) else d e`, `?[(c);d·e]`},
	{`if /i "%a%"=="b" c & if %n% geq 2 d`, `?[c];?[d]`},
	{`for /d /r . %%d in (bin "o j") do @if exist "%%d" rd "%%d"`, `for{[/d /r .] d [bin "o j"]}?[?[rd·"%%d"]]`},
}

func TestLines(t *testing.T) {
	for _, c := range lines {
		if list, err := Parse(c[0]); err != nil || outline(list) != c[1] {
			t.Errorf("%s: %v\n got %s\nwant %s", c[0], err, outline(list), c[1])
		}
	}
}

func TestAFaultKeepsTheCommandsBeforeIt(t *testing.T) {
	for _, fault := range []string{`(a`, `(a) b`, `a >`, `a |`, `if`, `for %a in b`, `for %a in (b|c) do d`, strings.Repeat("(", 10000), strings.Repeat("if a==b ", 10000)} {
		if list, err := Parse("first\n" + fault); err == nil || !strings.HasPrefix(outline(list), "first") {
			t.Errorf("%.20s: %v, %.80s", fault, err, outline(list))
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range lines {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, source string) {
		list, err := Parse(source)
		if after, again := Parse("rem\n" + source); (err == nil) != (again == nil) || outline(after[1:]) != outline(list) {
			t.Errorf("%q parses otherwise after a comment", source)
		}
	})
}
