package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
)

func (a *app) backupCommand() *cobra.Command {
	var out string
	var withoutKeys bool
	cmd := &cobra.Command{
		Use: "backup --out FILE", GroupID: groupOperate, Args: arguments(0, 0),
		Short: "Write the ledger into one file, while it runs",
		Long: `Writes the ledger as it stands at one commit into one file. Ingest goes on meanwhile.

The file is not encrypted. It holds every record that is not erased, the secret that salts records, the hashes of
senders' tokens, the webhooks with their secrets, and the private signing keys that lie in the data directory. A backup
made with --no-keys, or through --server, leaves the last two out. A later erasure does not reach a backup.`,
		Example: `  hbledger backup --out ledger.zip
  hbledger backup --out - | age -r "$RECIPIENT" > ledger.zip.age`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			if out == "" {
				return errors.New("give the file to write with --out, or - for standard output")
			} else if info, err := os.Stat(out); out != "-" && err == nil && !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not a regular file; give --out a file's name, or - for standard output", out)
			}
			query := url.Values{}
			if withoutKeys {
				query.Set("keys", "false")
			}
			body, err := s.Open(ctx, http.MethodGet, client.Path(query, "backup"), nil)
			if err != nil {
				return err
			}
			defer body.Close()
			if out == "-" {
				a.status.Note("The backup holds secrets; see `hbledger backup --help`.")
				_, err = io.Copy(a.stdout, body)
				return err
			}
			var written *backup.Backup
			err = datadir.WriteWith(out, func(file *os.File) error {
				size, err := io.Copy(file, body)
				if err == nil {
					written, err = backup.Read(file, size)
				}
				return err
			})
			if err != nil {
				return fmt.Errorf("%s was not written: %w", out, err)
			}
			return a.print(written.BackupManifest, func() { report.Backup(a.out, out, written.BackupManifest) })
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "the `file` to write, or - for standard output")
	cmd.Flags().BoolVar(&withoutKeys, "no-keys", false, "leave out private signing keys and webhooks")
	return cmd
}
