package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/projections"
)

// alertFilterFlags adds the flags that select alerts.
func alertFilterFlags(cmd *cobra.Command, severity *string, types *[]string) {
	cmd.Flags().StringVar(severity, "severity", "", "only alerts of at least this `severity`: low, medium, high or critical")
	cmd.Flags().StringSliceVar(types, "type", nil, "only alerts of these `types` of finding, or CheckpointWaiting or LedgerFault")
}

func (a *app) alertsCommand() *cobra.Command {
	var (
		severity, after string
		last, limit     uint
		types           []string
		follow          bool
	)
	cmd := &cobra.Command{
		Use: "alerts [RUN]", GroupID: groupAudit, Args: arguments(0, 1),
		Short: "List alerts, the oldest first, or follow them",
		Long: `Lists the alerts that the ledger has sent: new and reopened findings, summaries of repeats, and its own faults.
As text it lists the last 50, and in other formats all, unless --last, --after or --limit says otherwise.

With --follow it goes on until it is interrupted, also across restarts of the service, and -o json prints an alert a line.`,
		Example: `  hbledger alerts --severity high
  hbledger alerts --follow --last 0 -o json
  hbledger alerts --follow --after 41 -o json`,
		Annotations: map[string]string{moreFormats: "jsonl"},
		RunE: func(cmd *cobra.Command, args []string) error {
			query := url.Values{"severity": {severity}, "type": types, "after": {after}, "limit": {fmt.Sprint(limit)}}
			if cmd.Flags().Changed("last") {
				query.Set("last", fmt.Sprint(last))
			} else if a.wantsText() && after == "" && limit == 0 {
				query.Set("last", strconv.Itoa(pageLines))
			}
			if follow {
				query.Del("limit")
				return a.followAlerts(cmd.Context(), query, args)
			}
			return a.onRun(func(ctx context.Context, s session, run []string) error {
				query["run"] = run
				return a.listAlerts(ctx, s, query)
			})(cmd, args)
		},
	}
	alertFilterFlags(cmd, &severity, &types)
	flags := cmd.Flags()
	flags.BoolVarP(&follow, "follow", "f", false, "wait for more, from a running service")
	flags.StringVar(&after, "after", "", "start after the alert with this `cursor`; 0 starts at the oldest")
	flags.UintVar(&last, "last", 0, "start this `number` of alerts before the end")
	flags.UintVar(&limit, "limit", 0, "list at most this `number`")
	cmd.MarkFlagsMutuallyExclusive("after", "last")
	cmd.MarkFlagsMutuallyExclusive("follow", "limit")
	return cmd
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
	for alert, err := range client.Items[apiv1.Alert](ctx, s.Client, path, nil, &rest) {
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

func (a *app) printAlert(alert apiv1.Alert) error {
	if a.output != "yaml" {
		return a.printNow(alert, func() { report.Alert(a.out, alert) })
	}
	_, err := fmt.Fprintln(a.stdout, "---")
	return errors.Join(err, a.print(alert, nil))
}

// followAlerts never holds the data directory, which would keep out the very commands that cause alerts.
func (a *app) followAlerts(ctx context.Context, query url.Values, args []string) error {
	for everConnected, connected := false, false; ; connected = false {
		err := a.enter(ctx, reads, func(s session) error {
			if len(args) > 0 && !query.Has("run") {
				name, err := s.resolve(ctx, args[0])
				if err != nil {
					return err
				}
				query.Set("run", name)
			}
			return s.FollowAlerts(ctx, query, func() { connected = true }, a.printAlert)
		}, func(dir datadir.Dir, _ *datadir.Lock) error {
			return fmt.Errorf("--follow needs a service, and none runs on %s; start one with `hbledger serve`", dir)
		})
		everConnected = everConnected || connected
		refused := new(client.Error)
		switch {
		case ctx.Err() != nil:
			return nil
		case !everConnected, connected && !errors.Is(err, client.ErrDisconnected), errors.As(err, &refused) && refused.Status < http.StatusInternalServerError:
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

func (a *app) webhookCommand() *cobra.Command {
	return family("webhook", groupOperate, "Post alerts to other systems", a.webhookAddCommand(), &cobra.Command{
		Use: "list", Args: arguments(0, 0), Short: "List the webhooks, and how each is doing",
		Example: `  hbledger webhook list`,
		RunE:    forward(a, http.MethodGet, "webhooks", report.Webhooks),
	}, &cobra.Command{
		Use: "test NAME", Args: arguments(1, 1), Short: "Post a signed test alert",
		Long:    `Posts a signed alert of the type hbledger.test. The exit status is 1 if the endpoint does not take it.`,
		Example: `  hbledger webhook test siem`,
		RunE: forward(a, http.MethodPost, "webhooks/{}/test", func(p *report.Printer, tested apiv1.WebhookTested) {
			if tested.Delivered {
				p.Line("The endpoint took the test alert.")
			} else {
				p.Line("Not delivered: %s.", tested.Error)
			}
		}),
	}, a.webhookResumeCommand(), &cobra.Command{
		Use: "remove NAME", Args: arguments(1, 1), Short: "Remove a webhook",
		Example: `  hbledger webhook remove siem`,
		RunE: forward(a, http.MethodDelete, "webhooks/{}", func(p *report.Printer, removed apiv1.WebhookStatus) {
			p.Line("Removed the webhook %s.", removed.Name)
		}),
	})
}

// startFlag adds --after, and returns a function that reads it.
func startFlag(cmd *cobra.Command, byDefault string) func() apiv1.WebhookStart {
	after := cmd.Flags().Uint64("after", 0, "deliver the alerts after this `cursor`, or with 0 all (default: "+byDefault+")")
	return func() (start apiv1.WebhookStart) {
		if cmd.Flags().Changed("after") {
			start.After = after
		}
		return start
	}
}

func (a *app) webhookAddCommand() *cobra.Command {
	var format, contentType, severity string
	var types []string
	cmd := &cobra.Command{
		Use: "add NAME URL", Args: arguments(2, 2), Short: "Add a webhook, and print its signing secret",
		Long: `Adds an endpoint that the service posts alerts to, signed as Standard Webhooks specifies. The secret is shown this once.
With - for the URL it is read from standard input, which keeps it out of the shell's history.`,
		Example: `  hbledger webhook add siem https://siem.example.com/hbledger
  hbledger webhook add on-call - --format chat --severity critical < url.txt`,
	}
	cmd.Flags().StringVar(&format, "format", string(apiv1.FormatCloudEvent), "the body's `format`: cloudevent, or chat for {\"text\": …}")
	cmd.Flags().StringVar(&contentType, "content-type", "", "the body's `type`: "+apiv1.JSONType+" for a receiver that parses no other (default "+apiv1.CloudEventType+", unless the format is chat)")
	alertFilterFlags(cmd, &severity, &types)
	start := startFlag(cmd, "those yet to come")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := apiv1.NewWebhook{WebhookSettings: apiv1.WebhookSettings{Name: args[0], URL: args[1], Format: apiv1.WebhookFormat(format)}, WebhookStart: start()}
		if request.URL == "-" {
			line, _ := bufio.NewReader(textfile.NewReader(a.stdin)).ReadString('\n') // the service refuses what is no URL
			request.URL = strings.TrimSpace(line)
		}
		request.ContentType, request.Severity = contentType, projections.Severity(severity)
		for _, name := range types {
			request.Types = append(request.Types, projections.FindingType(name))
		}
		return a.connected(creates, func(ctx context.Context, s session, _ []string) error {
			if s.service != nil {
				a.status.Note("Alerts are posted while `hbledger serve` runs.")
			}
			return ask(ctx, a, s, post(request, "webhooks"), func(p *report.Printer, added apiv1.WebhookStatus) {
				p.Table(0, [][]string{{"name", added.Name}, {"host", added.URL}, {"secret", added.Secret}})
			})
		})(cmd, args)
	}
	return cmd
}

func (a *app) webhookResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resume NAME", Args: arguments(1, 1), Short: "Try a webhook again now, or move its cursor",
		Long: `Tries a webhook that is retrying or disabled again at once. --after sends earlier alerts again, or skips some.`,
		Example: `  hbledger webhook resume siem
  hbledger webhook resume siem --after 0`,
	}
	start := startFlag(cmd, "where it stands")
	cmd.RunE = a.connected(reads, func(ctx context.Context, s session, args []string) error {
		return ask(ctx, a, s, post(start(), "webhooks", args[0], "resume"), func(p *report.Printer, resumed apiv1.WebhookStatus) {
			p.Line("The webhook %s goes on after the cursor %d, %s behind.", resumed.Name, resumed.Cursor, report.Count(resumed.Behind, "alert"))
		})
	})
	return cmd
}
