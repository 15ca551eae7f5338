package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

type restoreOptions struct {
	headFiles      []string
	replace, adopt bool
	newOrigin      string
}

func (a *app) restoreCommand() *cobra.Command {
	var options restoreOptions
	cmd := &cobra.Command{
		Use: "restore FILE", GroupID: groupOperate, Args: arguments(0, 1),
		Short: "Put a backup into a data directory",
		Long: `Verifies a backup, and puts it into a data directory whose service is stopped.

A restored ledger can be read at once. It signs and takes nothing new until it extends the newest head that is known:
those given with --head, and those that the directory still holds. It gets there by itself if the stream still has the
rest. On another stream it then waits for "hbledger epoch".

If records that a known head covers are lost for good, the ledger cannot go on under its name. --new-origin then starts
a new ledger with the same senders and rules, and keeps the backup's for reading in the folder "earlier".

--adopt takes no file. It treats the ledger that is there as restored, for one that a snapshot has rolled back.`,
		Example: `  hbledger restore ledger.zip --replace
  hbledger restore ledger.zip --data /srv/new --head newest.head
  hbledger restore ledger.zip --data /srv/new --new-origin ledger.example.com/agents-2`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case options.adopt == (len(args) == 1):
				return usageError(cmd, errors.New("give a backup's file, or --adopt"))
			case a.server != "":
				return errors.New("restore works on a data directory, and takes no --server")
			}
			known, err := readHeads(options.headFiles)
			if err != nil {
				return err
			}
			if options.adopt {
				return a.restore(cmd.Context(), reads, func(dir datadir.Dir) (apiv1.Restored, error) { return backup.Adopt(dir, known) })
			}
			return a.restoreFile(cmd.Context(), args[0], known, options)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&options.headFiles, "head", nil, "a `file` with a head known outside, which the ledger must reach; may be repeated")
	flags.BoolVar(&options.replace, "replace", false, "set the directory's ledger aside, and keep its stream, senders and keys")
	flags.BoolVar(&options.adopt, "adopt", false, "treat the directory's own ledger as restored")
	flags.StringVar(&options.newOrigin, "new-origin", "", "go on as a new ledger of this `name`, in an empty directory")
	cmd.MarkFlagsMutuallyExclusive("replace", "adopt", "new-origin")
	return cmd
}

func (a *app) restoreFile(ctx context.Context, path string, known [][]byte, options restoreOptions) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	b, err := backup.Read(file, info.Size())
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return a.restore(ctx, creates, func(dir datadir.Dir) (apiv1.Restored, error) {
		a.status.Progress("Restoring and verifying %s", report.Count(b.Records, "record"))
		switch {
		case options.newOrigin != "":
			return a.takeNewOrigin(ctx, b, dir, options.newOrigin)
		case dir.HasStore() && !options.replace:
			return apiv1.Restored{}, fmt.Errorf("%s holds a ledger; give --replace to set it aside, or another --data", dir)
		}
		return b.Restore(ctx, dir, known)
	})
}

func (a *app) restore(ctx context.Context, how access, do func(datadir.Dir) (apiv1.Restored, error)) error {
	dir, err := a.dir()
	if err != nil {
		return err
	}
	a.data = string(dir) // and not HBLEDGER_SERVER
	return a.enter(ctx, how, func(session) error {
		return fmt.Errorf("a service is running on %s; stop it first", dir)
	}, func(dir datadir.Dir, _ *datadir.Lock) error {
		restored, err := do(dir)
		if err != nil {
			return err
		}
		return a.print(restored, func() { report.Restored(a.out, string(dir), restored) })
	})
}

// takeNewOrigin starts a ledger that has the backup's senders and rules, and a key of its own. An origin is in every
// statement that was signed, so the old records stay under theirs.
func (a *app) takeNewOrigin(ctx context.Context, b *backup.Backup, dir datadir.Dir, origin string) (restored apiv1.Restored, err error) {
	switch err := record.CheckOrigin(origin); {
	case err != nil:
		return restored, err
	case origin == b.Origin:
		return restored, fmt.Errorf("%s is the backup's own origin; a second history needs another", origin)
	case dir.HasLedger():
		return restored, fmt.Errorf("%s holds a ledger; a new origin needs an empty directory", dir)
	}
	staged, err := dir.Stage()
	if err != nil {
		return restored, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(string(staged))) }()
	if restored, err = b.Unpack(ctx, staged, nil); err != nil {
		return restored, err
	}
	rules, err := rulesIn(staged)
	if err != nil {
		return restored, err
	}
	err = a.inProcess(ctx, service.Options{Dir: dir, Create: true, Origin: origin}, func(s session) (err error) {
		if len(rules.Objects) > 0 {
			_, err = s.service.ApplyRules(ctx, apiv1.Operator, rules.Objects)
		}
		return err
	})
	if err != nil {
		return restored, err
	}
	restored.NewOrigin, restored.SetAside = origin, string(dir.Earlier())
	return restored, dir.Succeed(staged)
}

func rulesIn(dir datadir.Dir) (rules record.Rules, err error) {
	options, err := service.LedgerOptions(dir)
	if err != nil {
		return rules, err
	}
	options.ReadOnly = true
	l, err := ledger.Open(options)
	if err != nil {
		return rules, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	if l.Rules() == (record.Hash{}) {
		return rules, nil
	}
	raw, err := l.RulesRecord(l.Rules())
	if err != nil {
		return rules, err
	}
	r, err := record.Decode(raw)
	if err != nil {
		return rules, err
	}
	return *r.Act.Rules, nil
}
