package report

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestColumnsLineUpWithWideCharacters(t *testing.T) {
	var text strings.Builder
	p := NewPrinter(&text)
	p.Table(0, [][]string{{"部署", "a"}, {"abcd", "b"}, {"e\u0301🙂", "c"}})
	if want := "部署  a\nabcd  b\ne\u0301🙂   c\n"; p.Flush() != nil || text.String() != want {
		t.Errorf("got\n%swant\n%s", &text, want)
	}
}

func TestClippedTextFitsAndKeepsItsEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "<" + rapid.StringOf(rapid.SampledFrom([]rune("a /部🙂"))).Draw(t, "text") + ">"
		limit := rapid.IntRange(5, 30).Draw(t, "limit")
		got := Clip(text, limit)
		if width(got) > limit || width(got) < min(limit-2, width(text)) || got[0] != '<' || got[len(got)-1] != '>' {
			t.Fatalf("%q in %d columns is %q", text, limit, got)
		}
	})
}
