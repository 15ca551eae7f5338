package transcript

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// An event's ID says what the event is of, so that a list of IDs tells what a run has. No event has a seq, because
// hooks and transcripts see the calls in different orders.
//
//	started
//	finished/41                 after 41 events
//	call/2/3/toolu_01           the second of that call's three effects
//	unlisted/9f2c…/2/3/hook-7   the same for an unlisted call, with a digest of the effect as it is recorded
//	asked/toolu_01              a hook had the runtime ask its user about that call
//	answered/toolu_01           and the call then ran
const (
	askedPrefix    = "asked/"
	answeredPrefix = "answered/"
	startedID      = "started"
	finishedPrefix = "finished/"
	callPrefix     = "call/"
	unlistedPrefix = "unlisted/"
)

// Events returns the events that the session's run lacks, given the IDs of those that it has from this runtime, in
// ledger order. It completes a call that was recorded in part, and finishes the run unless the session is open.
// For given, see [Session.Started].
func (s *Session) Events(given *events.RunStarted, recorded []string) iter.Seq[events.Event] {
	return func(yield func(events.Event) bool) {
		has, count := readHoldings(recorded), len(recorded)
		send := func(id string, at time.Time, data events.Data) bool {
			count++
			if has.ids[id] = true; at.IsZero() {
				at = s.Start
			}
			return yield(events.Event{ID: id, Source: s.Runtime, Subject: s.ID, Time: at, Data: data})
		}
		if !has.ids[startedID] && !send(startedID, s.Start, s.Started(given)) {
			return
		}
		skills := objectNames(given)
		for _, call := range s.Calls {
			if id, data := has.approval(call); data != nil && !send(id, call.Time, data) {
				return
			}
			if call.Outcome == "" || has.whole(call) {
				continue
			}
			for i := range call.Effects {
				if id := call.eventID(i); !has.ids[id] && !send(id, call.Time, call.effect(i, skills)) {
					return
				}
			}
			has.calls[call.ID] = true
		}
		finished := count == len(recorded) && strings.HasPrefix(recorded[count-1], finishedPrefix)
		if !s.Open && !finished {
			send(finishedPrefix+strconv.Itoa(count), s.End, &events.RunFinished{})
		}
	}
}

func (c *Call) eventID(i int) string {
	prefix := callPrefix
	if c.Unlisted {
		prefix = unlistedPrefix + digest(c.Effects[i]) + "/"
	}
	return fmt.Sprintf("%s%d/%d/%s", prefix, i+1, len(c.Effects), c.ID)
}

func (c *Call) effect(i int, skills map[string]bool) *events.Effect {
	effect := c.Effects[i]
	effect.Call, effect.Tool, effect.Agent, effect.Origin = c.ID, c.Tool, c.Agent, c.Origin
	effect.Outcome = cmp.Or(effect.Outcome, c.Outcome)
	// To name a skill that the run does not know would take the run's own declaration away from the effect.
	if skills[c.Skill] {
		effect.Uses = events.Ref(c.Skill)
	}
	return &effect
}

// digest covers only what the event shows anyway, so it gives nothing to test a guess against.
func digest(effect events.Effect) string {
	sum := sha256.Sum256([]byte(string(effect.Type) + " " + effect.Target))
	return hex.EncodeToString(sum[:8])
}

func objectNames(started *events.RunStarted) map[string]bool {
	if started == nil {
		return nil
	}
	names := map[string]bool{}
	for _, raw := range started.Objects {
		var object struct {
			Kind     string
			Metadata struct{ Name string }
		}
		if json.Unmarshal(raw, &object) == nil && (object.Kind == "Skill" || object.Kind == "Adapter") {
			names[object.Metadata.Name] = true
		}
	}
	return names
}

// holdings is what a run has.
type holdings struct {
	ids      map[string]bool
	calls    map[string]bool // those whose last effect is there. Effects are sent in order, so the others are too
	unlisted map[string]int  // effects of unlisted calls, by digest, that no call has been matched with yet
}

func readHoldings(recorded []string) holdings {
	has := holdings{make(map[string]bool, len(recorded)), map[string]bool{}, map[string]int{}}
	for _, id := range recorded {
		has.ids[id] = true
		if rest, found := strings.CutPrefix(id, unlistedPrefix); found {
			sum, _, _ := strings.Cut(rest, "/")
			has.unlisted[sum]++
		} else if rest, found := strings.CutPrefix(id, callPrefix); found {
			if fields := strings.SplitN(rest, "/", 3); len(fields) == 3 && fields[0] == fields[1] {
				has.calls[fields[2]] = true
			}
		}
	}
	return has
}

// approval returns the step of asking about call that the run lacks, if any. Only a call that a hook had the runtime
// ask about, and that then ran, is known to be approved.
func (h holdings) approval(call *Call) (id string, data events.Data) {
	asked, answered := askedPrefix+call.ID, answeredPrefix+call.ID
	switch ran := call.Ran || call.Outcome == events.Succeeded || call.Outcome == events.Failed; {
	case call.Asked != "" && !h.ids[asked]:
		return asked, &events.CheckpointRequested{Name: call.ID, Reason: call.Asked, Call: call.ID}
	case ran && h.ids[asked] && !h.ids[answered]:
		return answered, &events.CheckpointDecided{Name: call.ID, Action: events.Approve, Comment: "The runtime was told to ask its user, and then ran the call."}
	}
	return "", nil
}

// whole reports whether the run has all of call, perhaps as another version or a hook saw it. Each unlisted effect
// stands for one call only.
func (h holdings) whole(call *Call) bool {
	if h.calls[call.ID] {
		return true
	}
	if len(h.unlisted) == 0 || call.Unlisted || call.Outcome == events.Blocked {
		return false
	}
	for _, effect := range call.Effects {
		if h.unlisted[digest(effect)] == 0 {
			return false
		}
	}
	for _, effect := range call.Effects {
		h.unlisted[digest(effect)]--
	}
	return true
}
