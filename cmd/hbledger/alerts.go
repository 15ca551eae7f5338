package main

import (
	"context"
	"fmt"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

// alertFilterFlags adds the flags that select alerts.
func alertFilterFlags(cmd *cobra.Command, severity *string, types *[]string) {
	cmd.Flags().StringVar(severity, "severity", "", "only alerts of at least this `severity`: low, medium, high or critical")
	cmd.Flags().StringSliceVar(types, "type", nil, "only alerts of these `types` of finding, or LedgerFault")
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
	flags.BoolVarP(&follow, "follow", "f", false, "wait for more, from a running service")
	flags.StringVar(&after, "after", "", "start after the alert with this `cursor`; 0 starts at the oldest")
	flags.UintVar(&last, "last", 0, "start this `number` of alerts before the end")
	flags.UintVar(&limit, "limit", 0, "list at most this `number`")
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
