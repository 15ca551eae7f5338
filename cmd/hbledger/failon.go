package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/projections"
)

const failNever = "never"

// threshold is the value of --fail-on: a severity, or else nothing fails. [flagWords] has checked it.
type threshold string

func failOnFlag(cmd *cobra.Command, what string) *threshold {
	t := new(threshold)
	cmd.Flags().Var(t, "fail-on", "exit with 1 if "+what+" of at least this `severity`: low, medium, high or critical")
	return t
}

// Set refuses an empty value, so that an unset variable in a script cannot turn a check off.
func (t *threshold) Set(text string) error {
	if text == "" {
		return fmt.Errorf("want %s", flagWords["--fail-on"].words)
	}
	*t = threshold(text)
	return nil
}

func (t threshold) String() string { return string(t) }

func (threshold) Type() string { return "string" }

func (t threshold) isSet() bool { return t != "" && t != failNever }

func (t threshold) reachedBy(severity projections.Severity) bool {
	return t.isSet() && severity.Rank() >= projections.Severity(t).Rank()
}

// failOnFinding ends a command with a failed check if the worst of some findings reaches the threshold.
func (a *app) failOnFinding(t threshold, worst projections.Severity, subject string) error {
	if !t.reachedBy(worst) {
		return nil
	}
	if err := a.out.Flush(); err != nil { // so that the note comes last
		return err
	}
	a.status.Note("FAILED: %s is %s, and --fail-on is %s.", subject, worst, t)
	return errCheckFailed
}

// refuseUndecided keeps a check from passing a run whose findings are not all raised yet.
func (t threshold) refuseUndecided(undecided bool) error {
	if !t.isSet() || !undecided {
		return nil
	}
	return errors.New("--fail-on cannot be checked yet: a run is undecided, since an observed effect waits for its report; " +
		"try again when the agent's turn or the run has ended")
}

// failOnOpen checks all open findings that a query selects, whichever page of them it asks for.
func (a *app) failOnOpen(ctx context.Context, s session, t threshold, query url.Values) error {
	open := string(projections.StateOpen)
	if state := query.Get("state"); !t.isSet() || state != "" && state != open {
		return nil
	}
	query = maps.Clone(query)
	maps.Copy(query, url.Values{"state": {open}, "limit": {"1"}, "after": nil, "describe": nil})
	var worst apiv1.List[apiv1.Finding]
	if err := s.Get(ctx, client.Path(query, "findings"), &worst); err != nil || len(worst.Items) == 0 {
		return err
	}
	return a.failOnFinding(t, worst.Items[0].Severity, "the worst open finding")
}
