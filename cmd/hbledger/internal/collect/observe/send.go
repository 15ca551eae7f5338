package observe

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/attribution"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/effects"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

const (
	// MaxWaiting is how many effects may wait for the report of their call. Past it they are sent under no call.
	MaxWaiting   = 20_000
	entryEffects = 2000
)

// sender moves effects and reports from the observer into the spool. It belongs to one goroutine.
type sender struct {
	*observer
	ownRun run
	// idPrefix and count make the IDs of events, which must differ from those of an earlier observer of the same run.
	idPrefix string
	count    int
	// sawSession says that an agent has had one, and ended that the command has.
	sawSession, ended bool
	// subjectRun is the run that has the subject of the settings.
	subjectRun *run
	// spooled lists the runs that have begun, until the front is told.
	spooled []RunName
}

// RunName says which run of the sender's is meant.
type RunName struct {
	Runtime string `json:"runtime"`
	Subject string `json:"subject"`
}

func newSender(o *observer) *sender {
	return &sender{observer: o, ownRun: run{facts: *o.own, declaration: o.Declaration}, idPrefix: "observed/" + rand.Text()[:8] + "/"}
}

// commandSession returns the facts of a run in this process's working directory.
func commandSession(subject string) *transcript.Session {
	dir, _ := os.Getwd() // it may have been deleted
	home, _ := os.UserHomeDir()
	session := &transcript.Session{
		Runtime: Runtime, ID: subject, Workspace: adapter.Path(effects.RealPath(dir)), Home: adapter.Path(home),
		Start: time.Now().UTC(), Open: true,
	}
	if temporary := os.Getenv("TMPDIR"); filepath.IsAbs(temporary) {
		session.Writable = []string{adapter.Below(effects.RealPath(temporary))}
	}
	session.Labels = toolcall.Labels(session.Workspace, session.Home)
	return session
}

// send spools what is ready. Just after the command's end that is all, and each run is left finished, unless an agent goes on.
func (s *sender) send(ctx context.Context, justEnded bool) (err error) {
	s.ended = s.ended || justEnded
	s.readSessions(ctx, justEnded)
	for _, entry := range s.collect(justEnded) {
		err = errors.Join(err, s.spool.Put(entry))
	}
	return err
}

// collect returns the entries for all that is ready.
func (s *sender) collect(justEnded bool) (entries []hookspool.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.forest.Trees) == 0 {
		return nil
	}
	waiting := s.forest.Waiting()
	if justEnded {
		for _, p := range s.forest.Running() {
			p.Tree.Exited(p.Process, events.OutcomeUnknown)
		}
	}
	s.forest.Pair()
	for _, tree := range s.forest.Trees {
		if !tree.IsHook && tree.IsSettled(waiting > MaxWaiting) {
			s.assign(tree, tree.Take(justEnded || tree.IsOver()))
		}
	}
	for _, agent := range s.forest.Agents {
		if main := s.reportsOf(agent).main; main != nil && agent.RunsCommandsElsewhere() {
			message := agent.Title + " ran its commands outside the observed processes, as in a container or a server that was running already."
			main.conditions, main.changed = append(main.conditions, s.condition(events.ConditionObserverBlind, message, time.Now())), true
		}
		for _, r := range slices.SortedFunc(maps.Values(s.reportsOf(agent).runs), func(a, b *run) int { return a.facts.Start.Compare(b.facts.Start) }) {
			s.sawSession = true
			r.changed = r.changed || r.begunByHook && r.subject == "" // so that the front hears of it
			if agent.Finished && r.facts.Open && (r.subject != "" || r.changed) {
				r.facts.Open, r.changed = false, true
			}
			entries = append(entries, s.entries(r, s.Named && !agent.Hooked && r.facts.Parent == "")...)
		}
	}
	s.forest.Prune()
	maps.DeleteFunc(s.reports, func(agent *attribution.Agent, _ *reports) bool { return !slices.Contains(s.forest.Agents, agent) })
	return append(entries, s.ownEntries()...)
}

// ownEntries makes no run of what only leads to an agent, such as env or timeout.
func (s *sender) ownEntries() []hookspool.Entry {
	own := &s.ownRun
	onlyStarts := !slices.ContainsFunc(own.observed, func(o transcript.Observation) bool {
		return o.Effect.Type != events.ExecuteCommand || slices.ContainsFunc(o.Effect.Risk, events.Risk.Risky)
	})
	if own.subject == "" && onlyStarts && own.conditions == nil && len(own.observed) < effects.MaxStarts && (s.sawSession || len(s.forest.Agents) > 0) {
		return nil
	}
	if s.ended && own.facts.Open {
		own.facts.Open, own.changed = false, true
	}
	// The run must be there, even if the command was an agent that had no session.
	if own.subject == "" && own.changed && own.observed == nil {
		start := events.Effect{Type: events.ExecuteCommand, Target: s.Command, Basis: events.Observed}
		own.observed = append(own.observed, s.observation(&effects.Effect{Effect: start, Time: own.facts.Start}))
	}
	return s.entries(own, true)
}

// assign gives a tree's effects to their runs and calls.
func (s *sender) assign(tree *attribution.Tree, taken []*effects.Effect) {
	for len(taken) > 0 {
		call, same := tree.CallOf(taken[0]), 1
		for same < len(taken) && tree.CallOf(taken[same]) == call {
			same++
		}
		some, to := taken[:same], &s.ownRun
		if taken = taken[same:]; call != nil {
			some, to = call.Align(some), s.reportsOf(tree.Agent).runs[call.Session]
		} else if tree.Agent != nil {
			to = cmp.Or(s.reportsOf(tree.Agent).main, to)
		}
		for _, e := range some {
			if call == nil && tree.Kind == effects.Work {
				e.Call = tree.CallID
			} else if call != nil {
				e.Call, e.Tool, e.Agent = call.Name, call.Tool, call.Subagent
			}
			if tree.Agent != nil && (call == nil || tree.Kind == effects.Service) {
				e.MarkLogRoutine()
			}
			if e.Call == "" && tree.Agent != nil && tree.Kind != effects.Agent && to.repeats(e) {
				continue
			}
			if to.changed = true; e.Blind != "" {
				to.conditions = append(to.conditions, s.condition(events.ConditionObserverBlind, e.Blind, e.Time))
			} else {
				to.observed = append(to.observed, s.observation(e))
			}
		}
	}
}

func (s *sender) nextID() string {
	s.count++
	return s.idPrefix + strconv.Itoa(s.count)
}

func (s *sender) observation(e *effects.Effect) transcript.Observation {
	return transcript.Observation{ID: s.nextID(), Time: e.Time.UTC(), Effect: e.Effect}
}

func (s *sender) condition(kind, message string, at time.Time) transcript.Condition {
	return transcript.Condition{ID: s.nextID(), Type: kind, Message: message, Time: at.UTC()}
}

// entries empties a run. Only the last entry may finish it. The first run that wants the subject of the settings gets it.
func (s *sender) entries(r *run, wantsSubject bool) (entries []hookspool.Entry) {
	if !r.changed {
		return nil
	}
	session := r.facts
	if r.subject == "" {
		switch r.subject = session.ID; {
		case wantsSubject && s.subjectRun == nil:
			r.subject, s.subjectRun = s.Subject, r
		case r == &s.ownRun:
			r.subject += "-outside"
		}
		s.spooled = append(s.spooled, RunName{session.Runtime, r.subject})
		if s.RulesUnknown {
			r.conditions = append(r.conditions, s.condition(events.ConditionObserverBlind, "The ledger did not give its rules in time, so of all reads only those of secrets were recorded.", time.Now()))
		}
	}
	if session.ID = r.subject; s.subjectRun != nil && session.Parent == s.subjectRun.facts.ID {
		session.Parent = s.Subject
	}
	slices.SortStableFunc(r.observed, func(a, b transcript.Observation) int { return a.Time.Compare(b.Time) })
	session.Calls, session.Conditions, session.End = r.calls, r.conditions, time.Now().UTC()
	for more := true; more; session.Calls, session.Conditions = nil, nil {
		part := session
		n := min(len(r.observed), entryEffects)
		part.Observed, r.observed = r.observed[:n], r.observed[n:]
		more = len(r.observed) > 0
		part.Open = part.Open || more
		entries = append(entries, hookspool.Entry{Session: &part, Declaration: r.declaration})
	}
	r.calls, r.conditions, r.observed, r.changed = nil, nil, nil, false
	return entries
}
