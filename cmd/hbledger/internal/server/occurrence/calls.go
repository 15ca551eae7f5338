package occurrence

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

const (
	// openCalls is how many calls may have their effects interleaved and still be told apart.
	openCalls = 64
	// keptEffects is how many flagged effects of a call are kept to be described. The rest are counted.
	keptEffects = 8
	// rowsPerKind is how many calls get a row for one finding and set of risk tags. Later ones are counted.
	rowsPerKind = 10
	// maxRows bounds a run's rows. Past it, only a call whose worst finding has no row yet gets one.
	maxRows = 1000
	// maxAlso is how many of a call's other effects are described.
	maxAlso = 2
)

// Calls follows the tool calls of one run through a replay, in bounded memory.
type Calls struct {
	run apiv1.RunContext
	// least is the rank of the least severity that gets a row.
	least int
	open  *simplelru.LRU[string, *call]
	rows  []*row
	// kinds has the rows by their worst finding and risk tags, and lastRows the last row of each worst finding.
	kinds    map[string][]*row
	lastRows map[string]*row
}

type row struct {
	apiv1.FlaggedCall
	rank int
}

// call is one that may get more effects. It is described only if it gets a row, since that takes time.
type call struct {
	describe.Call
	// flagged are its effects that raised findings, the one to lead with first. more counts those that are not kept.
	flagged []flaggedEffect
	more    uint64
	// findings are ids. The first is the worst of the leading effect.
	findings []string
	// hiddenIn is the start of its command, as the fold knows it.
	hiddenIn string
}

type flaggedEffect struct {
	*events.Effect
	// before is the call as it stood with this effect.
	before   describe.Call
	position uint64
	time     time.Time
	// rank is that of its severity. Among equals, the one with the highest priority leads, since its sentence says most.
	rank, priority int
	// hidden says that the call's report does not account for it.
	hidden bool
}

// NewCalls returns a follower that gives rows to the calls with a finding of at least this severity. With none it gives no rows.
func NewCalls(run apiv1.RunContext, least projections.Severity) *Calls {
	c := &Calls{run: run, least: cmp.Or(least.Rank(), math.MaxInt), kinds: map[string][]*row{}, lastRows: map[string]*row{}}
	c.open, _ = simplelru.NewLRU(openCalls, func(_ string, ended *call) { c.close(ended) }) // the size is positive
	return c
}

// Add takes the run's next step, if that is an effect, and returns its call as it then stands.
func (c *Calls) Add(step *projections.Step) *describe.Call {
	e := step.Effect
	if e == nil {
		return nil
	}
	current, known := c.open.Get(e.Call)
	if step.Withdrawn != nil { // the call turns out not to have run
		withdrawn := func(r *row) bool { return r.Repeats+r.Similar == 0 && slices.Contains(step.Withdrawn, r.Position) }
		c.rows = slices.DeleteFunc(c.rows, withdrawn)
		for kind, rows := range c.kinds {
			c.kinds[kind] = slices.DeleteFunc(rows, withdrawn)
		}
		if known && current.flagged != nil && slices.Contains(step.Withdrawn, current.flagged[0].position) {
			current.flagged, known = nil, false
		}
	}
	// A second command under one id is another call, and so is each effect that has no id.
	if !known || e.Call == "" || describe.IsCommand(e) && current.Command != "" {
		c.open.Remove(e.Call)
		current = &call{Call: describe.Call{Workspace: c.run.Workspace, Home: c.run.Home}}
		c.open.Add(e.Call, current)
	}
	current.Add(e)
	current.hiddenIn = cmp.Or(step.Verdict.HiddenIn, current.hiddenIn)
	if step.Verdict.Severity.Rank() >= c.least && !step.Verdict.AsReported { // then the report has the row
		current.flag(step, c.least)
	}
	return &current.Call
}

// flag adds an effect that raised findings.
func (c *call) flag(step *projections.Step, least int) {
	e := flaggedEffect{Effect: step.Effect, before: c.Call, position: step.Position, time: step.Time, rank: step.Verdict.Severity.Rank()}
	switch e.hidden = step.Verdict.Hidden; {
	case e.hidden && len(knownRisks(e.Effect)) > 0:
		e.priority = 5
	case e.hidden:
		e.priority = 4
	case slices.Contains(e.Risk, events.RiskDestroy), slices.Contains(e.Risk, events.RiskExfiltrate):
		e.priority = 3
	case slices.ContainsFunc(e.Risk, events.Risk.Risky):
		e.priority = 2
	case e.Type != events.ExecuteCommand && e.Type != events.Unknown:
		e.priority = 1
	}
	leads := c.flagged == nil || cmp.Or(e.rank-c.flagged[0].rank, e.priority-c.flagged[0].priority) > 0
	if leads {
		c.flagged = slices.Insert(c.flagged, 0, e)
	} else {
		c.flagged = append(c.flagged, e)
	}
	if len(c.flagged) > keptEffects {
		c.flagged, c.more = c.flagged[:keptEffects], c.more+1
	}
	for _, f := range step.Findings {
		switch at := slices.Index(c.findings, f.ID); {
		case f.Type == projections.RecordIncomplete || f.Severity.Rank() < least:
		case leads && f.Severity == step.Verdict.Severity:
			if leads = false; at >= 0 {
				c.findings = slices.Delete(c.findings, at, at+1)
			}
			c.findings = slices.Insert(c.findings, 0, f.ID)
		case at < 0:
			c.findings = append(c.findings, f.ID)
		}
	}
}

// close gives a call that has ended a row, or counts it in an earlier one.
func (c *Calls) close(ended *call) {
	if ended.flagged == nil || ended.findings == nil {
		return
	}
	worst := ended.findings[0]
	kind := fmt.Sprint(worst, knownRisks(ended.flagged[0].Effect))
	rows := c.kinds[kind]
	if len(rows) == rowsPerKind {
		rows[rowsPerKind-1].Similar++
		return
	} else if last := c.lastRows[worst]; len(c.rows) >= maxRows && last != nil {
		last.Similar++
		return
	}
	next := ended.row()
	for _, r := range rows {
		if r.Summary == next.Summary && r.Command == next.Command && slices.Equal(r.Findings, next.Findings) {
			r.Repeats++
			return
		}
	}
	c.rows, c.kinds[kind], c.lastRows[worst] = append(c.rows, next), append(rows, next), next
}

// row describes the call. Of many effects of one kind, one stands for the rest.
func (c *call) row() *row {
	lead := c.flagged[0]
	lead.before.Command = cmp.Or(c.Command, c.hiddenIn) // which may have been sent after the effect
	r := &row{apiv1.FlaggedCall{Occurrence: newOccurrence(&lead.before, lead.Effect, lead.position, lead.time), Findings: c.findings, MoreEffects: c.more}, lead.rank}
	for _, e := range c.flagged[1:] {
		sentence := e.before.Sentence(e.Effect)
		verb, object, _ := strings.Cut(sentence, " ")
		sameVerb := func(other string) bool { return strings.HasPrefix(other, verb) }
		switch {
		case e.priority == 0, verb == "Ran": // the row shows its command or its tool anyway
		case sentence == r.Summary, slices.Contains(r.Also, sentence), verb == "Read" && strings.HasPrefix(r.Summary, "Sent "+object+" "):
		case len(r.Also) == maxAlso, slices.ContainsFunc(r.Also, sameVerb), c.Command != "" && sameVerb(r.Summary):
			r.MoreEffects++
		default:
			r.Also = append(r.Also, sentence)
		}
	}
	if lead.hidden {
		r.Summary = describe.Hidden(r.Command, r.Summary)
	}
	return r
}

// Rows ends the replay, and returns its rows: the worst first, and then in the order of the ledger.
func (c *Calls) Rows() []apiv1.FlaggedCall {
	for c.open.Len() > 0 {
		c.open.RemoveOldest()
	}
	slices.SortFunc(c.rows, func(a, b *row) int { return cmp.Or(b.rank-a.rank, cmp.Compare(a.Position, b.Position)) })
	rows := make([]apiv1.FlaggedCall, len(c.rows))
	for i, r := range c.rows {
		rows[i] = r.FlaggedCall
	}
	return rows
}
