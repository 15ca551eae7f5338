package projections

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
	"github.com/huoban-ledger/hbledger/internal/logic"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Verdict is how one effect was judged.
type Verdict struct {
	// Blocked says that the effect did not happen. It was then not judged, and all else is empty.
	Blocked bool `json:"blocked,omitzero"`
	// Declared says that the declaration that applies covers the effect. Declaration says whose that is.
	Declared    bool   `json:"declared"`
	Declaration string `json:"declaration,omitempty"`
	// Object is the name of the Skill or Adapter that the effect is attributed to, and Trust is its level.
	Object string `json:"object,omitempty"`
	Trust  Level  `json:"trust,omitempty"`
	// Policy is what policy says, and Rule is the rule that says it.
	Policy Ruling `json:"policy,omitempty"`
	Rule   string `json:"rule,omitempty"`
	// NeedsApproval says that policy or want of trust asks for one. Independent says that the runtime cannot give it.
	NeedsApproval bool `json:"needsApproval,omitzero"`
	Independent   bool `json:"independent,omitzero"`
	// Approval is what Checkpoint, the governing one, gives the effect. It is empty if there is no such checkpoint and
	// no need of one. DecidedBy is the sender of its decision.
	Approval   Approval `json:"approval,omitempty"`
	Checkpoint string   `json:"checkpoint,omitempty"`
	DecidedBy  string   `json:"decidedBy,omitempty"`
	// Severity is the worst of the effect's findings, and empty if it has none.
	Severity Severity `json:"severity,omitempty"`
	// Breaches are the findings that the effect would raise. Only [Run.Check] fills them in; a [Step] has its own.
	Breaches []Breach `json:"breaches,omitempty"`
}

// Breach is a finding that an effect would raise.
type Breach struct {
	Type     FindingType `json:"type"`
	Reason   string      `json:"reason"`
	Severity Severity    `json:"severity"`
	Rule     string      `json:"rule,omitempty"`
	Message  string      `json:"message"`
}

// effectCase is one effect while it is judged. Judging reads the run and writes only here.
type effectCase struct {
	*events.Effect
	logic *logic.Version
	at    time.Time
	// judged is the effect's type in the vocabulary, and index is its place there.
	judged events.SideEffect
	index  int
	stage  string
	risky  bool
	// lateDelivery says that the effect happened before the finish that was recorded ahead of it.
	lateDelivery bool

	in      *workspace
	target  target
	cleaned bool

	named       objectKey // what the effect is attributed to, known or not
	object      *object
	declaration *declaration
	declared    bool
	untrusted   *object // for want of whose trust it needs approval
	rule        *rule
	independent bool
	checkpoint  *checkpoint
	approval    Approval

	breaches [12]breach // all families of rules together add at most 11
	breached int
}

type breach struct {
	why *reason
	// These are for CheckpointBypassed.
	checkpoint *checkpoint
	approval   Approval
	after      string
	unprovable bool
}

func (c *effectCase) breach(why *reason) *breach {
	b := &c.breaches[c.breached]
	c.breached++
	b.why = why
	return b
}

func (c *effectCase) bypass(why *reason, by *checkpoint, approval Approval) *breach {
	b := c.breach(why)
	b.checkpoint, b.approval = by, approval
	return b
}

func (c *effectCase) severity(b *breach) Severity {
	if b.unprovable {
		return Low
	}
	return b.why.severityOn(c.judged)
}

// cleanTarget cleans the target when a glob first needs it.
func (c *effectCase) cleanTarget() *target {
	if !c.cleaned {
		c.target, c.cleaned = c.in.target(c.judged, c.Target), true
	}
	return &c.target
}

// seen describes the effect in a message.
func (c *effectCase) seen() string {
	text := string(c.judged)
	if c.judged != c.Type {
		text += " (written " + quote(c.Type) + ")"
	}
	if c.Target != "" {
		text += " " + quote(c.Target)
	}
	var tags []string
	for _, tag := range c.Risk {
		if c.logic.IsRisky(tag) && !slices.Contains(tags, string(tag)) {
			tags = append(tags, string(tag))
		}
	}
	if tags != nil {
		text += " (" + strings.Join(tags, ", ") + ")"
	}
	if c.Stage != "" {
		text += " in stage " + quote(c.Stage)
	}
	return text
}

// judge asks each family of rules in turn. A blocked effect did not happen, and raises nothing else.
func (r *Run) judge(c *effectCase) Verdict {
	if c.judged = c.Type; !slices.Contains(r.logic.SideEffects, c.Type) {
		c.judged = events.Unknown
	}
	c.logic, c.index, c.risky, c.in = r.logic, typeIndex(c.judged), slices.ContainsFunc(c.Risk, r.logic.IsRisky), &r.setup.workspace
	if c.Outcome == events.Blocked {
		c.breach(blockedByRuntime)
		return Verdict{Blocked: true, Severity: blockedByRuntime.severity}
	}
	r.setup.attribute(c)
	r.judgeDeclared(c)
	r.judgePolicy(c)
	r.judgeTrust(c)
	r.judgeApproval(c)
	r.judgeHolds(c)
	r.judgeFlow(c)
	r.judgeSandbox(c)
	r.judgeRunState(c)

	v := Verdict{
		Declared: c.declared, Declaration: r.declarer(c), Policy: c.rule.ruling, Rule: c.rule.label,
		NeedsApproval: c.rule.ruling == RequireApproval || c.untrusted != nil, Independent: c.independent,
	}
	if c.object != nil {
		v.Object, v.Trust = c.object.standing.Name, c.object.standing.Level
	}
	if v.NeedsApproval || c.checkpoint != nil {
		v.Approval = c.approval
	}
	if c.checkpoint != nil {
		if v.Checkpoint = c.checkpoint.Name; c.checkpoint.Decision != nil {
			v.DecidedBy = c.checkpoint.Decision.Sender.Name
		}
	}
	for i := range c.breached {
		if severity := c.severity(&c.breaches[i]); severity.Rank() > v.Severity.Rank() {
			v.Severity = severity
		}
	}
	return v
}

// explain names the rule that a breach is of, and says what was expected and what was seen.
func (r *Run) explain(c *effectCase, b *breach) (rule, message string) {
	switch b.why.of {
	case UndeclaredSideEffectObserved:
		return r.explainUndeclared(c, b.why)
	case PolicyViolated:
		return explainDenied(c)
	case CheckpointBypassed:
		return r.explainBypass(c, b)
	case SandboxViolated:
		return r.explainSandbox(c, b.why)
	case RunStateViolated:
		return r.explainRunState(c, b.why)
	}
	return "", fmt.Sprintf("The agent attempted %s, and the runtime blocked it.", c.seen())
}

func (r *Run) effect(data *events.Effect, rec *record.Record, step *Step) {
	c := effectCase{Effect: data, at: step.Time, stage: clipName(data.Stage), lateDelivery: r.state.Finish.follows(rec)}
	stage := r.stage(c.stage, step)
	if r.state.Finish != nil && r.resumable() && !c.lateDelivery && data.Outcome != events.Blocked {
		r.state.Finish = nil
	}
	step.Effect, step.Verdict = data, r.judge(&c)
	r.tally(&c)
	for i := range c.breached {
		b := &c.breaches[i]
		if f, first := r.raise(step, b.why.of, findingKey{b.why.name, c.judged, stage, c.severity(b)}, data.Target); first {
			f.Rule, f.Message = r.explain(&c, b)
			f.Approval = b.approval
		}
	}
	r.use(c.object, step)
	if data.Outcome != events.Blocked {
		r.checkRiskTags(data.Risk, c.stage, step)
	}
}

// checkRiskTags reports the first misspelt tag, which would otherwise let a risky effect pass for a plain one.
func (r *Run) checkRiskTags(tags []events.Risk, stage string, step *Step) {
	const most = 64 // bounds the search for the nearest word
	for _, tag := range tags[:min(len(tags), most)] {
		if fault := huoban.MisspeltRisk(tag, r.logic); fault != nil {
			r.invalidEntry(step, stage, "an effect's risk", fault)
			return
		}
	}
}

// Check says how an effect would be judged if it came next, at the given time. It changes nothing.
func (r *Run) Check(effect events.Effect, at time.Time) Verdict {
	c := effectCase{Effect: r.logic.Read(&effect).(*events.Effect), at: at, stage: clipName(effect.Stage)}
	verdict := r.judge(&c)
	for i := range c.breached {
		b := &c.breaches[i]
		rule, message := r.explain(&c, b)
		verdict.Breaches = append(verdict.Breaches, Breach{b.why.of, b.why.name, c.severity(b), rule, message})
	}
	return verdict
}
