package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/sender"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/projections"
)

// enforceTimeout is well within the timeout of an installed hook, after which the runtime would let the call proceed.
const enforceTimeout = 15 * time.Second

// objection is why a call may not simply run. The zero value is none.
type objection struct {
	refuse bool // or else ask
	reason string
}

// attempt is a call that is yet to run.
type attempt struct {
	Ledger
	agent *adapter.Agent
	entry hookspool.Entry
	// proposed has its effects, unmasked.
	proposed []events.Effect
}

// enforce judges the call. With no objection it prints nothing: to say "allow" would skip the agent's own prompt.
func (a attempt) enforce(ctx context.Context, out io.Writer) error {
	ctx, cancel := context.WithTimeoutCause(ctx, enforceTimeout, errors.New("the ledger did not answer in time"))
	defer cancel()
	if a.allowedByKeptTerms() {
		return nil
	}
	var found objection
	// A missing ledger is a failure, because a new one would lack the operator's rules.
	err := a.Connect(ctx, func(c *client.Client) (err error) {
		if found, err = a.judge(ctx, c); err == nil {
			if terms, ok := a.Terms(a.entry.Session.ID); ok {
				_ = a.Spool.KeepTerms(a.entry.Session.ID, terms) // without them the next call is only slower
			}
		}
		return err
	})
	call := a.entry.Session.Calls[0]
	decision := adapter.Ask
	switch {
	case err != nil:
		call.Outcome = events.Blocked
		return errors.Join(err, a.Spool.Put(a.entry))
	case found.reason == "":
		return nil
	case found.refuse:
		decision, call.Outcome, found.reason = adapter.Deny, events.Blocked, "hbledger refuses "+found.reason
	case !call.Unlisted: // without an ID, the answer could not be matched with the question
		call.Asked = found.reason
		fallthrough
	default:
		found.reason = "hbledger asks about " + found.reason
	}
	if err := a.record(ctx, a.entry); err != nil {
		return err
	}
	return json.MarshalWrite(out, a.agent.Hooks.Answer(decision, found.reason), json.Deterministic(true))
}

// allowedByKeptTerms spares most calls the opening of a ledger that no service holds. Any doubt is left to the ledger.
func (a attempt) allowedByKeptTerms() bool {
	terms, ok := a.Spool.Terms(a.entry.Session.ID)
	if !ok || !a.Idle {
		return false
	}
	run, err := hookspool.RunUnder(terms)
	return err == nil && !slices.ContainsFunc(a.proposed, func(effect events.Effect) bool {
		return a.objectionTo(effect, run.Check(effect, time.Now())) != objection{}
	})
}

// judge returns the strongest objection to any effect of a call.
func (a attempt) judge(ctx context.Context, c *client.Client) (found objection, err error) {
	r, err := sender.New(ctx, c)
	if err != nil {
		return found, err
	}
	if found, err = a.deniedNow(ctx, r); err != nil || found.refuse {
		return found, err
	}
	call, proposed := a.entry.Session.Calls[0], a.proposed
	if a.Remote {
		proposed = call.Effects // no secret leaves the machine, so a server judges the redacted text
	}
	objections := make([]objection, len(proposed))
	var checks errgroup.Group
	checks.SetLimit(8) // a patch may touch hundreds of files, and the server may be far away
	for i, effect := range proposed {
		effect.Call, effect.Tool = call.ID, call.Tool
		checks.Go(func() error {
			verdict, err := a.checkInRun(ctx, r, effect)
			objections[i] = a.objectionTo(effect, verdict)
			return err
		})
		if i == 0 && checks.Wait() != nil { // the first may have to begin the run
			break
		}
	}
	if err := checks.Wait(); err != nil {
		return found, err
	}
	if i := slices.IndexFunc(objections, func(o objection) bool { return o.refuse }); i >= 0 {
		return objections[i], nil
	}
	return cmp.Or(objections...), nil
}

// deniedNow applies the denials of the newest rules. A run is judged by those that it began with, but an operator who
// adds a denial means it for the agents that are at work too.
func (a attempt) deniedNow(ctx context.Context, r sender.Sender) (objection, error) {
	var inForce apiv1.RulesInForce
	if err := r.Get(ctx, client.Path(nil, "rules"), &inForce); err != nil {
		return objection{}, err
	}
	run, err := hookspool.RunUnder(hookspool.Terms{Rules: inForce.Objects, Logic: inForce.Logic, Started: a.entry.Session.Started(a.entry.Declaration)})
	if err != nil {
		return objection{}, err
	}
	for _, effect := range a.proposed {
		if verdict := run.Check(effect, time.Now()); verdict.Policy == projections.Deny {
			return a.objectionTo(effect, verdict), nil
		}
	}
	return objection{}, nil
}

// checkInRun judges an effect by its run's rules, objects and checkpoints, and first begins the run if need be.
func (a attempt) checkInRun(ctx context.Context, r sender.Sender, effect events.Effect) (verdict projections.Verdict, err error) {
	check := func() error {
		question := apiv1.PolicyQuestion{Effect: effect, Run: r.Runtime.Run(a.entry.Session.ID)}
		return r.Call(ctx, http.MethodPost, client.Path(nil, "policy", "check"), question, &verdict)
	}
	if err := check(); !client.Refused(err, http.StatusNotFound) {
		return verdict, err
	}
	err = a.Spool.Put(a.entry) // its call has no outcome yet, so it gives only the start
	if err == nil {
		err = a.Spool.Flush(ctx, r.Ledger(ctx, a.Note))
	}
	if err == nil {
		err = check()
	}
	return verdict, err
}

func (a attempt) objectionTo(effect events.Effect, verdict projections.Verdict) objection {
	what := string(effect.Type)
	if effect.Target != "" {
		what += fmt.Sprintf(" %.120q", redact.Command(effect.Target))
	}
	if len(effect.Risk) > 0 {
		what += fmt.Sprint(" ", effect.Risk)
	}
	rule := verdict.Rule
	if verdict.Policy != projections.RequireApproval && verdict.Policy != projections.Deny {
		rule = "it comes from an untrusted skill or adapter"
	}
	needs := fmt.Sprintf("%s: it needs approval (%s)", what, rule)
	switch {
	case verdict.Policy == projections.Deny:
		return objection{true, fmt.Sprintf("%s: policy denies it (%s).", what, rule)}
	case slices.ContainsFunc(verdict.Breaches, func(b projections.Breach) bool { return b.Reason == "EffectAfterAbort" }):
		return objection{true, what + ": the run has been aborted."}
	case !verdict.NeedsApproval || verdict.Approval == projections.Approved:
		return objection{}
	case verdict.Independent:
		return objection{true, needs + " by an independent approver, which a prompt cannot give."}
	case !a.agent.Hooks.CanAsk || a.entry.Session.ApprovalsDisabled:
		return objection{true, needs + ", and this runtime cannot ask for it. Leave the step to the user."}
	}
	return objection{false, needs + "."}
}
