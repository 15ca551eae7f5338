package huoban

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/events"
)

// printedCheckpoint is a checkpoint in the status of a Run that hbledger printed.
type printedCheckpoint struct {
	events.CheckpointRequested
	printedAt
	Decision *struct {
		Action  events.Action `json:"action"`
		By      events.Who    `json:"by"`
		Comment string        `json:"comment"`
		printedAt
	} `json:"decision"`
}

type printedAt struct {
	Position uint64      `json:"position"`
	Time     events.Time `json:"time"`
}

// placePrinted puts the requests and decisions of a printed Run back where their positions say. before holds what
// precedes each effect. A file has one sender, so every decision becomes the runtime's.
func (run *runDocument) placePrinted(before [][]events.Event) {
	var checkpoints []printedCheckpoint
	if json.Unmarshal(run.status.Checkpoints, &checkpoints) != nil || slices.Contains(run.positions, 0) {
		return
	}
	type placed struct {
		printedAt
		data events.Data
	}
	var all []placed
	for _, c := range checkpoints {
		if c.Position == 0 || c.Name == "" || c.Reason == "" {
			continue
		}
		if all = append(all, placed{c.printedAt, &c.CheckpointRequested}); c.Decision != nil && c.Decision.Action != "" {
			all = append(all, placed{c.Decision.printedAt, &events.CheckpointDecided{Name: c.Name, Action: c.Decision.Action, By: c.Decision.By, Comment: c.Decision.Comment}})
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int { return cmp.Compare(a.Position, b.Position) })
	for _, p := range all {
		index, _ := slices.BinarySearch(run.positions, p.Position)
		before[index] = append(before[index], events.Event{Time: p.Time.Time, Data: p.data})
	}
}
