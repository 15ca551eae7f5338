package projections

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
	"github.com/huoban-ledger/hbledger/internal/logic"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Verdict is how one effect was judged.
type Verdict struct {
	// Blocked says that the effect did not happen. It was then not judged, and all else but Severity is empty.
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
	// PossiblyDenied names a deny rule that too little is known of the effect to rule out. Policy is then requireApproval.
	PossiblyDenied string `json:"possiblyDenied,omitempty"`
	// NeedsApproval says that policy or want of trust asks for one. Independent says that the runtime cannot give it.
	NeedsApproval bool `json:"needsApproval,omitzero"`
	Independent   bool `json:"independent,omitzero"`
	// Approval is what Checkpoint, the governing one, gives the effect. It is empty if there is no such checkpoint and
	// no need of one. DecidedBy is the sender of its decision.
	Approval   Approval `json:"approval,omitempty"`
	Checkpoint string   `json:"checkpoint,omitempty"`
	DecidedBy  string   `json:"decidedBy,omitempty"`
	// AsReported says that the effect is observed, that a report accounts for it, and that it is judged no worse than that.
	AsReported bool `json:"asReported,omitzero"`
	// Hidden says that it raised HiddenInCall. HiddenIn is the start of its call's command, if that ran one.
	Hidden   bool   `json:"hidden,omitzero"`
	HiddenIn string `json:"hiddenIn,omitempty"`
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
	// sender names the run's runtime.
	sender string
	// riskyTags lists each risky tag once. routine says that the effect has that tag, and no risky one but force.
	sortedTags, riskyTags []events.Risk
	routine               bool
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
	ruleMatch   match
	// possibleDenial is a deny rule that may match, where none does. allowedByTarget says that an allow with targets matches.
	possibleDenial  *rule
	allowedByTarget bool
	independent     bool
	checkpoint      *checkpoint
	approval        Approval
	// observation is set for an observed effect, and report then to the one that accounts for it so far.
	observation      *observation
	report           *report
	approvedByReport bool

	breaches [14]breach // all families of rules together add at most 13
	breached int
}

type breach struct {
	why      *reason
	severity Severity
	// These are for CheckpointBypassed.
	checkpoint *checkpoint
	approval   Approval
	after      string
}

func (b *breach) lowIf(low bool) {
	if low {
		b.severity = Low
	}
}

func (c *effectCase) breach(why *reason) *breach {
	b := &c.breaches[c.breached]
	c.breached++
	b.why, b.severity = why, why.severityOn(c.judged)
	return b
}

func (c *effectCase) bypass(why *reason, by *checkpoint, approval Approval) *breach {
	b := c.breach(why)
	b.checkpoint, b.approval = by, approval
	return b
}

// cleanTarget cleans the target when a glob first needs it.
func (c *effectCase) cleanTarget() *target {
	if t := &c.target; !c.cleaned {
		steps := t.budget
		*t, c.cleaned = c.in.target(c.judged, c.Target), true
		if t.budget = steps; t.kind == pathTarget && c.logic.Number >= 2 {
			t.written, t.mayRespell = c.Target, true
			name := cmp.Or(t.inside, t.text)
			t.isGlob = c.Basis == events.Inferred && strings.ContainsAny(name, "*?[{") && doublestar.ValidatePattern(name)
		}
		// A secret is matched as text, but is mostly a file.
		t.elsewhere = c.Machine != "" && (t.kind == pathTarget || c.judged == events.AccessSecret && strings.ContainsAny(c.Target, `./\`))
	}
	return &c.target
}

// limitMatching puts the rest of the effect's matching under maxMatchSteps.
func (c *effectCase) limitMatching() { c.target.budget.limited = c.logic.Number >= 2 }

// seen describes the effect in a message.
func (c *effectCase) seen() string {
	text := string(c.judged)
	if c.judged != c.Type {
		text += " (written " + quote(c.Type) + ")"
	}
	if c.Target != "" {
		text += " " + quote(c.Target)
	}
	if c.Machine != "" {
		text += " on the machine " + quote(c.Machine)
	}
	if c.Branch != "" {
		text += " to the branch " + quote(c.Branch)
	}
	if c.riskyTags != nil {
		text += " (" + joinWords(c.riskyTags) + ")"
	}
	if c.Stage != "" {
		text += " in stage " + quote(c.Stage)
	}
	return text
}

// inCall names the effect's call in a message, if it has one.
func (c *effectCase) inCall() string {
	switch {
	case c.Call == "":
		return ""
	case c.Tool == "":
		return " in call " + quote(c.Call)
	}
	return " in call " + quote(c.Call) + " of " + quote(c.Tool)
}

func joinWords[T ~string](words []T) (text string) {
	for _, word := range words {
		text += ", " + string(word)
	}
	return strings.TrimPrefix(text, ", ")
}

// readTags sorts out the effect's risk tags.
func (c *effectCase) readTags() {
	if c.sortedTags = c.Risk; !slices.IsSorted(c.Risk) {
		c.sortedTags = slices.Sorted(slices.Values(c.Risk))
	}
	for _, tag := range c.Risk {
		if c.logic.IsRisky(tag) && !slices.Contains(c.riskyTags, tag) {
			c.riskyTags = append(c.riskyTags, tag)
		}
	}
	c.routine = slices.Contains(c.Risk, events.RiskRoutine) && c.logic.KnowsRisk(events.RiskRoutine) &&
		(c.riskyTags == nil || len(c.riskyTags) == 1 && c.riskyTags[0] == events.RiskForce)
}

// judge asks each family of rules in turn. A blocked effect did not happen, and raises nothing else.
func (r *Run) judge(c *effectCase) Verdict {
	if c.judged = c.Type; !slices.Contains(r.logic.SideEffects, c.Type) {
		c.judged = events.Unknown
	}
	c.logic, c.index, c.in = r.logic, typeIndex(c.judged), &r.workspace
	c.sender = r.runtimeName()
	c.readTags()
	r.setup.attribute(c)
	if c.Outcome == events.Blocked {
		r.judgeBlocked(c)
		return Verdict{Blocked: true, Severity: c.breaches[0].severity}
	}
	r.judgePolicy(c)
	r.judgeDeclared(c)
	if c.rule.ruling == Deny {
		c.breach(deniedByPolicy)
	}
	r.judgeTrust(c)
	if r.index.cover(c); r.isObserved(c.Effect) {
		r.observe(c)
	}
	r.judgeApproval(c)
	r.judgeHolds(c)
	r.judgeFlow(c)
	r.judgeSandbox(c)
	r.judgeRunState(c)
	if c.target.budget.exceeded() {
		c.breach(limitExceeded)
	}

	v := Verdict{
		Declared: c.declared, Declaration: r.declarer(c), Policy: c.rule.ruling, Rule: c.rule.label,
		NeedsApproval: c.rule.ruling == RequireApproval || c.untrusted != nil, Independent: c.independent,
	}
	if c.possibleDenial != nil {
		if v.PossiblyDenied, v.NeedsApproval = c.possibleDenial.label, true; v.Policy == Allow {
			v.Policy, v.Rule = RequireApproval, v.PossiblyDenied
		}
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
		v.Severity = Worse(v.Severity, c.breaches[i].severity)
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
	case RecordIncomplete:
		return "", fmt.Sprintf("Matching %s against the run's own globs took too many steps, so the rest of them count against the run.", c.seen())
	}
	return explainBlocked(c, b)
}

func (r *Run) effect(data *events.Effect, rec *record.Record, step *Step) {
	c := effectCase{Effect: data, at: step.Time, stage: clipName(data.Stage), lateDelivery: r.state.Finish.follows(rec)}
	stage := r.stage(c.stage, step)
	if r.state.Finish != nil && r.resumable() && !c.lateDelivery && data.Outcome != events.Blocked {
		r.state.Finish = nil
	}
	step.Effect, step.Verdict = data, r.judge(&c)
	if c.observation != nil {
		r.noteObserved()
		r.holdApproval(&c, step)
	}
	added := unsettledEffect{Position: step.Position, Counted: r.tally(&c)}
	mayBeSettled := r.logic.Number >= 2 && data.Outcome == events.OutcomeUnknown && data.Call != "" && data.Basis != events.Observed
	for i := range c.breached {
		b := &c.breaches[i]
		f, first := r.raise(step, b.why.of, findingKey{b.why.name, c.judged, stage, b.severity}, data.Target)
		if first || f.needsCandidate() {
			rule, message := r.explain(&c, b)
			f.offer(description{step.Position, rule, message, b.approval, !mayBeSettled}, first)
		}
		if mayBeSettled {
			added.Findings, added.Target = append(added.Findings, f.ID), clip(data.Target, maxTextBytes)
		}
	}
	if c.observation != nil {
		r.awaitReport(&c, stage, step)
	} else if r.logic.Number >= 2 && data.Basis != events.Observed {
		r.remember(&c, step)
	}
	if data.Outcome == events.Blocked {
		r.settle(data, step)
		return
	}
	if c.approval == Approved && !c.approvedByReport {
		r.takeUse(c.checkpoint, clipName(data.Call), step)
	}
	if mayBeSettled {
		r.awaitOutcome(clipName(data.Call), added)
	}
	r.use(c.object, step)
	r.checkRiskTags(data.Risk, c.stage, step)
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
		verdict.Breaches = append(verdict.Breaches, Breach{b.why.of, b.why.name, b.severity, rule, message})
	}
	return verdict
}
