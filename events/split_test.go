package events_test

import (
	"bufio"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/huoban-ledger/hbledger/events"
)

func split(message string) (parts []string) {
	for part := range events.Split([]byte(message)) {
		parts = append(parts, string(part))
	}
	return parts
}

var splitCases = map[string][]string{
	``:                                     nil,
	` [ ] `:                                nil,
	`{"a":"}]\"{"}`:                        {`{"a":"}]\"{"}`},
	"\ufeff[{}, {\"a\":[{}]}]\r\n[{}]{}":   {`{}`, `{"a":[{}]}`, `{}`, `{}`},
	"{\n\"a\":\n{\n}\n}\n\n{}":             {"{\n\"a\":\n{\n}\n}", `{}`},
	`[1,"x",[{}],null]`:                    {`1`, `"x"`, `[{}]`, `null`},
	`[{"a":tru},{}]`:                       {`{"a":tru}`, `{}`},
	"{\"a\":\"cut\n{}\n":                   {`{"a":"cut`, `{}`},
	"{\"a\":1\n{}\n":                       {`{"a":1`, `{}`},
	"{\"a\":\n{\"b\":1}\n{\"c\":1}\n":      {`{"a":`, `{"b":1}`, `{"c":1}`},
	"some text\n{}":                        {`some text`, `{}`},
	"[{},{\"a\":":                          {`{}`, `{"a":`},
	"{\"a\":[\n{\"a\":[\n{\"a\":[\n{}\n{}": {`{"a":[`, `{"a":[`, `{"a":[`, `{}`, `{}`},
}

func TestSplit(t *testing.T) {
	for message, want := range splitCases {
		if got := split(message); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", message, got, want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for message := range splitCases {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		whole := split(message)
		content := strings.NewReplacer("\ufeff", "", " ", "", "\t", "", "\r", "", "\n", "", ",", "", "[", "", "]", "")
		kept := ""
		for _, part := range whole {
			kept += content.Replace(part)
		}
		if want := content.Replace(message); kept != want {
			t.Fatalf("kept %q of %q", kept, want)
		}

		var streamed []string
		var splitter events.Splitter
		scanner := bufio.NewScanner(iotest.OneByteReader(strings.NewReader(message)))
		scanner.Buffer(nil, len(message)+64)
		scanner.Split(splitter.Next)
		for scanner.Scan() {
			streamed = append(streamed, scanner.Text())
		}
		if !slices.Equal(streamed, whole) {
			t.Fatalf("byte by byte %q, at once %q", streamed, whole)
		}
	})
}
