package events_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

const goodEvent = `{"specversion":"1.0","id":"e7","source":"my-runtime","type":"huoban.effect.observed","subject":"docs-42","seq":7,` +
	`"time":"2026-06-23T12:00:00Z","data":{"type":"writeFile","target":"docs/model.mdx","stage":"update-docs"}}`

func TestParseReadsEverySpellingAlike(t *testing.T) {
	want := events.Event{
		ID: "e7", Source: "my-runtime", Type: events.TypeEffectObserved, Subject: "docs-42", Seq: 7, Time: time.Date(2026, 6, 23, 12, 0, 0, 0, time.UTC),
		Data: &events.Effect{Type: events.WriteFile, Target: "docs/model.mdx", Stage: "update-docs"},
	}
	data := goodEvent[strings.Index(goodEvent, `"data"`) : len(goodEvent)-1]
	for _, raw := range []string{
		goodEvent,
		strings.Replace(goodEvent, `"seq":7`, `"seq":"7"`, 1),
		strings.Replace(goodEvent, `"seq":7`, `"seq":7.0,"Seq":8,"extra":[1e999]`, 1),
		strings.Replace(goodEvent, "T12:00:00Z", " 14:00 +0200", 1),
		strings.Replace(goodEvent, "T12:00:00Z", "t12:00:00z", 1),
		"{" + data + "," + strings.Replace(goodEvent[1:], ","+data, "", 1),
		strings.Replace(goodEvent, data, `"data_base64":"eyJ0eXBlIjoid3JpdGVGaWxlIiwidGFyZ2V0IjoiZG9jcy9tb2RlbC5tZHgiLCJzdGFnZSI6InVwZGF0ZS1kb2NzIn0="`, 1),
	} {
		got, err := events.Parse([]byte(raw))
		if got.Time = got.Time.UTC(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", raw, got, err)
		}
	}
	if encoded, err := want.MarshalJSON(); err != nil || string(encoded) != goodEvent {
		t.Errorf("encoded as %s, %v", encoded, err)
	}
}

func TestParseRejects(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, c := range []struct {
		old, new string
		code     events.Code
		message  string
		keepsRun bool
	}{
		{`"id":"e7"`, `"id":"e7","x":` + nested(63), "", "", true},
		{`"id":"e7"`, `"id":"e7","x":"` + nested(99) + `"`, "", "", true},
		{`"id":"e7"`, `"id":"e7","x":` + nested(64), events.CodeTooDeep, "64 levels", true},
		{`model`, strings.Repeat("m", events.MaxEventBytes), events.CodeTooLarge, "256 KiB", true},
		{`"stage"`, `"target"`, events.CodeDuplicateKey, "data.target", true},
		{`"id":"e7"`, `"id":"e7","x":{"a":1,"\u0061":2}`, events.CodeDuplicateKey, "x.a", true},
		{`"id":"e7"`, `"id":"e7","subject":"other"`, events.CodeDuplicateKey, "subject", false},
		{`model`, "\xff", events.CodeInvalidUTF8, "data.target", true},
		{`model`, `\ud800`, events.CodeInvalidUTF8, "data.target", true},
		{`docs-42`, "\xff", events.CodeInvalidUTF8, "subject", false},
		{`"update-docs"}}`, `"upd`, events.CodeMalformed, "not valid JSON", true},
		{`"id":"e7",`, ``, events.CodeMissingField, "id", true},
		{`"type":"writeFile",`, ``, events.CodeMissingField, "data.type", true},
		{`"1.0"`, `"0.3"`, events.CodeInvalidField, "specversion", true},
		{`"seq":7`, `"seq":0`, events.CodeInvalidField, "seq", true},
		{`"seq":7`, `"seq":1.5`, events.CodeInvalidField, "whole number", true},
		{`00Z`, `00`, events.CodeInvalidField, "no time zone", true},
		{`2026-06-23T12:00:00Z`, `06/07/2026`, events.CodeInvalidField, "RFC 3339", true},
		{`"docs/model.mdx"`, `5`, events.CodeInvalidField, "data.target", true},
		{goodEvent, `null`, events.CodeInvalidField, "JSON object", false},
	} {
		event, err := events.Parse([]byte(strings.Replace(goodEvent, c.old, c.new, 1)))
		rejection := new(events.Error)
		errors.As(err, &rejection)
		if rejection.Code != c.code || !strings.Contains(rejection.Message, c.message) || (event.Subject == "docs-42") != c.keepsRun {
			t.Errorf("%.40s: got %+v in run %q, want %s with %q", c.new, rejection, event.Subject, c.code, c.message)
		}
	}
}

func TestNoShapeOfActorCostsTheStart(t *testing.T) {
	for given, want := range map[string]events.Who{`"dev"`: "dev", `{"name":"dev"}`: "dev", `{"type":"user","id":7}`: `{"type":"user","id":7}`, `7`: "7", `null`: ""} {
		event, err := events.Parse([]byte(`{"specversion":"1.0","id":"1","source":"s","subject":"r","type":"huoban.run.started","data":{"actor":` + given + `}}`))
		if err != nil || event.Data.(*events.RunStarted).Actor != want {
			t.Errorf("%s gives %+v, %v", given, event.Data, err)
		}
	}
}

func TestAnEmptyDeclarationIsNotAnAbsentOne(t *testing.T) {
	for _, declared := range []events.Declarations{nil, {}, events.Declare(events.ReadFile), {{Type: events.WriteFile, Targets: []string{}}}} {
		raw, err := events.Event{ID: "1", Source: "s", Subject: "r", Data: &events.RunStarted{Declared: declared}}.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		if event, err := events.Parse(raw); err != nil || !reflect.DeepEqual(event.Data.(*events.RunStarted).Declared, declared) {
			t.Errorf("%#v came back from %s as %#v, %v", declared, raw, event.Data, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(goodEvent))
	f.Add([]byte(`{"subject":"r","seq":"1","data":{"declared":[{"type":1}],"sandbox":[]},"type":"huoban.run.started","specversion":"1.0","id":"1","source":"s"}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		event, err := events.Parse(raw)
		if rejection := new(events.Error); err != nil {
			if !errors.As(err, &rejection) || rejection.Code == "" {
				t.Fatalf("an error without a code: %v", err)
			}
			return
		}
		if !json.Valid(raw) {
			t.Fatal("admitted what is not JSON")
		}
		if _, err := event.MarshalJSON(); err != nil {
			t.Fatalf("admitted what cannot be written: %v", err)
		}
	})
}

func TestALaterFieldOfTheWrongShapeIsAbsent(t *testing.T) {
	for _, shape := range []string{`5`, `null`, `["main"]`, `{"name":"main"}`, `true`} {
		data := `"data":{"type":"publishRemote","program":"git","machine":` + shape + `,"branch":` + shape + `}`
		const head = `"specversion":"1.0","id":"e","source":"s","subject":"r","type":"huoban.effect.observed"`
		for _, raw := range []string{"{" + head + "," + data + "}", "{" + data + "," + head + "}"} {
			event, err := events.Parse([]byte(raw))
			if effect, _ := event.Data.(*events.Effect); err != nil || effect.Program != "git" || effect.Machine+effect.Branch != "" {
				t.Errorf("%s is read as %+v, %v", raw, event.Data, err)
			}
		}
	}
}
