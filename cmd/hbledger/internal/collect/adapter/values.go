package adapter

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/events"
)

// Time reads a timestamp, as text or as milliseconds since 1970, and gives otherwise for one that is absent or unreadable.
func Time(value gjson.Result, otherwise time.Time) time.Time {
	const year2001, year5138 = 1e12, 1e14
	if value.Num > year2001 && value.Num < year5138 {
		return time.UnixMilli(value.Int()).UTC()
	}
	if value.Str != "" {
		if at, err := events.ParseTime(value.Str); err == nil {
			return at
		}
	}
	return otherwise
}

// Text returns the text of a result, which is a string or a list of blocks. Of a list it gives the first text.
func Text(result gjson.Result) string {
	if result.IsArray() {
		return result.Get("0.text").Str
	}
	return result.Str
}

// Output returns what a command printed, given its result as text, as blocks of text, or as an object of streams.
func Output(result gjson.Result) string {
	switch {
	case result.IsArray():
		return joinLines(result.Get("#.text").Array())
	case result.IsObject():
		return joinLines([]gjson.Result{result.Get("stdout"), result.Get("stderr"), result.Get("output")})
	}
	return result.Str
}

func joinLines(parts []gjson.Result) string {
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Str)
		text.WriteByte('\n')
	}
	return text.String()
}

// HasAnyPrefix reports whether text begins with one of the prefixes.
func HasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// ListAfter returns the items of the list that follows a heading in a text: the lines that begin with bullet, without that.
func ListAfter(text, heading, bullet string) (items []string) {
	_, list, _ := strings.Cut(text, heading)
	for line := range strings.Lines(list) {
		item, listed := strings.CutPrefix(line, bullet)
		if !listed {
			break
		}
		items = append(items, strings.TrimSpace(item))
	}
	return items
}

// Field returns the first of the named fields of a tool's input that holds text.
func Field(input gjson.Result, names ...string) string {
	for _, name := range names {
		if value := input.Get(name).Str; value != "" && input.IsObject() {
			return value
		}
	}
	return ""
}

// Fields returns the texts in the first field of a tool's input that has any, as a string or as a list. The fields'
// names are separated by spaces.
func Fields(input gjson.Result, names string) (texts []string) {
	for name := range strings.FieldsSeq(names) {
		for _, value := range input.Get(name).Array() {
			if value.Str != "" && input.IsObject() {
				texts = append(texts, value.Str)
			}
		}
		if texts != nil {
			break
		}
	}
	return texts
}
