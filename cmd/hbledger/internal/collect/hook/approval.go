package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/sender"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
	"github.com/huoban-ledger/hbledger/projections"
)

// approval gets an approver's decision on one call. What always holds:
//
//  1. The ledger has the state. A retry finds its checkpoint by the call's digest, whichever process asks.
//  2. The call runs only after the ledger has shown that it holds the checkpoint's one use.
//  3. Each look at the checkpoint holds the spool's lock, so two hooks never request one twice. No lock is held between
//     looks, neither the spool's nor the data directory's.
//  4. Whatever else ends the wait refuses the call.
type approval struct {
	*handler
	call     *transcript.Call
	slot     string
	proposed []events.Effect
	ruled    ruling
	need     need
	digest   string

	// awaited is the checkpoint as it stood when it was last found waiting, in the run of this full name.
	awaited apiv1.CallApproval
	run     string
	// claimed names the checkpoint whose use this hook has asked for.
	claimed string
	// settled says that the wait is over, and objection is then the answer.
	settled   bool
	objection objection
}

const timeLayout = "2006-01-02 15:04 MST"

func (h *handler) newApproval(call *transcript.Call, slot string, proposed []events.Effect, ruled ruling) *approval {
	return &approval{handler: h, call: call, slot: slot, proposed: proposed, ruled: ruled, need: ruled.strictest()}
}

// obtain opens the call's checkpoint or finds it, and waits for the decision for as long as the hook may.
func (a *approval) obtain(ctx context.Context) (_ objection, err error) {
	if a.digest, err = a.digestOf(a.proposed); err != nil {
		return objection{}, err
	}
	// A checkpoint must follow its run's start, which a call without an outcome gives if it is missing.
	if err := a.put(a.newEntry(a.call)); err != nil {
		return objection{}, err
	}
	a.state.Begun = true
	if err := a.withLedger(ctx, ledgerTimeout, a.advance); err != nil || a.settled {
		return a.objection, err
	}
	waiting, cancel := context.WithDeadline(ctx, a.now.Add(a.limits().wait))
	defer cancel()
	for waiting.Err() == nil {
		// Other hooks of the session go on meanwhile, and must not lose what they save to this one's older state.
		a.forgetCall()
		a.saveState()
		err := a.awaitChange(waiting)
		a.loadState()
		if waiting.Err() != nil {
			break
		} else if err == nil {
			err = a.withLedger(ctx, ledgerTimeout, a.advanceIfUnchanged)
		}
		switch {
		case a.settled && err == nil:
			return a.objection, nil
		case isAway(ctx, err): // the checkpoint is kept, and the server may be back in time
			sleep(waiting, time.Second)
		case err != nil:
			return objection{}, err
		}
	}
	return a.refuseForNow(), nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// awaitChange returns when the checkpoint may have been decided, or ctx ends.
func (a *approval) awaitChange(ctx context.Context) error {
	const (
		longPoll = 25 * time.Second
		// leastPause keeps a service that answers at once, or a busy directory, from being asked in a tight loop.
		leastPause = 200 * time.Millisecond
	)
	sleep(ctx, leastPause)
	c := a.awaited.Checkpoint
	question := url.Values{"checkpoint": {c.Name}}
	if c.Decision != nil {
		question.Set("after", strconv.FormatUint(c.Decision.Position, 10))
	}
	for ctx.Err() == nil {
		var state events.Decision
		inProcess, revision := false, a.Revision()
		if err := a.withLedger(ctx, longPoll+ledgerTimeout, func(ctx context.Context, ledger *client.Client) error {
			// A ledger that this process has opened is locked, and `decide` could not get at it.
			question.Del("wait")
			if inProcess = ledger.IsInProcess(); !inProcess {
				question.Set("wait", longPoll.String())
			}
			return ledger.Get(ctx, client.Path(question, "runs", a.run, "decision"), &state)
		}); err != nil || !inProcess || state.Expired || state.Action != "" && (c.Decision == nil || state.Position > c.Decision.Position) {
			return err
		}
		for end := time.Now().Add(longPoll); ctx.Err() == nil && time.Now().Before(end); {
			if sleep(ctx, leastPause); a.Revision() != revision {
				break
			}
		}
	}
	return nil
}

// advanceIfUnchanged first reads the call anew, since a branch, a remote or a link may have changed during the wait.
func (a *approval) advanceIfUnchanged(ctx context.Context, c *client.Client) error {
	_, proposed := a.readCall(a.Dir, &a.state.History)
	if digest, err := a.digestOf(proposed); err != nil {
		return err
	} else if digest != a.digest {
		a.refuse("what the call would do has changed while it waited for checkpoint %s, as by another branch or remote. Try again to ask for it as it is now.", a.awaited.Checkpoint.Name)
		return nil
	}
	return a.advance(ctx, c)
}

// advance takes the checkpoint as far as it can without waiting.
func (a *approval) advance(ctx context.Context, c *client.Client) error {
	s, err := a.Send(ctx, c) // an earlier token may have left the run's start
	if err != nil {
		return err
	}
	return a.Spool.Hold(ctx, s.Ledger(ctx, a.Note), func() error {
		const maxSteps = 4 // to request or to claim, and to see the result, perhaps from a replica that lags
		for range maxSteps {
			terms, err := a.fetchTerms(ctx, c, url.Values{"callDigest": {a.digest}, "call": {a.call.Name()}})
			if err != nil {
				return err
			} else if wrote, err := a.step(ctx, s, terms); err != nil || !wrote {
				return err
			}
		}
		return errors.New("the run takes no checkpoint, as when it is erased or past one of its limits; start a new session")
	})
}

// step acts on the latest checkpoint for the call's digest, and says whether it has written to the ledger.
func (a *approval) step(ctx context.Context, s sender.Sender, terms apiv1.Terms) (wrote bool, err error) {
	ruled, err := a.ruleByTerms(terms, a.proposed) // which may have been applied, or the run aborted, during the wait
	latest, c := terms.Approval, terms.Approval.Checkpoint
	waited := a.awaited.Checkpoint != nil
	switch {
	case err != nil:
		return false, err
	case c != nil && c.Decision != nil && c.Decision.Action == events.Abort:
		a.refuse("%s aborted the run at checkpoint %s%s Stop, and tell the user.", c.Decision.Sender.Name, c.Name, comment(c.Decision))
	case ruled.denial.decision != "":
		a.settled, a.objection = true, ruled.denial
	case c == nil:
		return true, a.request(ctx, s, 1)
	case latest.HasUse && isApproved(c) && (a.claimed == c.Name || a.isUnderWay()):
		return false, a.release()
	case waited && (c.Name != a.awaited.Checkpoint.Name || c.Uses > 0):
		a.refuse("checkpoint %s was approved for one run of this call, and another call has made that. If it must run again, try again to ask for a new approval.", a.awaited.Checkpoint.Name)
	case waited && latest.Expired:
		a.refuse("%s, and checkpoint %s expired at %s. Try again to ask anew.", a.need, c.Name, c.ExpiresAt.Format(timeLayout))
	case latest.Expired, c.Uses > 0, !a.mayDecide(c.Decider), slices.Contains(a.state.Answered, c.Name) && isSentBack(c):
		return true, a.request(ctx, s, latest.Rounds+1)
	case c.Waits():
		a.awaited, a.run = latest, terms.Run
	case isApproved(c):
		a.claimed = c.Name
		return true, s.Send(ctx, a.Session.UseEvent(c.Name, a.call.Name(), a.digest))
	case isSentBack(c):
		a.state.NoteAnswered(c.Name)
		did := map[events.Action]string{events.RequestChanges: "asked for changes at", events.Skip: "skipped"}[c.Decision.Action]
		a.refuse("%s %s checkpoint %s%s Trying again asks for a new approval.", c.Decision.Sender.Name, did, c.Name, comment(c.Decision))
	default:
		a.refuse("%s rejected checkpoint %s%s Do not try it again or in another way; tell the user.", c.Decision.Sender.Name, c.Name, comment(c.Decision))
	}
	return false, nil
}

func isApproved(c *projections.Checkpoint) bool {
	return !c.Waits() && c.Decision.Action == events.Approve
}

func isSentBack(c *projections.Checkpoint) bool {
	return c.Decision != nil && toolcall.InvitesRetry(c.Decision.Action)
}

// comment ends a sentence about a decision.
func comment(d *projections.Decision) string {
	if d.Comment == "" {
		return "."
	}
	return `, with the comment "` + apiv1.OneLine(redact.Text(d.Comment)) + `".`
}

func (a *approval) decider() events.Decider { return toolcall.Decider(a.need.verdict.Independent) }

// mayDecide reports whether an approval by a checkpoint's decider is enough for this call.
func (a *approval) mayDecide(d events.Decider) bool {
	return d == events.DeciderIndependent || d == a.decider()
}

func (a *approval) request(ctx context.Context, s sender.Sender, round int) error {
	return s.Send(ctx, a.Session.RequestEvent(toolcall.Request(a.digest, round, a.decider(), a.details(), time.Now())))
}

// isUnderWay reports whether another hook has just released this very call, as where two settings files have the hook. A
// later call that only has the same ID gets no second run.
func (a *approval) isUnderWay() bool {
	attempt := a.Spool.Attempt(a.Session, a.slot)
	return attempt != nil && attempt.Session.Calls[0].Digest == a.digest && !attempt.Session.Calls[0].Ran
}

// release lets the call run. Its attempt is spooled while the lock is held, for [approval.isUnderWay].
func (a *approval) release() error {
	if a.call.Digest = a.digest; !a.Nested {
		a.call.Time = time.Now().UTC()
	}
	err := a.keepAttempt(a.call, a.slot)
	a.settled = err == nil
	return err
}

func (a *approval) refuse(format string, args ...any) {
	a.settled, a.objection, a.call.Digest = true, refusal(a.need.effect, format, args...), a.digest
}

func (a *approval) refuseForNow() objection {
	c := a.awaited.Checkpoint
	where := cmp.Or(a.awaited.Link, "`hbledger checkpoints` lists it")
	ownApproval := ""
	if c.Decision != nil {
		ownApproval = fmt.Sprintf(" The approval of %s does not count, since it must be a second person's.", c.Decision.Sender.Name)
	}
	a.refuse("%s, and checkpoint %s is waiting for that until %s (%s).%s Nothing has run. Tell the user, go on with other work, "+
		"and try again later with exactly the same call.", a.need, c.Name, c.ExpiresAt.Format(timeLayout), where, ownApproval)
	return a.objection
}
