package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/alerts"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/service"
	"github.com/huoban-ledger/hbledger/events"
)

func (a *app) alertCommands() []*cobra.Command {
	return []*cobra.Command{a.alertsCommand(), a.webhookCommand()}
}

// alertFlags adds flags to serve.
func alertFlags(cmd *cobra.Command, options *service.Options) {
	cmd.Flags().Int64Var(&options.Alerts.Bytes, "alert-bytes", 0, "keep this `number` of bytes of alerts, the newest (default: as before, at first 1 GiB)")
}

// alertFilterFlags adds the flags that select alerts.
func alertFilterFlags(cmd *cobra.Command, severity *string, types *[]string) {
	cmd.Flags().StringVar(severity, "severity", "", "only alerts of at least this `severity`: low, medium, high or critical")
	cmd.Flags().StringSliceVar(types, "type", nil, "only alerts of these `types` of finding, or LedgerFault")
}

func (a *app) alertsCommand() *cobra.Command {
	var (
		severity, after, last, limit string
		types                        []string
		follow                       bool
	)
	cmd := &cobra.Command{
		Use: "alerts [RUN]", GroupID: groupAudit, Args: arguments(0, 1),
		Short: "List alerts, the oldest first, or follow them",
		Long: `Lists the alerts that the ledger has sent: new and reopened findings, summaries of repeats, and its own faults.
As text it lists the last 50, and in other formats all, unless --last, --after or --limit says otherwise.

With --follow it goes on until it is interrupted, also across restarts of the service, and -o json prints an alert a line.`,
		Example: `  hbledger alerts --severity high
  hbledger alerts --follow --last 0 -o json`,
		Annotations: map[string]string{moreFormats: "jsonl"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.wantsText() && last+after+limit == "" {
				last = strconv.Itoa(pageLines)
			}
			query := url.Values{"severity": {severity}, "type": types, "after": {after}, "last": {last}, "limit": {limit}}
			if follow {
				return a.followAlerts(cmd.Context(), query, args)
			}
			return a.connected(reads, func(ctx context.Context, s session, _ []string) error {
				if err := s.selectRun(ctx, query, args); err != nil {
					return err
				}
				return a.listAlerts(ctx, s, query)
			})(cmd, args)
		},
	}
	alertFilterFlags(cmd, &severity, &types)
	flags := cmd.Flags()
	flags.BoolVarP(&follow, "follow", "f", false, "wait for more")
	flags.StringVar(&after, "after", "", "start after the alert with this `cursor`; 0 starts at the oldest")
	flags.StringVar(&last, "last", "", "start this `number` of alerts before the end")
	flags.StringVar(&limit, "limit", "", "list at most this `number`")
	cmd.MarkFlagsMutuallyExclusive("after", "last")
	cmd.MarkFlagsMutuallyExclusive("follow", "limit")
	return cmd
}

// selectRun narrows a query to the run that args name, if they name one.
func (s session) selectRun(ctx context.Context, query url.Values, args []string) error {
	if len(args) == 0 || query.Get("run") != "" {
		return nil
	}
	name, err := s.resolve(ctx, args[0])
	query.Set("run", name)
	return err
}

func (a *app) listAlerts(ctx context.Context, s session, query url.Values) error {
	path := client.Path(query, "alerts")
	if !a.wantsText() && a.output != "jsonl" {
		return a.relay(ctx, s.Client, path)
	}
	var rest struct {
		Next string `json:"next"`
	}
	listed := 0
	for alert, err := range client.Items[alerts.Alert](ctx, s.Client, path, nil, &rest) {
		if err == nil {
			err = a.printAlert(alert)
		}
		if listed++; err != nil {
			return err
		}
	}
	switch {
	case !a.wantsText():
	case listed == 0:
		a.out.Line("No alerts.")
	case query.Get("last") == strconv.Itoa(listed) && rest.Next == "":
		a.out.Line("These are the last %s; --after 0 lists all.", report.Number(listed))
	default:
		a.printNext(rest.Next)
	}
	return nil
}

func (a *app) printAlert(alert alerts.Alert) error {
	if a.status.Done(); a.wantsText() {
		report.Alert(a.out, alert)
		return a.out.Err()
	}
	data, err := report.Marshal(alert)
	if err != nil {
		return err
	} else if a.output != "yaml" {
		return report.JSON(a.stdout, data, false)
	}
	if _, err := fmt.Fprintln(a.stdout, "---"); err != nil {
		return err
	}
	return report.YAML(a.stdout, data)
}

// errLost says that the service has gone away, and may come back.
var errLost = errors.New("the service has gone away")

// followAlerts never holds the data directory, which would keep out the very commands that cause alerts.
func (a *app) followAlerts(ctx context.Context, query url.Values, args []string) error {
	for everConnected, connected := false, false; ; connected = false {
		err := a.enter(ctx, reads, func(s session) error {
			if err := s.selectRun(ctx, query, args); err != nil {
				return err
			}
			return a.streamAlerts(ctx, s, query, &connected)
		}, func(dir datadir.Dir, _ *datadir.Lock) error {
			return fmt.Errorf("--follow needs a service, and none runs on %s; start one with `hbledger serve`", dir)
		})
		everConnected = everConnected || connected
		refused := new(client.Error)
		switch {
		case ctx.Err() != nil:
			return nil
		case !everConnected, connected && !errors.Is(err, errLost), errors.As(err, &refused) && refused.Status < http.StatusInternalServerError:
			return err
		case connected:
			a.status.Note("The service has gone away; waiting for it.")
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// streamAlerts prints server-sent events, and keeps the place to resume at in the query.
func (a *app) streamAlerts(ctx context.Context, s session, query url.Values, connected *bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body, err := s.Open(ctx, http.MethodGet, client.Path(query, "alerts", "stream"), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	*connected = true
	const silence = time.Minute // several of the service's heartbeats
	watchdog := time.AfterFunc(silence, cancel)
	defer watchdog.Stop()
	lines, id := bufio.NewScanner(body), ""
	lines.Buffer(nil, events.MaxMessageBytes)
	for ; lines.Scan(); watchdog.Reset(silence) {
		switch field, value, _ := bytes.Cut(lines.Bytes(), []byte(": ")); string(field) {
		case "id":
			id = string(value)
		case "data":
			var alert alerts.Alert
			if json.Unmarshal(value, &alert) != nil { // it was cut off
				return errLost
			}
			if err := errors.Join(a.printAlert(alert), a.out.Flush()); err != nil {
				return err
			}
			query.Set("after", id)
		case "":
			query.Set("after", id)
		}
	}
	return errLost
}
