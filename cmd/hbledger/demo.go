package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/agents"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
	"github.com/huoban-ledger/hbledger/verify"
)

//go:embed demo.jsonl
var demoEvents []byte

// What the sample agent wrote, and what the tampered copy says that it wrote.
const demoTarget, demoForgery = "src/billing.ts", "docs/index.mdx"

// demoResult is what the demo shows.
type demoResult struct {
	Run      projections.Document `json:"run"`
	Verify   apiv1.VerifyResult   `json:"verify"`
	Tampered apiv1.VerifyResult   `json:"tampered"`
}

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
				signers, err := trustDemoSigners(ctx, s)
				if err != nil {
					return err
				}
				sent, result, err := demo(ctx, s, signers)
				switch {
				case err != nil:
					return err
				case !stayUp:
					return a.print(result, func() {
						a.printDemo(sent, &result)
						a.out.Line("See it in the console:   hbledger demo --serve")
						a.out.Line("Now try your own agents: hbledger audit %s", strings.Join(transcriptFolders(), " "))
					})
				case a.wantsText():
					a.printDemo(sent, &result)
				}
				return a.serveDemo(ctx, s, signers, address)
			})
		},
	}
	cmd.Flags().BoolVar(&stayUp, "serve", false, "stay up, and show the console")
	cmd.Flags().StringVar(&address, "http", "127.0.0.1:0", "the console's `address`")
	return cmd
}

func demo(ctx context.Context, s session, signers demoSigners) (sent int, result demoResult, err error) {
	agent := events.Sender{Name: "docs-agent", Role: events.Runtime}
	receipts, err := s.service.Submit(ctx, agent, demoEvents)
	if err == nil {
		err = signers.sign(ctx, s, agent.Run("update-docs"))
	}
	if err != nil {
		return 0, result, err
	}
	if err := s.Get(ctx, client.Path(url.Values{"view": {apiv1.ViewFull}}, "runs", agent.Run("update-docs")), &result.Run); err != nil {
		return 0, result, err
	}
	if err := s.Call(ctx, http.MethodPost, client.Path(nil, "verify"), apiv1.VerifyRequest{}, &result.Verify); err != nil {
		return 0, result, err
	}
	result.Tampered, err = verifyTampered(s.service.Ledger)
	return len(receipts), result, err
}

// verifyTampered copies the ledger's records, hides the agent's stray write in the copy, and verifies that.
func verifyTampered(l *ledger.Ledger) (result apiv1.VerifyResult, err error) {
	head, err := l.Head()
	if err != nil {
		return result, err
	}
	result.Ledger, err = verify.Ledger(func(yield func([]record.Raw, error) bool) {
		for batch, err := range l.Records(0, l.Size()) {
			for i := range batch {
				batch[i].Body = bytes.ReplaceAll(batch[i].Body, []byte(demoTarget), []byte(demoForgery))
			}
			if !yield(batch, err) {
				return
			}
		}
	}, verify.LedgerOptions{Head: head})
	if result.OK = err == nil; errors.As(err, &result.Fault) {
		err = nil
	}
	return result, err
}

func (a *app) printDemo(sent int, result *demoResult) {
	p := a.out
	p.Heading("1. A sample agent sends %s through JetStream into a temporary ledger. Declared against observed:", report.Count(sent, "event"))
	report.Tallies(p, result.Run.Status.SideEffects)
	p.Blank()
	p.Heading("2. It did more than it declared:")
	report.NewRows(result.Run.Status.Findings, false).Print(p, report.InFull)
	p.Blank()
	p.Heading("3. hbledger verify")
	report.Outcome(p, 2, result.Verify)
	p.Blank()
	p.Heading("4. In a copy of the records, somebody changes %s to %s. hbledger verify", demoTarget, demoForgery)
	report.Outcome(p, 2, result.Tampered)
	p.Blank()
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
