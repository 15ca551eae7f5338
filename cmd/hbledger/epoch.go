package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func (a *app) epochCommand() *cobra.Command {
	var headFiles []string
	var sure bool
	cmd := &cobra.Command{
		Use: "epoch", GroupID: groupOperate, Args: arguments(0, 0),
		Short: "Let ingest continue from the ledger's head, on a stream that does not follow it",
		Long: `Publishes an epoch: a record that names the ledger's head, from which ingest continues on a stream that was purged,
rewound or made anew. A ledger that is alone does so by itself. One that was restored, or is a replica, cannot know
that no newer head was signed, and waits for your word. If one was, going on makes a second history under the same name.

Give the newest heads that are known outside, from auditors or witnesses: the ledger must extend them all.
Of a cluster's replicas, run it on the one that has the most records.`,
		Example: `  hbledger epoch --head newest.head
  hbledger epoch --yes`,
		Annotations: map[string]string{coversFaults: "mends"},
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			if headFiles == nil && !sure {
				return errors.New("give the newest head that is known outside with --head FILE, or --yes if you are sure that none is newer than the ledger's")
			}
			heads, err := readHeads(headFiles)
			if err != nil {
				return err
			}
			var request apiv1.EpochRequest
			for _, head := range heads {
				request.Heads = append(request.Heads, string(head))
			}
			var epoch record.Epoch
			if err := s.Call(ctx, http.MethodPost, client.Path(nil, "epoch"), request, &epoch); err != nil {
				return err
			}
			return a.print(epoch, func() {
				a.out.Line("Ingest continues in epoch %d, after %s.", epoch.Number, report.Count(epoch.Size, "record"))
			})
		}),
	}
	cmd.Flags().StringArrayVar(&headFiles, "head", nil, "a `file` with a head that the ledger must extend; may be repeated")
	cmd.Flags().BoolVar(&sure, "yes", false, "go on without a head from outside")
	return cmd
}
