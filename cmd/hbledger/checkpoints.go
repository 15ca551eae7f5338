package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

func (a *app) checkpointsCommand() *cobra.Command {
	var all bool
	var search string
	cmd := &cobra.Command{
		Use: "checkpoints [RUN]", GroupID: groupRecord, Args: arguments(0, 1),
		Short: "List the checkpoints that wait for a decision, the oldest first",
		Example: `  hbledger checkpoints
  hbledger checkpoints --runtime ci-bot --search "push main"`,
	}
	filter := newPagedFilter(cmd, "runtime")
	cmd.Flags().BoolVar(&all, "all", false, "also list undecided checkpoints that have expired, or whose run has ended")
	cmd.Flags().StringVar(&search, "search", "", "only those with all these `words` in their command, repository, branch, rule, run or reason")
	cmd.RunE = a.onRun(func(ctx context.Context, s session, args []string) error {
		query := filter.query(a.wantsText())
		query.Set("all", strconv.FormatBool(all))
		query.Set("search", search)
		query["run"] = args
		// An approver is told whether their own approval would count. A runtime's token would hide the others' runs.
		if who, err := s.personal().WhoAmI(ctx); err == nil && who.Role != events.Runtime {
			s = s.personal()
		}
		return ask(ctx, a, s, request{http.MethodGet, client.Path(query, "checkpoints"), nil}, func(p *report.Printer, page apiv1.List[apiv1.Checkpoint]) {
			report.Waiting(p, page.Items, a.givenLedgerFlags())
			a.printNext(page.Next)
		})
	})
	return cmd
}

// givenLedgerFlags returns the flags that chose this command's ledger and identity, for a command that it suggests.
func (a *app) givenLedgerFlags() (flags []string) {
	for _, flag := range [][]string{{"--data", a.data}, {"--server", a.server}, {"--ca", a.ca}, {"--token-file", a.tokenFile}} {
		if flag[1] != "" {
			flags = append(flags, flag...)
		}
	}
	return flags
}

func (a *app) decideCommand() *cobra.Command {
	var comment string
	var upTo uint64
	cmd := &cobra.Command{
		Use: "decide RUN CHECKPOINT ACTION", GroupID: groupRecord, Args: arguments(3, 3),
		Short: "Approve or reject what a checkpoint asks for",
		Long: `Records a decision, and tells the runtime that waits for it. ACTION is approve, requestChanges, reject, skip or abort.
The decision is made under the identity in HBLEDGER_TOKEN, or without one as the data directory's operator.

With --up-to, which "checkpoints" prints, it is refused if somebody else has decided since. Without it, it replaces an
earlier decision and says so, but does not approve what another approver has refused.`,
		Example: `  hbledger decide release-7 publish approve --comment "changelog checked"`,
	}
	cmd.RunE = a.onRun(func(ctx context.Context, s session, args []string) (err error) {
		run, decider := args[0], s.personal()
		decision := events.CheckpointDecided{Name: args[1], Action: events.Action(args[2]), Comment: comment, UpTo: &upTo}
		var before apiv1.Checkpoint
		if err := decider.Get(ctx, client.Path(url.Values{"checkpoint": {decision.Name}}, "runs", run, "checkpoint"), &before); err != nil {
			return err
		}
		if !cmd.Flags().Changed("up-to") {
			if upTo = before.UpTo; decision.Action == events.Approve {
				if err := refuseOverRefusal(ctx, decider, before.Decision); err != nil {
					return err
				}
			}
		}
		var after projections.Checkpoint
		if err := decider.Call(ctx, http.MethodPost, client.Path(nil, "runs", run, "decision"), decision, &after); err != nil {
			return err
		}
		if by := after.Decision.Sender; by.Role == events.Runtime {
			a.status.Note("The token is that of the runtime %s, so this decision is not independent. Give none, or an approver's.", by.Name)
		}
		return a.print(after, func() { report.Decided(a.out, before, after) })
	})
	cmd.Flags().StringVar(&comment, "comment", "", "`text` for the runtime and the record")
	cmd.Flags().Uint64Var(&upTo, "up-to", 0, "the `position` up to which you have seen the checkpoint")
	return cmd
}

// refuseOverRefusal keeps an approval from undoing a colleague's refusal that its sender may never have seen.
func refuseOverRefusal(ctx context.Context, s session, earlier *projections.Decision) error {
	if earlier == nil || earlier.Action == events.Approve || earlier.Action == events.Abort || earlier.Sender.Role == events.Runtime {
		return nil
	}
	if sender, err := s.WhoAmI(ctx); err != nil || sender == earlier.Sender {
		return err
	}
	said := ""
	if earlier.Comment != "" {
		said = fmt.Sprintf(", with the comment %q", earlier.Comment)
	}
	return fmt.Errorf("%s %s first%s, so your approval was not recorded; to overrule that, add --up-to %d",
		earlier.Sender.Name, describe.Decided(earlier.Action), said, earlier.Position)
}
