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
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/sender"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// ledgerTimeout is for one exchange with the ledger. It is well within the timeout of an installed hook.
const ledgerTimeout = 15 * time.Second

var errNoAnswer = errors.New("the ledger did not answer in time")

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

func refusal(masked events.Effect, format string, args ...any) objection {
	return objection{adapter.Deny, toolcall.NameEffect(masked) + ": " + fmt.Sprintf(format, args...)}
}

// ruling is what the rules say of a call's effects.
type ruling struct {
	denial objection
	// needs are the effects that need an approval. They are masked.
	needs []need
	// logic is the version that judges the run. offline says that the rules are cached ones, of a server that is away.
	logic   uint64
	offline bool
}

type need struct {
	effect  events.Effect
	verdict projections.Verdict
}

// why names what asks for the approval.
func (n need) why() string {
	switch {
	case n.verdict.PossiblyDenied != "":
		return "what it works on is not known, and " + n.verdict.PossiblyDenied + " may deny that"
	case n.verdict.Policy != projections.RequireApproval:
		return "it comes from an untrusted skill or adapter"
	}
	return n.verdict.Rule
}

// String says what is needed, and why.
func (n need) String() string {
	if n.verdict.Independent {
		return "it needs the approval of an independent approver (" + n.why() + ")"
	}
	return "it needs approval (" + n.why() + ")"
}

// strictest returns the need that decides who must approve the call: the first that wants an independent approver, or else the first.
func (r ruling) strictest() need {
	return r.needs[max(0, slices.IndexFunc(r.needs, func(n need) bool { return n.verdict.Independent }))]
}

// needsApprover reports whether a ruling leaves the call to an approver, since no prompt of the agent's would do.
func (h *handler) needsApprover(r ruling) bool {
	return r.needs != nil && (r.strictest().verdict.Independent ||
		!h.agent.Hooks.CanAsk || h.Session.ApprovalsDisabled || h.Unattended != nil && h.Unattended())
}

// judge returns the strongest objection to a call. The rules come to the hook and not the call to the ledger, so that the
// unmasked text is judged, and yet no secret leaves the machine.
func (h *handler) judge(ctx context.Context, call *transcript.Call, slot string, proposed []events.Effect) (objection, error) {
	if h.declarationErr != nil {
		return objection{}, h.declarationErr
	}
	proposed = slices.Clone(proposed)
	for i := range proposed {
		proposed[i].Call, proposed[i].Tool = call.Name(), call.Tool
	}
	find := h.ruleInDirectory
	if h.Remote {
		find = h.ruleWithServer
	}
	ruled, err := find(ctx, proposed)
	if err != nil || ruled.needs == nil || h.Nested && isApprovedStep(call, ruled.needs) {
		return ruled.denial, err
	}
	switch n := ruled.strictest(); {
	case !h.needsApprover(ruled):
		return objection{adapter.Ask, fmt.Sprintf("%s: %s.", toolcall.NameEffect(n.effect), n)}, nil
	case ruled.offline:
		return refusal(n.effect, "%s, and the ledger's server cannot be reached to ask for it. Go on with other work, and try again later.", n), nil
	case ruled.logic < 2:
		return refusal(n.effect, "%s, and this session's run is judged by logic 1, which has no approvals for one call. Leave the step to the user, "+
			"or to a new session once `hbledger apply` has put the rules under the newest logic.", n), nil
	}
	return h.newApproval(call, slot, proposed, ruled).obtain(ctx)
}

// isApprovedStep reports whether a step of a call needs only what an approver has released with the call.
func isApprovedStep(call *transcript.Call, needs []need) bool {
	return call.Digest != "" && !slices.ContainsFunc(needs, func(n need) bool {
		return !slices.ContainsFunc(call.Effects, func(e events.Effect) bool { return e.Type == n.effect.Type && e.Target == n.effect.Target })
	})
}

// withLedger calls use with the ledger, for no longer than timeout.
func (h *handler) withLedger(ctx context.Context, timeout time.Duration, use func(context.Context, *client.Client) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errNoAnswer)
	defer cancel()
	err := h.Connect(ctx, func(c *client.Client) error { return use(ctx, c) })
	if h.Remote && client.Refused(err, http.StatusUnauthorized) {
		h.Spool.Refused(err)
	}
	return err
}

// fetchTerms asks what the session's next call is judged by. The question may have more in it.
func (h *handler) fetchTerms(ctx context.Context, c *client.Client, question url.Values) (terms apiv1.Terms, err error) {
	question.Set("subject", h.Session.ID)
	if err := c.Get(ctx, client.Path(question, "terms"), &terms); err != nil {
		return terms, err
	}
	if h.Remote {
		h.Spool.CacheTerms(h.Session.ID, terms)
	} else if h.Idle && terms.Newer != nil {
		h.state.Terms = &apiv1.Terms{Rules: terms.Rules, Started: terms.Started}
	}
	return terms, nil
}

// ruleByLedger leaves out the needs that the run's checkpoints meet already.
func (h *handler) ruleByLedger(ctx context.Context, timeout time.Duration, proposed []events.Effect) (ruled ruling, err error) {
	err = h.withLedger(ctx, timeout, func(ctx context.Context, c *client.Client) error {
		terms, err := h.fetchTerms(ctx, c, url.Values{})
		if err == nil {
			ruled, err = h.ruleByTerms(terms, proposed)
		}
		if err != nil || ruled.needs == nil || terms.Started == nil {
			return err
		}
		unmet, approving, err := checkInRun(ctx, c, terms.Run, ruled.needs)
		if err == nil && unmet == nil && ruled.logic >= 2 { // those may have few uses, which another call must not take too
			if err = h.claimUses(ctx, c, proposed[0].Call, approving); err == nil {
				unmet, _, err = checkInRun(ctx, c, terms.Run, ruled.needs)
			}
		}
		ruled.needs = unmet
		return err
	})
	return ruled, err
}

// checkInRun returns the needs that no checkpoint of the run meets, and the checkpoints that meet the others.
func checkInRun(ctx context.Context, c *client.Client, run string, needs []need) (unmet []need, approving []string, err error) {
	verdicts := make([]projections.Verdict, len(needs))
	var checks errgroup.Group
	checks.SetLimit(8) // a patch may touch hundreds of files, and the server may be far away
	for i, n := range needs {
		checks.Go(func() error {
			return c.Call(ctx, http.MethodPost, client.Path(nil, "policy", "check"), apiv1.PolicyQuestion{Effect: n.effect, Run: run}, &verdicts[i])
		})
	}
	err = checks.Wait()
	for i, n := range needs {
		if !n.isMetBy(verdicts[i]) {
			unmet = append(unmet, n)
		} else if !slices.Contains(approving, verdicts[i].Checkpoint) {
			approving = append(approving, verdicts[i].Checkpoint)
		}
	}
	return unmet, approving, err
}

// isMetBy reports whether a checkpoint of the run approves the effect. The user's answer to an earlier call of the same name
// does not count, and the ledger, which sees masked text, may not know that the approval must be independent.
func (n need) isMetBy(inRun projections.Verdict) bool {
	return inRun.Approval == projections.Approved && inRun.Checkpoint != n.effect.Call && (inRun.Independent || !n.verdict.Independent)
}

func (h *handler) claimUses(ctx context.Context, c *client.Client, call string, checkpoints []string) error {
	s, err := sender.New(ctx, c)
	for _, name := range checkpoints {
		if err == nil {
			err = s.Send(ctx, h.Session.UseEvent(name, call, ""))
		}
	}
	return err
}

// errUnreadableRules is for rules that have words of a later release.
var errUnreadableRules = errors.New("this hook cannot read the rules")

// ruleByTerms judges on this machine. A run is judged by the rules that it began with, but an operator who adds a denial means it for the
// agents that are at work too.
func (h *handler) ruleByTerms(terms apiv1.Terms, proposed []events.Effect) (ruled ruling, err error) {
	masked := slices.Clone(proposed)
	redact.Call(masked)
	if terms.Aborted {
		return ruling{denial: refusal(masked[0], "the run has been aborted.")}, nil
	}
	started := terms.Started
	if started == nil {
		started = h.newEntry().Session.Started(h.state.Declaration)
	}
	for _, rules := range []*record.Rules{terms.Newer, &terms.Rules} {
		if rules == nil {
			continue
		}
		compiled, err := projections.CompileStored(*rules)
		if err != nil {
			return ruled, fmt.Errorf("%w: %w", errUnreadableRules, err)
		}
		run := projections.NewStartedRun(cmp.Or(terms.Run, apiv1.Local.Run("hook")), compiled, started)
		ruled.logic = run.Logic()
		for i, effect := range proposed {
			switch verdict := run.Check(effect, h.now); {
			case verdict.Policy == projections.Deny:
				return ruling{denial: refusal(masked[i], "policy denies it (%s).", verdict.Rule)}, nil
			case verdict.NeedsApproval && (rules == &terms.Rules || verdict.PossiblyDenied != ""):
				ruled.needs = append(ruled.needs, need{masked[i], verdict})
			}
		}
	}
	return ruled, nil
}
