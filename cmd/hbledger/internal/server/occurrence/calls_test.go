package occurrence

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// rowsOf folds effects in a run that declares only commands, and returns each row as text.
func rowsOf(logic uint64, effects ...events.Effect) (rows []string) {
	rules, err := projections.CompileStored(record.Rules{Logic: logic})
	if err != nil {
		panic(err)
	}
	run, calls := projections.NewRun("", rules), NewCalls(apiv1.RunContext{}, projections.Medium)
	data := []events.Data{&events.RunStarted{Declared: events.Declare(events.ExecuteCommand)}}
	for i := range effects {
		data = append(data, &effects[i])
	}
	for i, d := range data {
		r := &record.Record{Leaf: record.Leaf{Kind: record.KindEvent, Position: uint64(i + 1)}, Run: "bot/r", Event: events.Event{Type: d.EventType(), Data: d}}
		r.Sender = events.Sender{Name: "bot", Role: events.Runtime}
		step := run.Apply(r)
		calls.Add(&step)
	}
	for _, row := range calls.Rows() {
		rows = append(rows, fmt.Sprintf("%s %v $ %s, %d+%d", row.Summary, row.Also, row.Command, row.Repeats, row.Similar))
	}
	return rows
}

func command(call, text string) events.Effect {
	return events.Effect{Type: events.ExecuteCommand, Target: text, Call: call}
}

func inferred(call string, of events.SideEffect, target string) events.Effect {
	return events.Effect{Type: of, Target: target, Call: call, Basis: events.Inferred}
}

func TestOneCallIsOneRow(t *testing.T) {
	got := rowsOf(2,
		command("a", "rm $X"), command("b", "cp .env x"), // two calls at once
		inferred("b", events.WriteFile, "x"), inferred("a", events.DeleteFile, ""), inferred("b", events.AccessSecret, ".env"),
		command("a", "touch y"), inferred("a", events.WriteFile, "y"), // an id that is used again
		command("c", "touch y"), inferred("c", events.WriteFile, "y"),
		command("d", "ls"),
	)
	want := []string{"Read .env [Wrote x] $ cp .env x, 0+0", "Deleted a file whose path is not known [] $ rm $X, 0+0", "Wrote y [] $ touch y, 1+0"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestManyCallsOfAKindAreCounted(t *testing.T) {
	var effects []events.Effect
	for i := range 3 * openCalls {
		effects = append(effects, inferred(fmt.Sprint(i), events.WriteFile, fmt.Sprint("f", i)))
	}
	got := rowsOf(2, effects...)
	if len(got) != rowsPerKind || got[0] != "Wrote f0 [] $ , 0+0" || !strings.HasSuffix(got[rowsPerKind-1], fmt.Sprint("+", len(effects)-rowsPerKind)) {
		t.Errorf("got %q", got)
	}
}

func TestACallThatTurnsOutBlockedLosesItsRowFromLogic2On(t *testing.T) {
	unknown, blocked := inferred("a", events.WriteFile, "x"), inferred("a", events.WriteFile, "x")
	unknown.Outcome, blocked.Outcome = events.OutcomeUnknown, events.Blocked
	if first, second := rowsOf(1, unknown, blocked), rowsOf(2, unknown, blocked); len(first) != 1 || len(second) != 0 {
		t.Errorf("got %q and %q", first, second)
	}
}
