package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/erasure"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/host"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
	"github.com/huoban-ledger/hbledger/events"
)

func (a *app) initCommand() *cobra.Command {
	options := service.Options{Create: true}
	cmd := &cobra.Command{
		Use: "init", GroupID: groupOperate, Args: arguments(0, 0),
		Short: "Create a ledger",
		Long: `Creates a ledger in an absent or empty data directory. Commands that write do so by themselves; init lets you name it
and choose its signing key.`,
		Example: `  hbledger init --origin ledger.example.com/agents
  hbledger init --key /etc/hbledger/ledger.key`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.enter(cmd.Context(), creates, func(session) error {
				return errors.New("that service has its ledger already")
			}, func(dir datadir.Dir, _ *datadir.Lock) error {
				options.Dir = dir
				return a.inProcess(cmd.Context(), options, func(s session) error {
					return ask(cmd.Context(), a, s, get("key"), func(p *report.Printer, key apiv1.Key) { p.Line("Created the ledger %s in %s.", key.Origin, dir) })
				})
			})
		},
	}
	cmd.Flags().StringVar(&options.Origin, "origin", "", "the ledger's `name` in its signed heads, for ever (default: a random one)")
	cmd.Flags().StringVar(&options.Key, "key", "", "the `file` or KMS URI of an Ed25519 key to sign with (default: a new one in the data directory)")
	return cmd
}

func (a *app) serveCommand() *cobra.Command {
	options := service.Options{Serving: true, LapseAfter: 24 * time.Hour}
	var network host.Network
	cmd := &cobra.Command{
		Use: "serve", GroupID: groupOperate, Args: arguments(0, 0),
		Short: "Run the ledger service, with its broker",
		Long: `Runs the ledger service until it is interrupted: the HTTP API, and an embedded NATS server with JetStream.
It creates a ledger in an absent or empty data directory. Other commands on that directory go through it.
It listens on loopback unless it has a certificate or --insecure. With --nats it is a replica on an external cluster.

With -o json it prints its addresses as one line once it is ready, and logs in JSON.`,
		Example: `  hbledger serve
  hbledger serve --http 127.0.0.1:0 --listen 127.0.0.1:0 -o json
  hbledger serve --http :7480 --listen :7422 --tls-cert cert.pem --tls-key key.pem
  hbledger serve --nats tls://a:4222,tls://b:4222,tls://c:4222 --replica first`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := network.Configure(&options, a.caFile()); err != nil {
				return err
			}
			return a.whileStopped(cmd, creates, func(dir datadir.Dir, lock *datadir.Lock) error {
				options.Dir, options.Create, options.Logger = dir, !dir.HasLedger(), slog.New(slog.NewJSONHandler(a.stderr, nil))
				if a.wantsText() {
					options.Logger = slog.New(slog.NewTextHandler(a.stderr, nil))
				}
				return host.Serve(cmd.Context(), lock, options, &network, func(at host.Addresses, s *service.Service) error {
					if options.Create {
						a.noteCreated(dir)
					}
					return a.printServing(dir, at, s.Identities.List())
				})
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&network.HTTP, "http", "127.0.0.1:7480", "the `address` for HTTP")
	flags.StringVar(&network.NATS, "listen", "127.0.0.1:7422", "the `address` for NATS")
	flags.StringVar(&network.CertFile, "tls-cert", "", "a PEM `file` with the certificate chain, for both HTTP and NATS")
	flags.StringVar(&network.KeyFile, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.BoolVar(&network.Insecure, "insecure", false, "allow connections beyond loopback without TLS, and an external server that admits anyone")
	flags.StringVar(&network.Cluster.URL, "nats", "", "be a replica on the external cluster at these `URLs`, with commas between; the directory remembers them")
	flags.StringVar(&network.Cluster.Replica, "replica", "", "this replica's `name` (default: made from the host and the directory)")
	flags.IntVar(&network.Cluster.Servers, "nats-copies", 0, "the `number` of the cluster's servers that keep a new stream (default 3)")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	flags.Func("public-url", "a `URL` at which people reach the service, such as a proxy's; may be repeated, and links use the first", func(text string) error {
		u, err := api.ParsePublicURL(text)
		network.Public = append(network.Public, u)
		return err
	})
	flags.Func("lapse-after", "lapse a run that is silent for this `period`, such as 30m or 7d; 0 never does (default 24h)", func(text string) error {
		if d, err := time.ParseDuration(text); err == nil && d >= 0 { // unlike for a retention, 30m is not in doubt
			options.LapseAfter = d
			return nil
		}
		return (*longDuration)(&options.LapseAfter).Set(text)
	})
	flags.Func("alert-size", "keep this `size` of alerts, the newest (default 1GiB, or as last set)", func(text string) error {
		size, err := parseSize(text, 1<<20)
		options.AlertBytes = int64(size)
		return err
	})
	flags.Uint64Var(&options.Rate, "rate-limit", 0, "push back on a sender past this many `events` a second (default: no limit)")
	flags.Func("min-free", "push back on all senders under this `size` of free disk (default 256MiB, or an eighth of a small disk)", func(text string) (err error) {
		options.MinFree, err = parseSize(text, 1<<20)
		return err
	})
	flags.Func("stream-size", "the `size` by which senders may be ahead of the ledger (default 1GiB, or as last set)", func(text string) error {
		size, err := parseSize(text, 2*events.MaxMessageBytes)
		options.StreamBytes = int64(size)
		return err
	})
	flags.Var((*longDuration)(&options.Retention), "retention", "erase a run this long after its last record, such as 90d; 0 never does")
	flags.DurationVar(&options.WitnessInterval, "witness-interval", witness.DefaultInterval, "submit a new head to the witnesses this often")
	return cmd
}

func (a *app) printServing(dir datadir.Dir, at host.Addresses, senders []apiv1.Identity) error {
	return a.printNow(at, func() {
		a.out.Heading("Serving the ledger in %s", dir)
		a.out.Line("  HTTP     %s", at.HTTP)
		a.out.Line("  NATS     %s", at.NATS)
		a.out.Line("  Console  %s", at.Console)
		if !slices.ContainsFunc(senders, func(i apiv1.Identity) bool { return i.Role == events.Runtime && i.Revoked.IsZero() }) {
			a.out.Line("A runtime needs a token: hbledger identity add NAME --role runtime")
		}
	})
}

// parseSize reads a number of bytes such as 512MiB or 2 GB. A bare K, M, G or T counts in powers of two, as in df and du.
func parseSize(text string, least uint64) (uint64, error) {
	if text = strings.TrimSpace(text); strings.TrimRight(text, "KMGTkmgt") != text {
		text += "iB"
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || strings.Contains(text, ",") { // the library would read 1,5GB as 15GB
		return 0, errors.New("want a size such as 512MiB or 2GB")
	}
	if size < least || size > 1<<50 {
		return 0, fmt.Errorf("want a size from %s to 1024TiB", strings.ReplaceAll(report.Size(least), " ", ""))
	}
	return size, nil
}

// longDuration is a duration that may be given in days.
type longDuration time.Duration

func (*longDuration) Type() string { return "period" }

func (p *longDuration) String() string { return erasure.FormatPeriod(time.Duration(*p)) }

func (p *longDuration) Set(text string) error {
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
	*p = longDuration(d)
	return nil
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", GroupID: groupOperate, Args: arguments(0, 0),
		Short: "Show the ledger's size, lag, disk, head and witnesses",
		Long: `Shows how the ledger is doing, and if it takes no events, why, and what to do.
The exit status is 1 if it takes none, or has a problem such as a damaged file.`,
		Example:     `  hbledger status`,
		Annotations: map[string]string{coversFaults: "reports"},
		RunE:        forward(a, http.MethodGet, "status", report.LedgerStatus),
	}
}

func (a *app) consoleCommand() *cobra.Command {
	return &cobra.Command{
		Use: "console", GroupID: groupAudit, Args: arguments(0, 0),
		Short: "Print a link that signs in to the running service's console once",
		Long: `Prints a link that signs in to the console of the running service, once and within an hour.
It signs in as whoever HBLEDGER_TOKEN names, or else as the operator.`,
		Example: `  hbledger console
  HBLEDGER_TOKEN=hbl_… hbledger console --server https://ledger.example.com`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			var link apiv1.Link
			if err := s.personal().Call(ctx, http.MethodPost, client.Path(nil, "console", "links"), nil, &link); err != nil {
				return err
			}
			return a.print(link, func() {
				a.status.Note("This link signs in once, as %s (%s), until %s:", link.Sender.Name, link.Sender.Role, report.Time(link.ExpiresAt))
				a.out.Line("%s", link.URL)
			})
		}),
	}
}
