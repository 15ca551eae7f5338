package huoban

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/logic"
)

// writtenEffect is an entry of observedSideEffects or blockedSideEffects.
type writtenEffect struct {
	events.Effect
	printedAt
}

// effects reads the entries of the status. Blocked ones come last: they did not happen, so their order decides nothing.
func (run *runDocument) effects() ([]events.Event, error) {
	effects := make([]events.Event, 0, len(run.status.Observed)+len(run.status.Blocked))
	for i, raw := range slices.Concat(run.status.Observed, run.status.Blocked) {
		pointer, blocked := "/status/observedSideEffects/"+strconv.Itoa(i), i >= len(run.status.Observed)
		if blocked {
			pointer = "/status/blockedSideEffects/" + strconv.Itoa(i-len(run.status.Observed))
		}
		entry, err := run.readEffect(raw, pointer)
		switch {
		case err != nil:
			return nil, err
		case entry.Type == "":
			return nil, run.Fault(pointer, "a side effect needs a type")
		case blocked:
			entry.Outcome = cmp.Or(entry.Outcome, events.Blocked)
		default:
			run.positions = append(run.positions, entry.Position)
		}
		effects = append(effects, events.Event{Time: entry.Time.Time, Data: &entry.Effect})
	}
	return effects, nil
}

func (run *runDocument) readEffect(raw []byte, pointer string) (*writtenEffect, error) {
	entry := new(writtenEffect)
	if name, isName := unquote(raw); isName {
		entry.Type = events.SideEffect(name)
		return entry, nil
	}
	// Only an entry with a strange key or value needs the slow reader, which looks for misspellings.
	if json.Unmarshal(raw, entry, json.RejectUnknownMembers(true)) == nil {
		return entry, nil
	}
	// As in an event, a later field is no fault whatever its shape: the first reading skips them, the second takes them.
	strict := run.Object
	strict.version = logic.V1
	*entry = writtenEffect{}
	err := cmp.Or(strict.readRest(raw, pointer, &entry.Effect), run.readRest(raw, pointer, &entry.printedAt))
	_ = run.readRest(raw, pointer, &entry.Effect)
	return entry, err
}
