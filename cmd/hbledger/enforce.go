package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/claudecode"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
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

// enforce judges a call that is yet to run. With no objection it prints nothing: to say "allow" would skip the
// runtime's own prompt.
func (a *app) enforce(ctx context.Context, entry hookspool.Entry, proposed []events.Effect) error {
	ctx, cancel := context.WithTimeoutCause(ctx, enforceTimeout, errors.New("the ledger did not answer in time"))
	defer cancel()
	spool, err := a.spool()
	if err != nil {
		return err
	} else if a.allowedByKeptTerms(spool, entry.Session, proposed) {
		return nil
	}
	var found objection
	// A missing ledger is a failure, because a new one would lack the operator's rules.
	err = a.connect(ctx, reads, func(s session) (err error) {
		if found, err = a.object(ctx, s, entry, proposed); err == nil && s.service != nil {
			if terms, ok := s.service.Terms(apiv1.Local.Run(entry.Session.ID)); ok {
				_ = spool.KeepTerms(entry.Session.ID, terms) // without them the next call is only slower
			}
		}
		return err
	})
	call := entry.Session.Calls[0]
	decision := "ask"
	switch {
	case err != nil:
		call.Outcome = events.Blocked
		return errors.Join(err, spool.Put(entry))
	case found.reason == "":
		return nil
	case found.refuse:
		decision, call.Outcome, found.reason = "deny", events.Blocked, "hbledger refuses "+found.reason
	case !call.Unlisted: // without an ID, the answer could not be matched with the question
		call.Asked = found.reason
		fallthrough
	default:
		found.reason = "hbledger asks about " + found.reason
	}
	if err := a.record(ctx, entry); err != nil {
		return err
	}
	return json.MarshalWrite(a.stdout, map[string]map[string]string{"hookSpecificOutput": {
		"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": found.reason,
	}}, json.Deterministic(true))
}

// allowedByKeptTerms spares most calls the opening of a ledger that no service holds. Any doubt is left to the ledger.
func (a *app) allowedByKeptTerms(spool hookspool.Spool, s *transcript.Session, proposed []events.Effect) bool {
	terms, ok := spool.Terms(s.ID)
	dir, err := a.dir()
	if _, served := dir.Service(); !ok || err != nil || served || !dir.HasLedger() {
		return false
	}
	run, err := hookspool.RunUnder(terms)
	return err == nil && !slices.ContainsFunc(proposed, func(effect events.Effect) bool {
		return objectionTo(effect, run.Check(effect, time.Now()), s) != objection{}
	})
}

// object returns the strongest objection to any effect of a call.
func (a *app) object(ctx context.Context, s session, entry hookspool.Entry, proposed []events.Effect) (found objection, err error) {
	r, err := asRuntime(ctx, s.Client)
	if err != nil {
		return found, err
	}
	if found, err = deniedNow(ctx, r, entry, proposed); err != nil || found.refuse {
		return found, err
	}
	call := entry.Session.Calls[0]
	if a.serverURL() != "" {
		proposed = call.Effects // no secret leaves the machine, so a server judges the redacted text
	}
	objections := make([]objection, len(proposed))
	var checks errgroup.Group
	checks.SetLimit(8) // a patch may touch hundreds of files, and the server may be far away
	for i, effect := range proposed {
		effect.Call, effect.Tool = call.ID, call.Tool
		checks.Go(func() error {
			verdict, err := a.checkInRun(ctx, r, entry, effect)
			objections[i] = objectionTo(effect, verdict, entry.Session)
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
func deniedNow(ctx context.Context, r runtimeClient, entry hookspool.Entry, proposed []events.Effect) (objection, error) {
	var inForce apiv1.RulesInForce
	if err := r.Get(ctx, client.Path(nil, "rules"), &inForce); err != nil {
		return objection{}, err
	}
	run, err := hookspool.RunUnder(hookspool.Terms{Rules: inForce.Objects, Started: entry.Session.Started(entry.Declaration)})
	if err != nil {
		return objection{}, err
	}
	for _, effect := range proposed {
		if verdict := run.Check(effect, time.Now()); verdict.Policy == projections.Deny {
			return objectionTo(effect, verdict, entry.Session), nil
		}
	}
	return objection{}, nil
}

// checkInRun judges an effect by its run's rules, objects and checkpoints, and first begins the run if need be.
func (a *app) checkInRun(ctx context.Context, r runtimeClient, entry hookspool.Entry, effect events.Effect) (verdict projections.Verdict, err error) {
	check := func() error {
		question := apiv1.PolicyQuestion{Effect: effect, Run: r.runtime.Run(entry.Session.ID)}
		return r.Call(ctx, http.MethodPost, client.Path(nil, "policy", "check"), question, &verdict)
	}
	if err := check(); !refusedAs(err, http.StatusNotFound) {
		return verdict, err
	}
	spool, err := a.spool()
	if err == nil {
		err = spool.Put(entry) // its call has no outcome yet, so it gives only the start
	}
	if err == nil {
		err = spool.Flush(ctx, a.drainTo(ctx, r))
	}
	if err == nil {
		err = check()
	}
	return verdict, err
}

func objectionTo(effect events.Effect, verdict projections.Verdict, s *transcript.Session) objection {
	what := string(effect.Type)
	if effect.Target != "" {
		what += fmt.Sprintf(" %q", report.Clip(redact.Command(effect.Target), 120))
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
	// Codex takes "ask" for "proceed".
	case s.Runtime != claudecode.Runtime || s.ApprovalsDisabled:
		return objection{true, needs + ", and this runtime cannot ask for it. Leave the step to the user."}
	}
	return objection{false, needs + "."}
}
