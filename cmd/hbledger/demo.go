package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/agents"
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
						a.out.Line("Now try your own agents: hbledger audit %s", strings.Join(transcriptFolders(), " "))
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

// transcriptFolders returns where the agents on this machine keep transcripts, or else where all would. `audit` stops at a
// folder that is not there, and few people have every agent.
func transcriptFolders() []string {
	var all, present []string
	for _, agent := range agents.All {
		below := agent.Transcripts.Folders[0]
		shown := "~/" + agent.Folder + "/" + below
		if os.Getenv(agent.FolderVariable) != "" {
			shown = `"$` + agent.FolderVariable + `"/` + below
		}
		all = append(all, shown)
		if folder, err := agent.UserFolder(); err == nil {
			if _, err := os.Stat(filepath.Join(folder, below)); err == nil {
				present = append(present, shown)
			}
		}
	}
	if present == nil {
		return all
	}
	return present
}
