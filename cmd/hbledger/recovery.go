package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/keys"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/host"
	"github.com/huoban-ledger/hbledger/ledger/record"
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

func (a *app) restoreCommand() *cobra.Command {
	var headFiles []string
	var replace, adopt bool
	var newOrigin string
	cmd := &cobra.Command{
		Use: "restore FILE", GroupID: groupOperate, Args: arguments(0, 1),
		Short: "Put a backup into a data directory",
		Long: `Verifies a backup, and puts it into a data directory whose service is stopped.

A restored ledger can be read at once. It signs and takes nothing new until it extends the newest head that is known:
those given with --head, and those that the directory still holds. It gets there by itself if the stream still has the
rest. On another stream it then waits for "hbledger epoch".

If records that a known head covers are lost for good, the ledger cannot go on under its name. --new-origin then starts
a new ledger with the same senders and rules, and keeps the backup's for reading in the folder "earlier".

What the directory has erased since the backup is erased again. To carry that to a new directory, first copy the old
one's file "erasures" there. A new directory also gets the backup's senders, so before you start the service, revoke
again the tokens that were revoked since. Once ingest continues, repeat any later erasure, legal hold or apply.

--adopt takes no file. It treats the ledger that is there as restored: one that a snapshot has rolled back, or whose
head is damaged. That is your word for its records, so give a head from outside if you have one.`,
		Example: `  hbledger restore ledger.zip --replace
  hbledger restore ledger.zip --data /srv/new --head newest.head
  hbledger restore ledger.zip --data /srv/new --new-origin ledger.example.com/agents-2`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if adopt == (len(args) == 1) {
				return usageError(cmd, errors.New("give a backup's file, or --adopt"))
			}
			known, err := keys.ReadHeads(headFiles)
			if err != nil {
				return err
			}
			var b *backup.Backup
			how := reads
			if !adopt {
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
				if b, err = readBackup(file); err != nil {
					return fmt.Errorf("%s: %w", args[0], err)
				}
				how = creates
				a.status.Progress("Restoring and verifying %s", report.Count(b.Records, "record"))
			}
			return a.whileStopped(cmd, how, func(dir datadir.Dir, _ *datadir.Lock) (err error) {
				var restored apiv1.Restored
				switch {
				case adopt:
					restored, err = backup.Adopt(cmd.Context(), dir, known)
				case newOrigin != "":
					restored, err = host.NewOrigin(cmd.Context(), b, dir, newOrigin, slog.New(&report.Warnings{Status: a.status}))
				case dir.HasStore() && !replace:
					err = fmt.Errorf("%s holds a ledger; give --replace to set it aside, or another --data", dir)
				default:
					restored, err = b.Restore(cmd.Context(), dir, known)
				}
				if err != nil {
					return err
				}
				return a.print(restored, func() { report.Restored(a.out, string(dir), restored) })
			})
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&headFiles, "head", nil, "a `file` with a head known outside, which the ledger must reach; may be repeated")
	flags.BoolVar(&replace, "replace", false, "set the directory's ledger aside, and keep its stream, senders and keys")
	flags.BoolVar(&adopt, "adopt", false, "treat the directory's own ledger as restored")
	flags.StringVar(&newOrigin, "new-origin", "", "go on as a new ledger of this `name`, in an empty directory")
	cmd.MarkFlagsMutuallyExclusive("replace", "adopt", "new-origin")
	return cmd
}

func readBackup(file *os.File) (*backup.Backup, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return backup.Read(file, info.Size())
}

func (a *app) epochCommand() *cobra.Command {
	var headFiles []string
	var sure bool
	cmd := &cobra.Command{
		Use: "epoch", GroupID: groupOperate, Args: arguments(0, 0),
		Short: "Resume ingest after a restore, or after the stream was purged or rewound",
		Long: `Publishes an epoch: a record that names the ledger's head, from which ingest continues on a stream that was purged,
rewound or made anew. A single ledger does so by itself. One that was restored, or is a replica, cannot know
that no newer head was signed, and waits for you to confirm that. If one was, going on makes a second history under the same name.

Give the newest heads that are known outside, from auditors or witnesses: the ledger must extend them all.
Of a cluster's replicas, run it on the one that has the most records.`,
		Example: `  hbledger epoch --head newest.head
  hbledger epoch --yes`,
		Annotations: map[string]string{coversFaults: "mends"},
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			if headFiles == nil && !sure {
				return errors.New("give the newest head that is known outside with --head FILE, or --yes if you are sure that none is newer than the ledger's")
			}
			heads, err := keys.ReadHeads(headFiles)
			if err != nil {
				return err
			}
			var request apiv1.EpochRequest
			for _, head := range heads {
				request.Heads = append(request.Heads, string(head))
			}
			return ask(ctx, a, s, post(request, "epoch"), func(p *report.Printer, epoch record.Epoch) {
				p.Line("Ingest continues in epoch %d, after %s.", epoch.Number, report.Count(epoch.Size, "record"))
			})
		}),
	}
	cmd.Flags().StringArrayVar(&headFiles, "head", nil, "a `file` with a head that the ledger must extend; may be repeated")
	cmd.Flags().BoolVar(&sure, "yes", false, "go on without a head from outside")
	return cmd
}

func (a *app) rebuildCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rebuild", GroupID: groupOperate, Args: arguments(0, 0),
		Short:   "Recompute all runs and findings from the ledger",
		Long:    `Deletes the projections and derives them from the ledger again. Ingest goes on meanwhile, reads wait, and no alert is sent twice.`,
		Example: `  hbledger rebuild`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			host.BudgetMemory(host.FoldGrowth)
			return ask(ctx, a, s, post(nil, "rebuild"), func(p *report.Printer, rebuilt apiv1.Rebuilt) {
				p.Line("Rebuilt the projections from %s.", report.Count(rebuilt.Records, "record"))
			})
		}),
	}
}
