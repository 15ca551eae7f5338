package main

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

func (a *app) rebuildCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rebuild", GroupID: groupOperate, Args: arguments(0, 0),
		Short:   "Derive the projections from the ledger again",
		Long:    `Deletes the projections and derives them from the ledger again. Ingest goes on meanwhile, reads wait, and no alert is sent twice.`,
		Example: `  hbledger rebuild`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			budgetMemory(foldGrowth)
			var rebuilt apiv1.Rebuilt
			if err := s.Call(ctx, http.MethodPost, client.Path(nil, "rebuild"), nil, &rebuilt); err != nil {
				return err
			}
			return a.print(rebuilt, func() { a.out.Line("Rebuilt the projections from %s.", report.Count(rebuilt.Records, "record")) })
		}),
	}
}

// showProjecting shows, until stop is called, how far the projections have come whenever they are far behind.
func (a *app) showProjecting(ctx context.Context, s session) (stop func()) {
	const farBehind = 50_000 // records: more than ingest ever lets them lag
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	if a.status.Live() {
		watching.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(time.Second / 4):
				}
				var at apiv1.Progress
				if s.Get(ctx, client.Path(nil, "progress"), &at) != nil {
					return
				}
				if at.Records > at.Projected+farBehind {
					a.status.Progress("Projected %s of %s", report.Number(at.Projected), report.Count(at.Records, "record"))
				} else {
					a.status.Done()
				}
			}
		})
	}
	return func() { cancel(); watching.Wait() }
}
