package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/emit"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/host"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/tlsconfig"
	"github.com/huoban-ledger/hbledger/events/sdk"
)

func (a *app) emitCommand() *cobra.Command {
	var sync bool
	cmd := &cobra.Command{
		Use: "emit", GroupID: groupRecord, Args: arguments(0, 0),
		Short: "Record runs from any language, through a pipe",
		Long: `Reads one JSON request a line from standard input, and writes one answer for each. It numbers, masks, spools and retries,
so what it has answered is not lost. The clients for Python and TypeScript start it for you.

  {"op":"start","run":"docs-42","declared":["readFile","executeCommand"]}
  {"op":"effect","run":"docs-42","type":"readFile","target":"README.md"}
  {"op":"command","run":"docs-42","command":"go test ./..."}
  {"op":"authorize","run":"docs-42","command":"git push","call":"c1"}
  {"op":"outcome","run":"docs-42","call":"c1","outcome":"succeeded"}
  {"op":"finish","run":"docs-42"}

The other ops are call, check, checkpoint, wait, decide, condition, artifact, flush and cancel. An answer repeats its
request's id. A request with a key can be sent again after a crash, and is recorded once.

The exit status is 1 if a request was faulty, and 2 if the ledger does not have all events at the end.`,
		Example: `  echo '{"op":"start","run":"docs-42"}' | hbledger emit
  hbledger emit --server https://ledger.example.com:7480 < requests.jsonl`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host.BudgetMemory(host.FoldGrowth)
			options, done, err := a.emitOptions(cmd.Context())
			if err != nil {
				return err
			}
			defer done()
			options.Sync = sync
			pipe, err := emit.Open(options, a.status.Note)
			if err != nil {
				return err
			}
			pipe.DataFlag = a.data
			faulty, err := pipe.Serve(cmd.Context(), a.stdin, a.stdout)
			if err == nil && faulty > 0 {
				a.status.Note("hbledger: %s: see the answers.", report.Count(faulty, "faulty request"))
				return errCheckFailed
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&sync, "sync", false, "answer only when an event would survive a power loss too, for one fsync each")
	return cmd
}

// emitOptions wires the SDK to the ledger that the flags name. done frees what that takes.
func (a *app) emitOptions(ctx context.Context) (options sdk.Options, done func(), err error) {
	token, err := a.token()
	if err != nil {
		return options, nil, err
	}
	if remote, err := a.remote(); err != nil {
		return options, nil, err
	} else if remote != nil {
		options = sdk.Options{Server: a.serverURL(), Token: token}
		if a.caFile() != "" && strings.HasPrefix(options.Server, "https:") {
			options.TLS, err = tlsconfig.Client(a.caFile())
		}
		return options, func() {}, err
	}
	dir, err := a.dir()
	if err == nil && !dir.HasLedger() {
		err = a.connect(ctx, creates, func(session) error { return nil })
	}
	if err != nil {
		return options, nil, err
	}
	// The ledger is opened many times, and only the first prints its warnings.
	opener, quiet := a, a.quietly()
	directory := emit.OpenDirectory(dir, token, func(ctx context.Context, use func(*client.Client) error) error {
		defer func() { opener = quiet }()
		return opener.connect(ctx, reads, func(s session) error { return use(s.Client) })
	})
	return directory.Options(), directory.Close, nil
}
