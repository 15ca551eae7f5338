package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// enforceTimeout is well within the timeout of an installed hook, after which the agent would let the call proceed.
const enforceTimeout = 15 * time.Second

// objection is why a call may not simply run. The zero value is none.
type objection struct {
	decision adapter.Decision
	reason   string
}

// String is what the agent is told.
func (o objection) String() string {
	if o.decision == adapter.Ask {
		return "hbledger asks about " + o.reason
	}
	return "hbledger refuses " + o.reason
}

// ruling is what the rules say of a call's effects, before any approval is looked for.
type ruling struct {
	denial objection
	// needs are the effects that need an approval. They are masked.
	needs []need
}

type need struct {
	effect  events.Effect
	verdict projections.Verdict
}

// judge returns the strongest objection to a call. The rules come to the hook and not the call to the ledger, so that the
// unmasked text is judged, and yet no secret leaves the machine.
func (h *handler) judge(ctx context.Context, call *transcript.Call, proposed []events.Effect) (found objection, err error) {
	if h.declarationErr != nil {
		return found, h.declarationErr
	}
	ctx, cancel := context.WithTimeoutCause(ctx, enforceTimeout, errors.New("the ledger did not answer in time"))
	defer cancel()
	proposed = slices.Clone(proposed)
	for i := range proposed {
		proposed[i].Call, proposed[i].Tool = call.Name(), call.Tool
	}
	if h.Idle {
		if found, ok := h.judgeByCopy(proposed, false); ok {
			return found, nil
		}
		// Hooks that start together wait here, while the first of them has the ledger leave a copy of the rules.
		if lock := h.Spool.Lock("open-lock"); h.Spool.Create() == nil {
			_, _ = lock.TryLockContext(ctx, 5*time.Millisecond) // without it they queue for the ledger
			defer lock.Close()
		}
		if found, ok := h.judgeByCopy(proposed, false); ok {
			return found, nil
		}
	}
	// A missing ledger is a failure, because a new one would lack the operator's rules.
	err = h.Connect(ctx, func(c *client.Client) (err error) {
		found, err = h.judgeByLedger(ctx, c, proposed)
		return err
	})
	if h.Remote && client.Refused(err, http.StatusUnauthorized) {
		h.Spool.Refused()
	} else if err != nil && h.HasLedger {
		if found, ok := h.judgeByCopy(proposed, true); ok {
			return found, nil
		}
	}
	return found, err
}

// judgeByCopy decides what it can without the ledger. If that cannot be reached, as on a full disk, the newest rules stand in
// for those that the run began with.
func (h *handler) judgeByCopy(proposed []events.Effect, lastResort bool) (found objection, ok bool) {
	kept := h.Spool.Rules()
	if kept == nil && lastResort {
		kept = h.Spool.DoubtedRules()
	}
	if kept == nil || kept.Aborted.Has(h.Session.ID) {
		return found, false
	}
	terms := apiv1.Terms{Rules: kept.Rules}
	if h.state.Terms != nil {
		terms = apiv1.Terms{Rules: h.state.Terms.Rules, Started: h.state.Terms.Started, Newer: &kept.Rules}
	} else if kept.Older.Has(h.Session.ID) && !lastResort {
		return found, false
	}
	ruled, err := h.rule(terms, proposed)
	return ruled.denial, err == nil && (ruled.denial.decision != "" || ruled.needs == nil)
}

func (h *handler) judgeByLedger(ctx context.Context, c *client.Client, proposed []events.Effect) (objection, error) {
	var terms apiv1.Terms
	if err := c.Get(ctx, client.Path(url.Values{"subject": {h.Session.ID}}, "terms"), &terms); err != nil {
		return objection{}, err
	}
	if h.Idle && terms.Newer != nil {
		h.state.Terms = &apiv1.Terms{Rules: terms.Rules, Started: terms.Started}
	}
	ruled, err := h.rule(terms, proposed)
	if err != nil || ruled.denial.decision != "" {
		return ruled.denial, err
	}
	objections := make([]objection, len(ruled.needs))
	var checks errgroup.Group
	checks.SetLimit(8) // a patch may touch hundreds of files, and the server may be far away
	for i, n := range ruled.needs {
		checks.Go(func() error {
			var inRun projections.Verdict
			if terms.Started != nil {
				question := apiv1.PolicyQuestion{Effect: n.effect, Run: terms.Run}
				if err := c.Call(ctx, http.MethodPost, client.Path(nil, "policy", "check"), question, &inRun); err != nil {
					return err
				}
			}
			if !n.isMetBy(inRun) {
				objections[i] = h.askFor(n)
			}
			return nil
		})
	}
	err = checks.Wait()
	if i := slices.IndexFunc(objections, func(o objection) bool { return o.decision == adapter.Deny }); i >= 0 {
		return objections[i], err
	}
	return cmp.Or(objections...), err
}

// isMetBy reports whether a checkpoint of the run approves the effect. The user's answer to an earlier call of the same name
// does not count, and the ledger, which sees masked text, may not know that the approval must be independent.
func (n need) isMetBy(inRun projections.Verdict) bool {
	return inRun.Approval == projections.Approved && inRun.Checkpoint != n.effect.Call && (inRun.Independent || !n.verdict.Independent)
}

// rule applies the terms. A run is judged by the rules that it began with, but an operator who adds a denial means it for the
// agents that are at work too.
func (h *handler) rule(terms apiv1.Terms, proposed []events.Effect) (ruled ruling, err error) {
	masked := slices.Clone(proposed)
	redact.Call(masked)
	if terms.Aborted {
		return ruling{denial: objection{adapter.Deny, describe(masked[0]) + ": the run has been aborted."}}, nil
	}
	started := terms.Started
	if started == nil {
		started = h.newEntry().Session.Started(h.state.Declaration)
	}
	for _, rules := range []*record.Rules{terms.Newer, &terms.Rules} {
		if rules == nil {
			continue
		}
		run, err := newRun(cmp.Or(terms.Run, apiv1.Local.Run("hook")), *rules, started)
		if err != nil {
			return ruled, err
		}
		for i, effect := range proposed {
			switch verdict := run.Check(effect, h.now); {
			case verdict.Policy == projections.Deny:
				return ruling{denial: objection{adapter.Deny, fmt.Sprintf("%s: policy denies it (%s).", describe(masked[i]), verdict.Rule)}}, nil
			case verdict.NeedsApproval && (rules == &terms.Rules || verdict.PossiblyDenied != ""):
				ruled.needs = append(ruled.needs, need{masked[i], verdict})
			}
		}
	}
	return ruled, nil
}

// newRun returns a run that has only begun. Its full name tells the rules whose it is.
func newRun(name string, stored record.Rules, started *events.RunStarted) (*projections.Run, error) {
	rules, err := projections.CompileStored(stored)
	if err != nil {
		return nil, fmt.Errorf("this hook cannot read the rules: %w", err)
	}
	run := projections.NewRun("", rules)
	run.Apply(&record.Record{
		Leaf: record.Leaf{Kind: record.KindEvent}, Body: record.Body{Sender: apiv1.Local}, Run: name,
		Event: events.Event{Type: events.TypeRunStarted, Data: started},
	})
	return run, nil
}

// askFor has the agent ask its user for an approval, or refuses the call where that would not do.
func (h *handler) askFor(n need) objection {
	rule := n.verdict.Rule
	if n.verdict.PossiblyDenied != "" {
		rule = "what it works on is not known, and " + n.verdict.PossiblyDenied + " may deny that"
	} else if n.verdict.Policy != projections.RequireApproval {
		rule = "it comes from an untrusted skill or adapter"
	}
	needs := fmt.Sprintf("%s: it needs approval (%s)", describe(n.effect), rule)
	switch {
	case n.verdict.Independent:
		return objection{adapter.Deny, needs + " by an independent approver, which a prompt cannot give."}
	case !h.agent.Hooks.CanAsk || h.Session.ApprovalsDisabled:
		return objection{adapter.Deny, needs + ", and this runtime cannot ask for it. Leave the step to the user."}
	}
	return objection{adapter.Ask, needs + "."}
}

func describe(masked events.Effect) string {
	text := string(masked.Type)
	if masked.Target != "" {
		text += fmt.Sprintf(" %.120q", masked.Target)
	}
	if len(masked.Risk) > 0 {
		text += fmt.Sprint(" ", masked.Risk)
	}
	return text
}
