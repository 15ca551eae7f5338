package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/service"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func (a *app) operationCommands() []*cobra.Command {
	return []*cobra.Command{a.statusCommand(), a.backupCommand(), a.restoreCommand(), a.epochCommand()}
}

// operationFlags adds flags to serve.
func operationFlags(cmd *cobra.Command, options *service.Options) {
	flags := cmd.Flags()
	flags.Uint64Var(&options.Limits.Rate, "rate-limit", 0, "push back on a sender past this many `events` a second (default: no limit)")
	flags.Func("min-free", "push back on all senders under this `size` of free disk (default 256MiB, or an eighth of a small disk)", func(text string) (err error) {
		options.Limits.MinFree, err = parseSize(text, 1<<20)
		return err
	})
	flags.Func("stream-size", "the `size` by which senders may be ahead of the ledger (default 1GiB, or as last set)", func(text string) error {
		size, err := parseSize(text, 2*events.MaxMessageBytes)
		options.StreamBytes = int64(size)
		return err
	})
}

// parseSize reads a number of bytes such as 512MiB, 2 GB or 1.5g.
func parseSize(text string, least uint64) (uint64, error) {
	parts := regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgt])(i?b?)|b?)$`).FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return 0, errors.New("want a size such as 512MiB or 2GB")
	}
	size, _ := strconv.ParseFloat(parts[1], 64) // too many digits give infinity
	step := 1024.0
	if parts[3] == "b" {
		step = 1000
	}
	for range len(parts[2]) * (1 + strings.Index("kmgt", parts[2])) {
		size *= step
	}
	if size < float64(least) || size > 1<<50 {
		return 0, fmt.Errorf("want a size from %s to 1024TiB", strings.ReplaceAll(report.Size(least), " ", ""))
	}
	return uint64(size), nil
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", GroupID: groupOperate, Args: arguments(0, 0),
		Short: "Show the ledger's size, lag, disk, head and witnesses",
		Long: `Shows how the ledger is doing, and if it takes no events, why, and what to do.
The exit status is 1 if it takes none, or has a problem such as a damaged file.`,
		Example: `  hbledger status`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			var status service.Status
			if err := s.Get(ctx, client.Path(nil, "status"), &status); err != nil {
				return err
			}
			err := a.print(status, func() { report.LedgerStatus(a.out, status) })
			if err == nil && (status.Halted != "" || status.Problems != nil) {
				err = errCheckFailed
			}
			return err
		}),
	}
}

func (a *app) epochCommand() *cobra.Command {
	var headFiles []string
	var sure bool
	cmd := &cobra.Command{
		Use: "epoch", GroupID: groupOperate, Args: arguments(0, 0),
		Short: "Let ingest continue from the ledger's head, on a stream that does not follow it",
		Long: `Publishes an epoch: a record that names the ledger's head, from which ingest continues on a stream that was purged,
rewound or made anew. A ledger that is alone does so by itself. One that was restored, or is a replica, cannot know
that no newer head was signed, and waits for your word. If one was, going on makes a second history under the same name.

Give the newest heads that are known outside, from auditors or witnesses: the ledger must extend them all.
Of a cluster's replicas, run it on the one that has the most records.`,
		Example: `  hbledger epoch --head newest.head
  hbledger epoch --yes`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			if headFiles == nil && !sure {
				return errors.New("give the newest head that is known outside with --head FILE, or --yes if you are sure that none is newer than the ledger's")
			}
			heads, err := readHeads(headFiles)
			if err != nil {
				return err
			}
			var request api.EpochRequest
			for _, head := range heads {
				request.Heads = append(request.Heads, string(head))
			}
			var epoch record.Epoch
			if err := s.Call(ctx, http.MethodPost, client.Path(nil, "epoch"), request, &epoch); err != nil {
				return err
			}
			return a.print(epoch, func() {
				a.out.Line("Ingest continues in epoch %d, after %s.", epoch.Number, report.Count(epoch.Size, "record"))
			})
		}),
	}
	cmd.Flags().StringArrayVar(&headFiles, "head", nil, "a `file` with a head that the ledger must extend; may be repeated")
	cmd.Flags().BoolVar(&sure, "yes", false, "go on without a head from outside")
	return cmd
}

func readHeads(paths []string) (heads [][]byte, err error) {
	for _, path := range paths {
		head, err := readHead(path)
		if err != nil {
			return nil, err
		}
		heads = append(heads, []byte(head))
	}
	return heads, nil
}
