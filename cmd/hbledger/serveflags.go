package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/events"
)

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

// parseSize reads a number of bytes such as 512MiB or 2 GB.
func parseSize(text string, least uint64) (uint64, error) {
	size, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || strings.Contains(text, ",") { // the library would read 1,5GB as 15GB
		return 0, errors.New("want a size such as 512MiB or 2GB")
	}
	if size < least || size > 1<<50 {
		return 0, fmt.Errorf("want a size from %s to 1024TiB", strings.ReplaceAll(report.Size(least), " ", ""))
	}
	return size, nil
}

// retentionFlags adds flags to serve.
func retentionFlags(cmd *cobra.Command, options *service.Options) {
	cmd.Flags().Var((*period)(&options.Retention.Period), "retention", "erase a run this long after its last record, such as 90d; 0 never does")
}

// period is a duration that may be given in days.
type period time.Duration

func (*period) Type() string { return "period" }

func (p *period) String() string { return service.FormatPeriod(time.Duration(*p)) }

func (p *period) Set(text string) error {
	const mostDays = 100_000 // a duration holds little more
	count, unit := text[:max(len(text)-1, 0)], text[max(len(text)-1, 0):]
	n, notWhole := strconv.ParseUint(count, 10, 64)
	d, err := time.ParseDuration(text)
	switch {
	case notWhole == nil && unit == "m": // six minutes for six months would erase nearly everything
		return errors.New("that could be minutes or months; give days, such as 180d, or minutes as in 6m0s")
	case notWhole == nil && unit == "d" && n <= mostDays:
		d = time.Duration(n) * 24 * time.Hour
	case err != nil || d < 0:
		return errors.New("want whole days such as 90d, or a duration such as 36h")
	}
	*p = period(d)
	return nil
}

// witnessFlags adds flags to serve.
func witnessFlags(cmd *cobra.Command, options *service.Options) {
	cmd.Flags().DurationVar(&options.Witnesses.Interval, "witness-interval", service.DefaultWitnessInterval, "submit a new head to the witnesses this often")
}
