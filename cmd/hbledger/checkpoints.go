package main

import (
	"context"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

func (a *app) checkpointsCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: "checkpoints [RUN]", GroupID: groupRecord, Args: arguments(0, 1),
		Short: "List the checkpoints that wait for a decision, the oldest first",
		Example: `  hbledger checkpoints
  hbledger checkpoints --runtime ci-bot`,
	}
	filter := newPagedFilter(cmd, "runtime")
	cmd.Flags().BoolVar(&all, "all", false, "also list undecided checkpoints that have expired, or whose run has ended")
	cmd.RunE = a.connected(reads, func(ctx context.Context, s session, args []string) error {
		query := filter.query(a.wantsText())
		query.Set("all", strconv.FormatBool(all))
		if err := s.selectRun(ctx, query, args); err != nil {
			return err
		}
		var page apiv1.List[apiv1.Checkpoint]
		if err := s.Get(ctx, client.Path(query, "checkpoints"), &page); err != nil {
			return err
		}
		return a.print(page, func() {
			report.Waiting(a.out, page.Items)
			a.printNext(page.Next)
		})
	})
	return cmd
}

func (a *app) decideCommand() *cobra.Command {
	var comment string
	cmd := &cobra.Command{
		Use: "decide RUN CHECKPOINT ACTION", GroupID: groupRecord, Args: arguments(3, 3),
		Short: "Decide on a checkpoint",
		Long: `Records a decision, and tells the runtime that waits for it. ACTION is approve, requestChanges, reject, skip or abort.
The decision is made under the identity in HBLEDGER_TOKEN, or without one as the data directory's operator.`,
		Example: `  hbledger decide release-7 publish approve --comment "changelog checked"`,
		RunE: a.connected(reads, func(ctx context.Context, s session, args []string) error {
			name, err := s.resolve(ctx, args[0])
			if err != nil {
				return err
			}
			decision := events.CheckpointDecided{Name: args[1], Action: events.Action(args[2]), Comment: comment}
			var checkpoint projections.Checkpoint
			if err := s.personal().Call(ctx, http.MethodPost, client.Path(nil, "runs", name, "decision"), decision, &checkpoint); err != nil {
				return err
			}
			if by := checkpoint.Decision.Sender; by.Role == events.Runtime {
				a.status.Note("HBLEDGER_TOKEN is that of the runtime %s, so this decision is not independent. Unset it, or use an approver's.", by.Name)
			}
			return a.print(checkpoint, func() {
				a.out.Line("The checkpoint %s of %s is %s, by %s at position %d.", checkpoint.Name, name, checkpoint.Phase,
					checkpoint.Decision.Sender.Name, checkpoint.Decision.Position)
			})
		}),
	}
	cmd.Flags().StringVar(&comment, "comment", "", "`text` for the runtime and the record")
	return cmd
}
