package transcript

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// MadeUpPrefix starts the ID that a hook makes up for a call that the agent gave none.
const MadeUpPrefix = "hook-"

// HasMadeUpID reports whether the call is known by a hook's ID, and not by the agent's.
func (c *Call) HasMadeUpID() bool { return strings.HasPrefix(c.ID, MadeUpPrefix) }

// MadeUpID is an ID that a hook made up for a call with this key, and when.
type MadeUpID struct {
	ID, Key string
	Time    time.Time
}

// hookKey is the key that a hook has for the call.
func (c *Call) hookKey() string { return cmp.Or(c.PlainKey, c.identity().key) }

// TakeMadeUpIDs gives a transcript's calls the IDs under which hooks have seen them. Both lists are in order of time.
//
// One command may be refused, run and run again, and some calls fire no hook, so equal keys are not enough. A hook fires
// between the times at which the transcript says that its call began and ended.
func TakeMadeUpIDs(calls []*Call, madeUp []MadeUpID) {
	byKey := map[string][]*Call{}
	for _, call := range calls {
		byKey[call.hookKey()] = append(byKey[call.hookKey()], call)
	}
	taken := map[string]bool{}
	// The second pass is for a transcript that has no ends, or whose clock is behind the hook's.
	for _, checksEnds := range []bool{true, false} {
		for _, hooked := range slices.Backward(madeUp) {
			candidates := byKey[hooked.Key]
			for i := len(candidates) - 1; i >= 0 && !taken[hooked.ID]; i-- {
				call := candidates[i]
				if call.Time.After(hooked.Time) || checksEnds && call.Outcome != "" && call.Ended.Before(hooked.Time) {
					continue
				}
				call.Script, call.ID, call.Key, call.Reused = call.ID, hooked.ID, hooked.Key, false
				taken[hooked.ID], byKey[hooked.Key] = true, slices.Delete(candidates, i, i+1)
			}
		}
	}
}

// neverEnded reports whether nothing came of a call after the hook that made up its ID, as when the agent is killed. An
// ingest may then have recorded it under the agent's ID.
func (c *Call) neverEnded() bool {
	return c.HasMadeUpID() && c.Outcome == events.OutcomeUnknown && !c.Ran && c.Script == ""
}

// NeedsAllIDs reports whether only its key can find the call among those of its run.
func (c *Call) NeedsAllIDs() bool { return c.Unlisted && !c.HasMadeUpID() || c.neverEnded() }

// pairMadeUp pairs the calls of a transcript with those that the run has under made-up IDs. Equal outcomes go first, so
// that a refused call does not take the place of its retry.
func (c *contents) pairMadeUp(calls []*Call) {
	for _, sameOutcome := range []bool{true, false} {
		for _, call := range calls {
			if _, done := c.paired[call]; done || call.HasMadeUpID() || call.Outcome == "" || c.hasCall(call.identity()) {
				continue
			}
			key := call.hookKey()
			found := slices.IndexFunc(c.unpaired[key], func(id string) bool {
				return strings.HasPrefix(id, MadeUpPrefix) && (!sameOutcome || c.ids[identity{key, id}.lastID(stateOf(call.Outcome))])
			})
			if found >= 0 {
				c.paired[call] = c.take(key, found)
			}
		}
	}
}

// pairWithIngested returns the identity under which an ingest has recorded a call that has a made-up ID, or else its own.
func (c *contents) pairWithIngested(call *Call) identity {
	own := call.identity()
	found := slices.IndexFunc(c.unpaired[own.key], func(id string) bool {
		return id == call.Script || call.neverEnded() && !strings.HasPrefix(id, MadeUpPrefix) && !c.ids[identity{own.key, id}.lastID(stateEnded)]
	})
	if found < 0 {
		return own
	}
	return c.take(own.key, found)
}
