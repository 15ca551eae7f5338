package projections

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// fataler is what testing.TB and rapid.T share.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const runName = "agent/run"

var (
	noon  = time.Date(2026, 6, 23, 12, 0, 0, 0, time.UTC)
	agent = events.Sender{Name: "agent", Role: events.Runtime}
)

// short is an event or an object in the shorthand of testdata/scenarios.
type short = map[string]any

func fullObject(object short) json.RawMessage {
	full := maps.Clone(object)
	full["apiVersion"], full["metadata"] = huoban.APIVersion, short{"name": object["name"]}
	delete(full, "name")
	return must(json.Marshal(full))
}

func rulesOf(t fataler, objects ...short) *Rules {
	t.Helper()
	var raw []json.RawMessage
	for _, object := range objects {
		raw = append(raw, fullObject(object))
	}
	rules, err := CompileObjects(raw)
	if err != nil {
		t.Fatalf("compiling rules: %v", err)
	}
	return rules
}

func parseShort(text string) (s short) {
	if err := yaml.Unmarshal([]byte(text), &s); err != nil {
		panic(err)
	}
	return s
}

// testLedger makes the records of one run as the ledger would: by the real admission, without duplicates.
type testLedger struct {
	records []*record.Record
	sent    int
	held    map[string]string // the bytes under each identity
	erased  bool
}

// add returns the record of an event or act, or nil for a duplicate.
func (l *testLedger) add(event short) *record.Record {
	l.sent++
	n := l.sent
	sender, subject := agent, "run"
	full := short{"specversion": "1.0", "id": fmt.Sprint("e", n), "source": "test", "seq": n, "time": noon.Add(time.Duration(n) * time.Second)}
	if role, given := event["as"].(string); given {
		sender, subject, full["seq"] = events.Sender{Name: "the-" + role, Role: events.Role(role)}, runName, nil
	}
	for key, value := range event {
		switch key {
		case "as":
		case "seq", "id", "time", "source":
			full[key] = value
		case "lapse", "erase":
			act := short{"run": runName, strings.Replace(key, "erase", "erasure", 1): value}
			return l.append(&record.Record{Leaf: record.Leaf{Kind: record.KindSystem}, Act: must(record.ParseAct(must(json.Marshal(act))))})
		default:
			data := maps.Clone(value.(short))
			if objects, given := data["objects"].([]any); given {
				var list []json.RawMessage
				for _, object := range objects {
					list = append(list, fullObject(object.(short)))
				}
				data["objects"] = list
			}
			full["type"], full["data"], full["subject"] = "huoban."+key, data, subject
		}
	}
	maps.DeleteFunc(full, func(_ string, value any) bool { return value == nil })
	return l.admit(sender, must(json.Marshal(full)))
}

func (l *testLedger) admit(sender events.Sender, raw []byte) *record.Record {
	admission := record.Admit(sender, raw)
	identity := fmt.Sprint(sender.Name, " ", admission.Event.Source, " ", admission.Event.Seq)
	if admission.Event.Seq == 0 {
		identity += admission.Event.ID
	}
	switch held, taken := l.held[identity]; {
	case admission.Rejection != nil:
	case held == string(raw):
		return nil
	case taken:
		admission.Reject(events.CodeConflicting, "")
	default:
		put(&l.held, identity, string(raw))
	}
	rec := &record.Record{Leaf: record.Leaf{Kind: record.KindEvent}, Body: record.Body{Sender: sender, Bytes: raw}, Event: admission.Event}
	if admission.Rejection != nil {
		rec.Kind, rec.Code = record.KindRejected, admission.Rejection.Code
	}
	return l.append(rec)
}

func (l *testLedger) append(rec *record.Record) *record.Record {
	index := uint64(len(l.records))
	rec.Run, rec.RunKey, rec.Index, rec.Position = runName, record.RunKey(runName), index, 10+2*index
	rec.Received = noon.Add(time.Hour + time.Duration(index)*time.Millisecond).UnixNano()
	if isErasure := rec.Act != nil && rec.Act.Erasure != nil; isErasure {
		l.erased = true
	} else if l.erased {
		rec = &record.Record{Leaf: rec.Leaf, Erased: true}
	}
	l.records = append(l.records, rec)
	return rec
}

// testRun is a run that is fed in shorthand.
type testRun struct {
	*Run
	testLedger
}

// startRun judges by the newest logic, unless the rules have another.
func startRun(rules *Rules, lines ...string) *testRun {
	run := &testRun{Run: NewRun("test", cmp.Or(rules, must(CompileObjects(nil))))}
	run.send(lines...)
	return run
}

// send returns the last step.
func (r *testRun) send(lines ...string) (step Step) {
	for _, line := range lines {
		step = r.Apply(r.add(parseShort(line)))
	}
	return step
}

// found lists findings as a scenario's expectations do.
func found(run *Run) []string {
	counts := map[string]uint64{}
	for _, f := range run.Findings() {
		parts := slices.DeleteFunc([]string{string(f.Type), f.Reason, string(f.SideEffect)}, func(s string) bool { return s == "" })
		if f.State != StateWithdrawn {
			counts[string(f.Severity)+" "+strings.Join(parts, "/")] += f.Count - f.Withdrawn
		}
	}
	lines := []string{}
	for line, count := range counts {
		if count > 1 {
			line += fmt.Sprint(" x", count)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

func wantFindings(t fataler, run *Run, want ...string) {
	t.Helper()
	if got := found(run); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("findings:\n  %s\nwant:\n  %s", strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

func reload(run *Run) *Run { return must(LoadRun(must(run.MarshalBinary()), run.rules)) }

func asJSON(value any) string { return string(must(json.Marshal(value))) }
