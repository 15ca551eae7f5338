package mask

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var token = "ghp_" + strings.Repeat("aB3dE6gH9j", 3) + "K1mN4p"

func TestWhatIsMaskedAndWhatStays(t *testing.T) {
	for _, c := range []struct{ given, want string }{
		{`{"target":"echo TOKEN","count":3}`, `{"target":"echo [REDACTED]","count":3}`},
		{`{"a":[["TOKEN"],{"b":"\u0067hp_` + token[4:] + `"}]}`, `{"a":[["[REDACTED]"],{"b":"[REDACTED]"}]}`},
		{`{"labels":{"db_password":"hunter2x","run":"TOKEN","TOKEN":"a","x TOKEN":"b"}}`, `{"labels":{"db_password":"[REDACTED]","run":"[REDACTED]","[REDACTED]1":"a","x [REDACTED]2":"b"}}`},
		{`{"message":"Saw executeCommand \"mysql -p'hunter2x' shop\", which is denied."}`, `{"message":"Saw executeCommand \"mysql -p'[REDACTED]' shop\", which is denied."}`},
		{`{"message":"Saw executeCommand \"echo ` + token[:14] + `…\"."}`, `{"message":"Saw executeCommand \"echo [REDACTED]…\"."}`},
		{`{"targets":["git clone https://bob:hunter…"]}`, `{"targets":["git clone https://bob:[REDACTED]…"]}`},
		{`{"labels":{"payload":"TOKEN"}}`, `{"labels":{"payload":"[REDACTED]"}}`},
		{`{"objects":[{"payload":"eyJfdHlwZSI6Imh0dHBzOi8vaW4tdG90by5pby9TdGF0ZW1lbnQvdjEifQ=="}]}`, ""},
		{`{"checkpoints":[{"name":"TOKEN"}]}`, `{"checkpoints":[{"name":"[REDACTED]"}]}`},
		{`{"run":"a/TOKEN","metadata":{"name":"a/TOKEN"}}`, ""},
		{`{"message":"Saw accessSecret \"/home/dev/a/long/pa…\", which needs approval by the default for sensitive side effects."}`, ""},
	} {
		given := strings.ReplaceAll(c.given, "TOKEN", token)
		if got, err := JSON([]byte(given)); err != nil || string(got) != cmp.Or(c.want, given) {
			t.Errorf("%s gives\n%s, %v", c.given, got, err)
		}
	}
}

// The value is long enough for the encoder to write it in several parts.
func TestAnyValueStaysValidAndLosesItsTokens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var items []map[string][]string
		for _, text := range rapid.SliceOfN(rapid.StringOf(rapid.SampledFrom([]rune("\"\\{}[],: é\n"))), 1, 8).Draw(t, "texts") {
			items = append(items, map[string][]string{text: {strings.Repeat("a ", 500) + text, text + " " + token + " " + text}})
		}
		got, err := Copy(items)
		if err != nil || len(got) != len(items) || strings.Contains(fmt.Sprint(got), token[4:]) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
