package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/demo"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/host"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
)

func (a *app) demoCommand() *cobra.Command {
	var stayUp bool
	var address string
	cmd := &cobra.Command{
		Use: "demo", GroupID: groupAudit, Args: arguments(0, 0),
		Short: "Run a sample agent through a temporary ledger, and show the result",
		Long: `Runs a sample agent through a temporary ledger, and shows the result.
With --serve it adds a few more runs, and stays up to show them in the console. With -o json it then prints only its addresses.`,
		Example: `  hbledger demo
  hbledger demo --serve`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			stayUp = stayUp || cmd.Flags().Changed("http")
			// The ledger is an ordinary one, so that it seals its runs.
			return a.inTemporaryDir(ctx, service.Options{}, func(s session) error {
				d := demo.Demo{Client: s.Client, Service: s.service}
				result, err := d.Run(ctx)
				if err != nil {
					return err
				} else if !stayUp {
					return a.print(result, func() {
						result.Print(a.out)
						a.out.Line("See it in the console:   hbledger demo --serve")
						a.out.Line("Now try your own agents: hbledger audit")
					})
				}
				return d.Serve(ctx, address, slog.New(&report.Warnings{Status: a.status}), func(at host.Addresses) error {
					return a.printNow(at, func() {
						result.Print(a.out)
						a.out.Heading("The console has this run and a few more. One of them waits for your approval:")
						a.out.Line("  %s", at.Console)
						a.out.Line("The link signs in once. Ctrl-C ends the demo and removes its ledger.")
					})
				})
			})
		},
	}
	cmd.Flags().BoolVar(&stayUp, "serve", false, "stay up, and show the console")
	cmd.Flags().StringVar(&address, "http", "127.0.0.1:0", "the console's `address`")
	return cmd
}
