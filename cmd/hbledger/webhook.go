package main

import (
	"bufio"
	"context"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/projections"
)

func (a *app) webhookCommand() *cobra.Command {
	return family("webhook", groupOperate, "Post alerts to other systems", a.webhookAddCommand(), &cobra.Command{
		Use: "list", Args: arguments(0, 0), Short: "List the webhooks, and how each is doing",
		Example: `  hbledger webhook list`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			var list apiv1.List[apiv1.WebhookStatus]
			if err := s.Get(ctx, client.Path(nil, "webhooks"), &list); err != nil {
				return err
			}
			return a.print(list, func() { report.Webhooks(a.out, list.Items) })
		}),
	}, &cobra.Command{
		Use: "test NAME", Args: arguments(1, 1), Short: "Post a signed test alert",
		Long:    `Posts a signed alert of the type hbledger.test. The exit status is 1 if the endpoint does not take it.`,
		Example: `  hbledger webhook test siem`,
		RunE:    a.connected(reads, a.testWebhook),
	}, a.webhookResumeCommand(), &cobra.Command{
		Use: "remove NAME", Args: arguments(1, 1), Short: "Remove a webhook",
		Example: `  hbledger webhook remove siem`,
		RunE: a.connected(reads, func(ctx context.Context, s session, args []string) error {
			var removed apiv1.WebhookStatus
			if err := s.Call(ctx, http.MethodDelete, client.Path(nil, "webhooks", args[0]), nil, &removed); err != nil {
				return err
			}
			return a.print(removed, func() { a.out.Line("Removed the webhook %s.", removed.Name) })
		}),
	})
}

// startFlag adds --after, and returns a function that reads it.
func startFlag(cmd *cobra.Command, standard string) func() apiv1.WebhookStart {
	after := cmd.Flags().Uint64("after", 0, "deliver the alerts after this `cursor`, or with 0 all (default: "+standard+")")
	return func() (start apiv1.WebhookStart) {
		if cmd.Flags().Changed("after") {
			start.After = after
		}
		return start
	}
}

func (a *app) webhookAddCommand() *cobra.Command {
	var format, severity string
	var types []string
	cmd := &cobra.Command{
		Use: "add NAME URL", Args: arguments(2, 2), Short: "Add a webhook, and print its signing secret",
		Long: `Adds an endpoint that the service posts alerts to, signed as Standard Webhooks specifies. The secret is shown this once.
With - for the URL it is read from standard input, which keeps it out of the shell's history.`,
		Example: `  hbledger webhook add siem https://siem.example.com/hbledger
  hbledger webhook add on-call - --format chat --severity critical < url.txt`,
	}
	cmd.Flags().StringVar(&format, "format", string(apiv1.FormatCloudEvent), "the body's `format`: cloudevent, or chat for {\"text\": …}")
	alertFilterFlags(cmd, &severity, &types)
	start := startFlag(cmd, "those yet to come")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := apiv1.NewWebhook{WebhookSettings: apiv1.WebhookSettings{Name: args[0], URL: args[1], Format: apiv1.WebhookFormat(format)}, WebhookStart: start()}
		if request.URL == "-" {
			line, _ := bufio.NewReader(textfile.NewReader(a.stdin)).ReadString('\n') // the service refuses what is no URL
			request.URL = strings.TrimSpace(line)
		}
		request.Severity = projections.Severity(severity)
		for _, name := range types {
			request.Types = append(request.Types, projections.FindingType(name))
		}
		return a.connected(creates, func(ctx context.Context, s session, _ []string) error {
			var added apiv1.WebhookStatus
			if err := s.Call(ctx, http.MethodPost, client.Path(nil, "webhooks"), request, &added); err != nil {
				return err
			}
			if s.service != nil {
				a.status.Note("Alerts are posted while `hbledger serve` runs.")
			}
			return a.print(added, func() {
				a.out.Table(0, [][]string{{"name", added.Name}, {"host", added.URL}, {"secret", added.Secret}})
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
		var resumed apiv1.WebhookStatus
		if err := s.Call(ctx, http.MethodPost, client.Path(nil, "webhooks", args[0], "resume"), start(), &resumed); err != nil {
			return err
		}
		return a.print(resumed, func() {
			a.out.Line("The webhook %s goes on after the cursor %d, %s behind.", resumed.Name, resumed.Cursor, report.Count(resumed.Behind, "alert"))
		})
	})
	return cmd
}

func (a *app) testWebhook(ctx context.Context, s session, args []string) error {
	var tested apiv1.WebhookTested
	if err := s.Call(ctx, http.MethodPost, client.Path(nil, "webhooks", args[0], "test"), nil, &tested); err != nil {
		return err
	}
	err := a.print(tested, func() {
		if tested.Delivered {
			a.out.Line("The endpoint took the test alert.")
		} else {
			a.out.Line("Not delivered: %s.", tested.Error)
		}
	})
	if err == nil && !tested.Delivered {
		err = errCheckFailed
	}
	return err
}
