package main

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/tiles"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func (a *app) headCommand() *cobra.Command {
	var cosigned bool
	cmd := &cobra.Command{
		Use: "head", GroupID: groupProve, Args: arguments(0, 0),
		Short: "Print the signed head",
		Long: `Prints the newest head as a signed note: the ledger's origin, size and Merkle root.
Keep it where the ledger's operator cannot reach it, and "verify --head" later shows that history was not rewritten.`,
		Example: `  hbledger head > saved.head`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			route := client.Path(nil, "head")
			if cosigned {
				route = client.Path(nil, "head", "cosigned")
			}
			signed, head, err := s.Head(ctx, route)
			if err != nil {
				return err
			}
			return a.printVerbatim(struct {
				Origin string      `json:"origin"`
				Size   uint64      `json:"size"`
				Root   record.Hash `json:"root"`
				Note   string      `json:"note"`
			}{head.Origin, head.Size, head.Root, string(signed)}, string(signed))
		}),
	}
	cmd.Flags().BoolVar(&cosigned, "cosigned", false, "print the head that most witnesses have cosigned, with their cosignatures")
	return cmd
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
	signed, head, err := s.Head(ctx, log+tiles.HeadPath)
	if err != nil {
		return err
	}
	written, err := tiles.Write(dir, signed, func(t tiles.Tile) ([]byte, error) {
		if t.Level == tiles.Entries {
			a.status.Progress("Wrote %s of %s", report.Number(t.First()), report.Count(head.Size, "record"))
		}
		return s.Bytes(ctx, log+t.Path())
	})
	if errors.Is(err, tiles.ErrForked) {
		return a.fail(err)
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
			return ask(ctx, a, s, post(apiv1.WitnessRequest{URL: args[0], Key: args[1]}, "witnesses"), report.Witnesses)
		}),
	}, &cobra.Command{
		Use: "list", Args: arguments(0, 0), Short: "List the witnesses, and what each cosigned last",
		Example: `  hbledger witness list`,
		RunE:    forward(a, http.MethodGet, "witnesses", report.Witnesses),
	}, &cobra.Command{
		Use: "submit", Args: arguments(0, 0), Short: "Submit the newest head to every witness now",
		Long:    `Submits the newest head to every witness, as "serve" does by itself. The exit status is 1 unless all of them cosign it.`,
		Example: `  hbledger witness submit`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			var all apiv1.List[apiv1.WitnessStatus]
			if err := s.Call(ctx, http.MethodPost, client.Path(nil, "witnesses", "submit"), nil, &all); err != nil {
				return err
			}
			lacking := slices.ContainsFunc(all.Items, func(w apiv1.WitnessStatus) bool { return w.State != apiv1.WitnessCosigning })
			return a.printCheck(all, len(all.Items) > 0 && !lacking, func() { report.Witnesses(a.out, all) })
		}),
	}, &cobra.Command{
		Use: "remove NAME", Args: arguments(1, 1), Short: "Stop submitting heads to a witness",
		Example: `  hbledger witness remove witness.example.com`,
		RunE: forward(a, http.MethodDelete, "witnesses/{}", func(p *report.Printer, removed apiv1.WitnessStatus) {
			p.Line("Removed the witness %s. What it cosigned stays valid.", removed.Name)
		}),
	})
}
