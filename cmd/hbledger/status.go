package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", GroupID: groupOperate, Args: arguments(0, 0),
		Short: "Show the ledger's size, lag, disk, head and witnesses",
		Long: `Shows how the ledger is doing, and if it takes no events, why, and what to do.
The exit status is 1 if it takes none, or has a problem such as a damaged file.`,
		Example:     `  hbledger status`,
		Annotations: map[string]string{coversFaults: "reports"},
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			var status apiv1.Status
			if err := s.Get(ctx, client.Path(nil, "status"), &status); err != nil {
				return err
			}
			err := a.print(status, func() { report.LedgerStatus(a.out, status) })
			if err == nil && (status.Halted != "" || status.Problems != nil) {
				err = errCheckFailed
			}
			return err
		}),
	}
}
