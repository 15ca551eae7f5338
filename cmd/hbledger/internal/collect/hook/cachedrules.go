package hook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/events"
)

// Judging without the ledger: by the copy of the rules that a data directory keeps, or by what a server last said.

// ruleInDirectory opens a ledger that no service holds only if the copy of its rules does not decide.
func (h *handler) ruleInDirectory(ctx context.Context, proposed []events.Effect) (ruling, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, ledgerTimeout, errNoAnswer)
	defer cancel()
	if h.Idle {
		if ruled, ok := h.ruleByCopy(proposed, false); ok {
			return ruled, nil
		}
		// Hooks that start together wait here, while the first of them has the ledger leave a copy of the rules.
		if lock := h.Spool.Lock("open-lock"); h.Spool.Create() == nil {
			_, _ = lock.TryLockContext(ctx, 5*time.Millisecond) // without it they queue for the ledger
			defer lock.Close()
		}
		if ruled, ok := h.ruleByCopy(proposed, false); ok {
			return ruled, nil
		}
	}
	// A missing ledger is a failure, because a new one would lack the operator's rules.
	ruled, err := h.ruleByLedger(ctx, ledgerTimeout, proposed)
	if err != nil && h.HasLedger {
		if ruled, ok := h.ruleByCopy(proposed, true); ok {
			return ruled, nil
		}
	}
	return ruled, err
}

// ruleByCopy decides what it can without the ledger. If that cannot be reached, as on a full disk, the newest rules stand in
// for those that the run began with.
func (h *handler) ruleByCopy(proposed []events.Effect, lastResort bool) (ruled ruling, ok bool) {
	kept := h.Spool.Rules()
	if kept == nil && lastResort {
		kept = h.Spool.StaleRules()
	}
	if kept == nil || kept.Aborted.Has(h.Session.ID) {
		return ruled, false
	}
	terms := apiv1.Terms{Rules: kept.Rules}
	if h.state.Terms != nil {
		terms = apiv1.Terms{Rules: h.state.Terms.Rules, Started: h.state.Terms.Started, Newer: &kept.Rules}
	} else if kept.Older.Has(h.Session.ID) && !lastResort {
		return ruled, false
	}
	ruled, err := h.ruleByTerms(terms, proposed)
	return ruled, err == nil && ruled.needs == nil
}

// A server that is away may not even refuse the connection. While cached rules can stand in, it gets cachedTimeout to
// answer, and for silenceMemory after it has failed to, only silentTimeout.
const (
	cachedTimeout = 2 * time.Second
	silentTimeout = 250 * time.Millisecond
	silenceMemory = time.Minute
)

// ruleWithServer asks the server, and if that is away goes by what it said within the time of --offline.
func (h *handler) ruleWithServer(ctx context.Context, proposed []events.Effect) (ruling, error) {
	answered, silent := h.Spool.ServerTimes()
	// A clock that was set back must not make the rules last longer.
	if age := time.Since(answered); age >= h.Offline || age < -time.Minute {
		ruled, err := h.ruleByLedger(ctx, ledgerTimeout, proposed)
		if isAway(ctx, err) && h.Offline > 0 && !answered.IsZero() {
			err = fmt.Errorf("%w; the cached rules are of %s, and --offline lets them stand in for only %s", err, answered.UTC().Format(timeLayout), h.Offline)
		}
		return ruled, err
	}
	timeout := cachedTimeout
	if silent.After(answered) && time.Since(silent) < silenceMemory {
		timeout = silentTimeout
	}
	ruled, err := h.ruleByLedger(ctx, timeout, proposed)
	if !isAway(ctx, err) {
		return ruled, err
	}
	timedOut := errors.Is(err, errNoAnswer)
	if timedOut && timeout == cachedTimeout {
		h.Spool.NoteSilence()
	}
	terms, found := h.Spool.CachedTerms(h.Session.ID)
	if !found {
		return ruled, err
	}
	cached, cachedErr := h.ruleByTerms(terms, proposed)
	if cached.offline = true; timedOut && h.needsApprover(cached) { // only the server can help, and it may just be slow
		if ruled, err := h.ruleByLedger(ctx, ledgerTimeout, proposed); !isAway(ctx, err) {
			return ruled, err
		}
	}
	return cached, cachedErr
}

// isAway reports whether a request failed for want of an answer. A server that turns the sender down has given one.
func isAway(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !errors.Is(err, errUnreadableRules) && !isTurnedDown(err)
}

// isTurnedDown tells the service's own refusal of a sender from a proxy's, or that of a network's sign-in page.
func isTurnedDown(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden && !refusal.Foreign)
}
