package main

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/events"
)

func (a *app) identityCommand() *cobra.Command {
	var role string
	add := &cobra.Command{
		Use: "add NAME --role ROLE", Args: arguments(1, 1),
		Short: "Add a sender, and print its token",
		Long: `Adds a sender and prints its token, which is the NATS password and the HTTP bearer token.
The ledger keeps only a hash of it, so it is shown this once.

A runtime records its own runs, an approver decides checkpoints, an auditor follows alerts and acknowledges findings,
and an admin does what the last two do and runs the ledger.`,
		Example: `  hbledger identity add my-runtime --role runtime
  export HBLEDGER_TOKEN=$(hbledger identity add pager --role auditor -o json | jq -r .token)`,
		RunE: a.connected(creates, func(ctx context.Context, s session, args []string) error {
			var issued apiv1.Issued
			if err := s.Call(ctx, http.MethodPost, client.Path(nil, "identities"), events.Sender{Name: args[0], Role: events.Role(role)}, &issued); err != nil {
				return err
			}
			a.notice(issued.Notice)
			return a.print(issued, func() {
				a.out.Table(0, [][]string{{"name", issued.Name}, {"role", string(issued.Role)}, {"token", issued.Token}})
			})
		}),
	}
	add.Flags().StringVar(&role, "role", "", "the sender's `role`: runtime, approver, auditor or admin")
	cobra.CheckErr(add.MarkFlagRequired("role"))
	return family("identity", groupOperate, "Add, list and revoke senders", add, &cobra.Command{
		Use: "list", Args: arguments(0, 0), Short: "List the senders",
		Example: `  hbledger identity list`,
		RunE:    a.connected(reads, a.listIdentities),
	}, &cobra.Command{
		Use: "revoke NAME", Args: arguments(1, 1), Short: "End a sender's token, and close its connections",
		Example: `  hbledger identity revoke my-runtime`,
		RunE: a.connected(reads, func(ctx context.Context, s session, args []string) error {
			var revoked apiv1.Revoked
			if err := s.Call(ctx, http.MethodDelete, client.Path(nil, "identities", args[0]), nil, &revoked); err != nil {
				return err
			}
			a.notice(revoked.Notice)
			return a.print(revoked, func() { a.out.Line("Revoked the token of %s. Its records stay.", revoked.Name) })
		}),
	})
}

func (a *app) notice(text string) {
	if text != "" {
		a.status.Note("%s", text)
	}
}

func (a *app) listIdentities(ctx context.Context, s session, _ []string) error {
	var list apiv1.List[apiv1.Identity]
	if err := s.Get(ctx, client.Path(nil, "identities"), &list); err != nil {
		return err
	}
	return a.print(list, func() {
		if len(list.Items) == 0 {
			a.out.Line("There are no senders yet: hbledger identity add NAME --role runtime")
			return
		}
		rows := [][]string{{"NAME", "ROLE", "ADDED", "REVOKED"}}
		for _, sender := range list.Items {
			rows = append(rows, []string{sender.Name, string(sender.Role), report.Time(sender.Created), report.Time(sender.Revoked)})
		}
		a.out.Table(0, rows)
	})
}
