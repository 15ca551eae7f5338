package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/tiles"
)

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
