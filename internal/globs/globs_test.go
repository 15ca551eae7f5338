package globs

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func draw(r *rand.Rand, most int, parts ...string) (text string) {
	for range 1 + r.IntN(most) {
		text += parts[r.IntN(len(parts))]
	}
	return text
}

func drawGlob(r *rand.Rand) string {
	return draw(r, 7, "a", "b", "é", "/", "/", "*", "*", "**", "/**", "**/", "?", "[ab]", "[!a/]", "[a-é]", `\*`, `\/`, ",",
		"{a,b/a}", "{,/}", "{**,a}", "{a/**,*b}", "{a,{b,?}/}", "{**/a,}")
}

func drawName(r *rand.Rand) string {
	return strings.TrimPrefix(draw(r, 6, "a", "b", "a", "é", "*", ",", "/a", "/b"), draw(r, 1, "", "/"))
}

// orderDependent matches the globs with a star just before a brace, or that can end in "**/".
var orderDependent = regexp.MustCompile(`\*(,[^{}]*)?\}*\{|\*.*/(,[^{}]*)?\}*(\{,/\}|\{\*\*/a,\})*$|\*.*\{,/\}(\{\*\*/a,\})*$`)

func TestAnAutomatonAgreesWithDoublestar(t *testing.T) {
	r, matched := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		glob := drawGlob(r)
		if orderDependent.MatchString(glob) {
			continue
		}
		// A long start puts the states across the boundary of two words.
		start := strings.Repeat("x/", r.IntN(2)*(28+r.IntN(4)))
		a := Compile(start + glob)
		for range 20 {
			name := start + drawName(r)
			got := a.Match(name)
			if got != doublestar.MatchUnvalidated(start+glob, name) {
				t.Fatalf("%q on %q: got %v", start+glob, name, got)
			} else if got {
				matched++
			}
		}
	}
	if matched < 2000 {
		t.Errorf("only %d names matched", matched)
	}
}

func FuzzAutomaton(f *testing.F) {
	f.Add("**/{a,b*}/[c-e]?", "x/bb/dé")
	f.Add(`[]a]\{*/**`, "]{/y")
	f.Fuzz(func(t *testing.T, glob, name string) {
		if !doublestar.ValidatePattern(glob) || strings.Count(glob, "{") > 6 || len(glob) > 200 {
			return
		}
		a := Compile(glob)
		a.Compare(a)
		// Whatever its order of search, what doublestar matches without braces matches.
		if got := a.Match(name); !got && !strings.Contains(glob, "{") && !strings.HasSuffix(name, "/") && doublestar.MatchUnvalidated(glob, name) {
			t.Fatalf("%q on %q: got %v", glob, name, got)
		}
	})
}

func TestCompare(t *testing.T) {
	for _, c := range [][3]string{
		{"**", "a/**/*.go", "all"}, {"src/**", "src/**", "all"}, {"src/**/*", "src/*", "all"}, {"**/*.go", "src/{a,b/c}*.go", "all"},
		{"app/*/page.tsx", "app/[!a]/page.tsx", "all"}, {"[a-f]", "[b-d]", "all"}, {"{a,b}?", "[ab]c", "all"}, {"//s/h/**", "//s/h/*", "all"},
		{"**/.ssh/id_*", "home/.ssh/*", "some"}, {"**/.ssh/id_*", "src/**", "some"}, {"**/.env", ".e[nm]v", "some"}, {"*.go", "a*", "some"},
		{"src/*", "src/**", "some"}, {"a/?", "a/*", "some"}, {"[a-c]", "[c-e]", "some"}, {"[!a]", "?", "some"},
		{"**/.ssh/id_*", "src/*.go", "none"}, {"**/.ssh/id_*", "src/*", "none"}, {"*.go", "*.md", "none"}, {"[a-c]", "[d-f]", "none"}, {"a/*/b", "a/*", "none"},
		{"*a" + strings.Repeat("?", 20), "*a" + strings.Repeat("?", 20), "some"}, // too long to tell
	} {
		if some, all := Compile(c[0]).Compare(Compile(c[1])); some != (c[2] != "none") || all != (c[2] == "all") {
			t.Errorf("%q on %q: some %v, all %v; want %s", c[0], c[1], some, all, c[2])
		}
	}
}

func TestCompareAgreesWithMatch(t *testing.T) {
	r, contained := rand.New(rand.NewPCG(3, 4)), 0
	for range 5000 {
		outerGlob, innerGlob := drawGlob(r), drawGlob(r)
		outer, inner := Compile(outerGlob), Compile(innerGlob)
		some, all := outer.Compare(inner)
		if all {
			contained++
		}
		for range 20 {
			if name := drawName(r); inner.Match(name) && (outer.Match(name) && !some || !outer.Match(name) && all) {
				t.Fatalf("%q on %q: some %v, all %v, but see %q", outerGlob, innerGlob, some, all, name)
			}
		}
	}
	if contained < 50 {
		t.Errorf("only %d globs were contained", contained)
	}
}

func BenchmarkHostileGlob(b *testing.B) {
	glob, name := "*"+strings.Repeat("{a,?}", 10)+strings.Repeat("a?", 10000)+"[b]*", strings.Repeat("a", 200000)
	for b.Loop() {
		Compile(glob).Match(name)
	}
}
