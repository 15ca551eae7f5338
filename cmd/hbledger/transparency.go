package main

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/tiles"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/witness"
)

func (a *app) transparencyCommands() []*cobra.Command {
	return []*cobra.Command{a.tilesCommand(), a.witnessCommand()}
}

// witnessFlags adds flags to serve.
func witnessFlags(cmd *cobra.Command, options *service.Options) {
	cmd.Flags().DurationVar(&options.Witnesses.Interval, "witness-interval", service.DefaultWitnessInterval, "submit a new head to the witnesses this often")
}

func (a *app) tilesCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "tiles --out FOLDER", GroupID: groupProve, Args: arguments(0, 0),
		Short: "Write the tree to a folder that transparency-log clients can audit",
		Long: `Writes the ledger's tree as C2SP tlog-tiles: hashes and leaves, and no content. Any web server can publish the folder.
Run it again to add what is new. The exit status is 1 if the ledger contradicts the head that is in the folder.`,
		Example: `  hbledger tiles --out /var/www/ledger`,
		RunE:    a.connected(reads, func(ctx context.Context, s session, _ []string) error { return a.writeTiles(ctx, s, dir) }),
	}
	cmd.Flags().StringVar(&dir, "out", "", "the `folder` to write to")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func (a *app) writeTiles(ctx context.Context, s session, dir string) error {
	log := client.Path(nil, "log") + "/"
	signed, head, err := s.headAt(ctx, log+tiles.HeadPath)
	if err != nil {
		return err
	}
	written, err := tiles.Write(dir, signed, func(t tiles.Tile) ([]byte, error) {
		if t.Level == tiles.Entries {
			a.status.Progress("Wrote %s of %s", report.Number(t.First()), report.Count(head.Size, "record"))
		}
		return s.getSmall(ctx, log+t.Path())
	})
	if errors.Is(err, tiles.ErrForked) {
		a.status.Note("FAILED: %v.", err)
		return errCheckFailed
	} else if err != nil {
		return err
	}
	return a.print(written, func() {
		a.out.Line("%s holds the tree of %s, of which %s are new.", dir, report.Count(written.Records, "record"), report.Number(written.Records-written.Before))
	})
}

func (a *app) witnessCommand() *cobra.Command {
	return family("witness", groupProve, "Have outside witnesses cosign the ledger's heads", &cobra.Command{
		Use: "add URL KEY", Args: arguments(2, 2), Short: "Add a witness, and submit the newest head",
		Long: `Adds a C2SP tlog-witness by its submission URL and its verifier key, or gives one that is there another URL.
Its operator needs what "key show --note" prints. It stays added even if it does not cosign yet.`,
		Example: `  hbledger witness add https://witness.example.com "$(cat witness.vkey)"`,
		RunE: a.connected(reads, func(ctx context.Context, s session, args []string) error {
			_, err := a.printWitnesses(ctx, s, http.MethodPost, client.Path(nil, "witnesses"), api.WitnessRequest{URL: args[0], Key: args[1]})
			return err
		}),
	}, &cobra.Command{
		Use: "list", Args: arguments(0, 0), Short: "List the witnesses, and what each cosigned last",
		Example: `  hbledger witness list`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			_, err := a.printWitnesses(ctx, s, http.MethodGet, client.Path(nil, "witnesses"), nil)
			return err
		}),
	}, &cobra.Command{
		Use: "submit", Args: arguments(0, 0), Short: "Submit the newest head to every witness now",
		Long:    `Submits the newest head to every witness, as "serve" does by itself. The exit status is 1 unless all of them cosign it.`,
		Example: `  hbledger witness submit`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			all, err := a.printWitnesses(ctx, s, http.MethodPost, client.Path(nil, "witnesses", "submit"), nil)
			if err == nil && (len(all) == 0 || slices.ContainsFunc(all, func(w witness.Status) bool { return w.State != witness.Cosigning })) {
				err = errCheckFailed
			}
			return err
		}),
	}, &cobra.Command{
		Use: "remove NAME", Args: arguments(1, 1), Short: "Stop submitting heads to a witness",
		Example: `  hbledger witness remove witness.example.com`,
		RunE: a.connected(reads, func(ctx context.Context, s session, args []string) error {
			var removed witness.Status
			if err := s.Call(ctx, http.MethodDelete, client.Path(nil, "witnesses", args[0]), nil, &removed); err != nil {
				return err
			}
			return a.print(removed, func() { a.out.Line("Removed the witness %s. What it cosigned stays valid.", removed.Name) })
		}),
	})
}

// printWitnesses calls a route that answers with the witnesses.
func (a *app) printWitnesses(ctx context.Context, s session, method, route string, request any) ([]witness.Status, error) {
	var list api.List[witness.Status]
	if err := s.Call(ctx, method, route, request, &list); err != nil {
		return nil, err
	}
	return list.Items, a.print(list, func() { report.Witnesses(a.out, list.Items) })
}
