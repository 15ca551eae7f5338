package projections

import (
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
)

// Policy.
//
// A rule matches when every key in its when matches, a list matching on any member. Among matching rules deny beats
// requireApproval beats allow. Where none matches, sensitive types and risky effects require approval and the rest are
// allowed. Only an operator's allow counts, and it matches a risky effect only if it names its risky tags. unknown
// always needs a checkpoint, unless it is denied.

// Ruling is what policy says of an effect.
type Ruling string

// The rulings.
const (
	Allow           Ruling = "allow"
	RequireApproval Ruling = "requireApproval"
	Deny            Ruling = "deny"
)

func (r Ruling) strength() int {
	switch r {
	case Deny:
		return 3
	case RequireApproval:
		return 2
	}
	return 1
}

type rule struct {
	ruling      Ruling
	label       string
	independent bool

	// A nil one of these was not given, and matches everything.
	sideEffects  *declaration
	capabilities []events.Ref
	targets      []*glob
	risk         []events.Risk
}

// The rules that stand where no other matches.
var (
	defaultAllow     = &rule{ruling: Allow, label: "the default"}
	defaultSensitive = &rule{ruling: RequireApproval, label: "the default for sensitive side effects"}
	defaultRisky     = &rule{ruling: RequireApproval, label: "the default for risky actions"}
	defaultUnknown   = &rule{ruling: RequireApproval, label: "the default for unknown side effects"}
)

// policy holds, for each type of the vocabulary, the rules that could match it.
type policy [typeCount][]*rule

func (p *policy) add(name string, spec *huoban.PolicySpec, byOperator bool) {
	label := "Policy " + quote(name)
	if !byOperator {
		label = "the runtime's " + label
	}
	for i, written := range spec.Rules {
		if written.Effect == "" || Ruling(written.Effect) == Allow && !byOperator {
			continue
		}
		compiled := &rule{
			ruling: Ruling(written.Effect), label: fmt.Sprintf("%s rule %d", label, i+1), independent: written.Independent,
			sideEffects: newDeclaration(written.When.SideEffects), capabilities: written.When.Capabilities, risk: written.When.Risk,
		}
		if written.When.Targets != nil {
			compiled.targets = newGlobs(written.When.Targets)
		}
		for index := range p {
			if compiled.sideEffects == nil || compiled.sideEffects.lists(index) {
				p[index] = append(p[index], compiled)
			}
		}
	}
	if Ruling(spec.Defaults.UnknownSideEffect) == Deny {
		index := typeIndex(events.Unknown)
		p[index] = append(p[index], &rule{ruling: Deny, label: label + " defaults.unknownSideEffect"})
	}
}

// wantsApprover reports whether an independent rule names a type, and asks nothing more of an effect than its target.
func (p *policy) wantsApprover(t events.SideEffect) bool {
	return p != nil && slices.ContainsFunc(p[typeIndex(t)], func(r *rule) bool {
		return r.independent && r.ruling == RequireApproval && r.sideEffects != nil && r.risk == nil && r.capabilities == nil
	})
}

func (rule *rule) matches(c *effectCase) bool {
	reading := globReading(rule.ruling != Allow)
	switch {
	case rule.risk != nil && !shares(rule.risk, c.Risk):
	case rule.capabilities != nil && (c.object == nil || !shares(rule.capabilities, c.object.capabilities)):
	case rule.ruling == Allow && c.risky && !rule.namesRisksOf(c):
	case rule.sideEffects != nil && !rule.sideEffects.covers(c, reading):
	case rule.targets != nil && !matchAny(rule.targets, c.cleanTarget(), reading):
	default:
		return true
	}
	return false
}

func (rule *rule) namesRisksOf(c *effectCase) bool {
	for _, tag := range c.Risk {
		if c.logic.IsRisky(tag) && !slices.Contains(rule.risk, tag) {
			return false
		}
	}
	return true
}

func shares[T comparable](a, b []T) bool {
	for _, member := range a {
		if slices.Contains(b, member) {
			return true
		}
	}
	return false
}

func (r *Run) judgePolicy(c *effectCase) {
	for _, p := range [...]*policy{r.rules.policy, r.setup.policy} {
		if p == nil {
			continue
		}
		for _, candidate := range p[c.index] {
			if !candidate.matches(c) {
				continue
			}
			stricter := c.rule == nil || candidate.ruling.strength() > c.rule.ruling.strength()
			if stricter || candidate.ruling == c.rule.ruling && candidate.independent && !c.rule.independent {
				c.rule = candidate
			}
			c.independent = c.independent || candidate.independent
		}
	}
	switch {
	case c.rule != nil && (c.rule.ruling != Allow || c.judged != events.Unknown):
	case c.risky:
		c.rule = defaultRisky
	case c.judged == events.Unknown:
		c.rule = defaultUnknown
	case c.judged.Sensitive():
		c.rule = defaultSensitive
	default:
		c.rule = defaultAllow
	}
	if c.rule.ruling == Deny {
		c.breach(deniedByPolicy)
	}
}

func explainDenied(c *effectCase) (rule, message string) {
	return c.rule.label, fmt.Sprintf("Saw %s, which %s denies; no approval can excuse it.", c.matched(), c.rule.label)
}

// matched describes the effect in a message about its rule, and says so if only doubt made the rule match.
func (c *effectCase) matched() string {
	if c.Target == "" && (c.rule.targets != nil || c.rule.sideEffects != nil && !c.rule.sideEffects.covers(c, permitting)) {
		return c.seen() + " with no target (so that it matches every glob)"
	}
	return c.seen()
}
