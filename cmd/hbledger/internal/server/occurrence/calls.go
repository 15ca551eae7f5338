package occurrence

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

const (
	// openCalls is how many calls may have their effects interleaved and still be told apart.
	openCalls = 1024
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
	rows  []*call
	// kinds has the rows by their worst finding and risk tags, and findings the last row of each worst finding.
	kinds    map[string][]*call
	findings map[string]*call
}

type call struct {
	describe.Call
	apiv1.FlaggedCall
	// weight orders the effects that might lead the row.
	weight int
}

// NewCalls returns a follower that gives rows to the calls with a finding of at least this severity. With none it gives no rows.
func NewCalls(run apiv1.RunContext, least projections.Severity) *Calls {
	c := &Calls{run: run, least: cmp.Or(least.Rank(), math.MaxInt), kinds: map[string][]*call{}, findings: map[string]*call{}}
	c.open, _ = simplelru.NewLRU(openCalls, func(_ string, ended *call) { c.close(ended) }) // the size is positive
	return c
}

// Add takes the run's next step, if that is an effect, and returns its call as it then stands.
func (c *Calls) Add(r *record.Record, step *projections.Step) *describe.Call {
	e := step.Effect
	if e == nil {
		return nil
	}
	id := cmp.Or(e.Call, "\x00")
	current, known := c.open.Get(id)
	if known && slices.Contains(step.Withdrawn, current.Position) { // the call turns out not to have run
		current.Findings, known = nil, false
	}
	// A second command under one id is another call, and so is each effect that has no id.
	if !known || e.Call == "" || describe.IsCommand(e) && current.Call.Command != "" {
		c.open.Remove(id)
		current = &call{Call: describe.Call{Workspace: c.run.Workspace, Home: c.run.Home}}
		c.open.Add(id, current)
	}
	if current.Add(e); step.Verdict.Severity.Rank() >= c.least {
		current.flag(r, step, c.least)
	} else if describe.IsCommand(e) && current.Findings != nil { // it was sent after its effects
		current.FlaggedCall.Command = newOccurrence(&current.Call, e, r).Command
	}
	return &current.Call
}

// weightOf orders the effects that might lead a row: by severity, and then by how much they say.
func weightOf(step *projections.Step) int {
	e, says := step.Effect, 0
	switch {
	case slices.Contains(e.Risk, events.RiskDestroy), slices.Contains(e.Risk, events.RiskExfiltrate):
		says = 3
	case slices.ContainsFunc(e.Risk, events.Risk.Risky):
		says = 2
	case e.Type != events.ExecuteCommand && e.Type != events.Unknown:
		says = 1
	}
	return weightsPerSeverity*step.Verdict.Severity.Rank() + says
}

const weightsPerSeverity = 4

// flag adds an effect that raised findings.
func (c *call) flag(r *record.Record, step *projections.Step, least int) {
	e, weight := step.Effect, weightOf(step)
	if weight > c.weight {
		displaced := c.Summary
		c.Occurrence = newOccurrence(&c.Call, e, r)
		c.mention(displaced, c.weight)
	} else {
		c.mention(c.Sentence(e), weight)
	}
	for _, f := range step.Findings {
		if f.Type != projections.RecordIncomplete && f.Severity.Rank() >= least && !slices.Contains(c.Findings, f.ID) {
			if c.Findings = append(c.Findings, f.ID); weight > c.weight && f.Severity == step.Verdict.Severity {
				c.Findings, c.weight = slices.Insert(c.Findings[:len(c.Findings)-1], 0, f.ID), weight
			}
		}
	}
	c.weight = max(c.weight, weight)
}

// mention adds an effect that does not lead the row. Of many of one kind, one stands for the rest.
func (c *call) mention(sentence string, weight int) {
	verb, object, _ := strings.Cut(sentence, " ")
	switch {
	case weight%weightsPerSeverity == 0, verb == "Ran": // the row shows its command or its tool anyway
	case sentence == c.Summary, slices.Contains(c.Also, sentence), verb == "Read" && strings.HasPrefix(c.Summary, "Sent "+object+" "):
	case c.Call.Command != "" && strings.HasPrefix(c.Summary, verb):
		c.MoreEffects++
	case len(c.Also) < maxAlso && !slices.ContainsFunc(c.Also, func(other string) bool { return strings.HasPrefix(other, verb) }):
		c.Also = append(c.Also, sentence)
	default:
		c.MoreEffects++
	}
}

// close gives a call that has ended a row, or counts it in an earlier one.
func (c *Calls) close(ended *call) {
	if ended.Findings == nil {
		return
	}
	ended.Call = describe.Call{} // whose command may be long
	kind := fmt.Sprint(ended.Findings[0], ended.Risk)
	rows := c.kinds[kind]
	same := slices.IndexFunc(rows, func(row *call) bool {
		return row.Summary == ended.Summary && row.FlaggedCall.Command == ended.FlaggedCall.Command && slices.Equal(row.Findings, ended.Findings)
	})
	switch last := c.findings[ended.Findings[0]]; {
	case same >= 0:
		rows[same].Repeats++
	case len(rows) == rowsPerKind:
		rows[len(rows)-1].Similar++
	case len(c.rows) >= maxRows && last != nil:
		last.Similar++
	default:
		c.rows, c.kinds[kind], c.findings[ended.Findings[0]] = append(c.rows, ended), append(rows, ended), ended
	}
}

// Rows ends the replay, and returns its rows: the worst first, and then in the order of the ledger.
func (c *Calls) Rows() []apiv1.FlaggedCall {
	for c.open.Len() > 0 {
		c.open.RemoveOldest()
	}
	slices.SortFunc(c.rows, func(a, b *call) int {
		return cmp.Or(cmp.Compare(b.weight/weightsPerSeverity, a.weight/weightsPerSeverity), cmp.Compare(a.Position, b.Position))
	})
	rows := make([]apiv1.FlaggedCall, len(c.rows))
	for i, row := range c.rows {
		rows[i] = row.FlaggedCall
	}
	return rows
}
