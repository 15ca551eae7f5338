package observe

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/attribution"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/effects"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

// reports is what one agent has said of its sessions, through its hooks or in its session files.
type reports struct {
	agent *attribution.Agent
	// runs are by the session's ID. main is the latest that is no subagent's, and takes the effects that are under no call.
	runs map[string]*run
	main *run
	// files are the session files that it has written, by path. writesUnseen says that it may have written others.
	files        map[string]*sessionFile
	writesUnseen bool
	// nextReading keeps the reading of sessions to a small share of the time.
	nextReading time.Time
	// failed says that a run has been told of an error in that.
	failed bool
}

// run is what waits to be spooled for one run.
type run struct {
	// facts have no calls. Open is as the latest hook left it, so that what is observed late leaves a finished run finished.
	facts       transcript.Session
	declaration *events.RunStarted
	// subject is set once something has been spooled, and changed says that more is to be.
	subject    string
	changed    bool
	calls      []*transcript.Call
	conditions []transcript.Condition
	observed   []transcript.Observation
	// begunByHook says that a hook has spooled something that makes a run.
	begunByHook bool
	// hasCondition has the IDs of those that were read from a session file.
	hasCondition map[string]bool
	// outside says when each effect under no call was last recorded.
	outside map[effects.DedupKey]time.Time
}

func (o *observer) reportsOf(agent *attribution.Agent) *reports {
	if o.reports[agent] == nil {
		o.reports[agent] = &reports{agent: agent, runs: map[string]*run{}, files: map[string]*sessionFile{}}
	}
	return o.reports[agent]
}

// runOf returns a session's run, which takes the session's facts until it has begun.
func (o *observer) runOf(r *reports, session *transcript.Session) *run {
	found := r.runs[session.ID]
	if found == nil {
		found = &run{declaration: o.Declaration, hasCondition: map[string]bool{}}
		r.runs[session.ID] = found
	}
	if found.subject == "" {
		found.facts = *session
		found.facts.Calls, found.facts.Conditions, found.facts.Lineage = nil, nil, transcript.Lineage{}
	}
	if r.main == nil || session.Parent == "" && len(session.Calls) > 0 {
		// The agent may have been told to work elsewhere than where it was started.
		if workspace := effects.RealPath(session.Workspace); r.main == nil && filepath.IsAbs(workspace) && workspace != r.agent.Machine.Workspace {
			o.setWorkspace(r.agent.Machine, workspace)
		}
		r.main = found
	}
	return found
}

func (o *observer) readHookEntry(agent *attribution.Agent, entry *hookspool.Entry) {
	agent.AddHookCalls(entry.Session)
	found := o.runOf(o.reportsOf(agent), entry.Session)
	found.facts.Open, found.facts.End, found.declaration = entry.Session.Open, entry.Session.End, entry.Declaration
	found.begunByHook = found.begunByHook || entry.Session.MakesRun()
}

// readFileSession takes what a session file has gained. What it had before the agent started is not this command's to record.
func (o *observer) readFileSession(r *reports, session *transcript.Session) {
	since := r.since()
	session.Calls = slices.DeleteFunc(session.Calls, func(call *transcript.Call) bool { return !call.Time.IsZero() && call.Time.Before(since) })
	if session.Home == "" {
		session.Home = r.agent.Machine.Home
	}
	if effects.RealPath(session.Workspace) == o.own.Workspace { // some agents' files name no repository, and none the machine
		labels := maps.Clone(o.own.Labels)
		maps.Copy(labels, session.Labels)
		session.Labels = labels
	}
	session.Open = true
	found := o.runOf(r, session)
	ended := r.agent.AddCalls(session)
	found.calls, found.changed = append(found.calls, ended...), found.changed || len(ended) > 0
	for _, condition := range session.Conditions {
		if !found.hasCondition[condition.ID] && !condition.Time.Before(since) {
			found.hasCondition[condition.ID], found.conditions = true, append(found.conditions, condition)
		}
	}
}

// repeats reports whether the run has lately had an effect under no call, as a user's hook has the same ones each time.
func (r *run) repeats(e *effects.Effect) bool {
	const memory = 10 * time.Minute
	if r.outside == nil || len(r.outside) > effects.MaxListed {
		r.outside = map[effects.DedupKey]time.Time{}
	}
	if e.Time.Sub(r.outside[e.DedupKey()]) < memory {
		return true
	}
	r.outside[e.DedupKey()] = e.Time
	return false
}
