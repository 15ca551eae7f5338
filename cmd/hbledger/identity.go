package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/host"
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
		Use: "list", Args: arguments(0, 0), Short: "List the senders, and when each was last seen",
		Example: `  hbledger identity list`,
		RunE:    forward(a, http.MethodGet, "identities", report.Identities),
	}, &cobra.Command{
		Use: "revoke NAME", Args: arguments(1, 1), Short: "Revoke a sender's token, and close its connections",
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

func (a *app) clusterCommand() *cobra.Command {
	var out string
	config := &cobra.Command{
		Use: "config", Args: arguments(0, 0),
		Short: "Write the accounts for an external NATS cluster",
		Long: `Writes a file for each nats-server to include: the ledger's accounts, and one for each sender, so that a subject proves
its sender there as it does on the embedded broker. It holds hashes, and no password.
Write it again whenever a sender is added or revoked, and reload the servers twice: nats-server gives an account that is new
its imports only at the second reload.`,
		Example: `  hbledger cluster config --out accounts.conf`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var accounts []byte
			err := a.enter(cmd.Context(), reads, func(s session) (err error) {
				accounts, err = s.Bytes(cmd.Context(), client.Path(nil, "cluster", "accounts"))
				return err
			}, func(dir datadir.Dir, _ *datadir.Lock) (err error) {
				accounts, err = host.Accounts(dir)
				return err
			})
			if err != nil {
				return err
			} else if out != "" {
				return datadir.WriteFile(out, accounts)
			}
			return a.printVerbatim(map[string]string{"config": string(accounts)}, string(accounts))
		},
	}
	config.Flags().StringVar(&out, "out", "", "the `file` to write (default: standard output)")
	return family("cluster", groupOperate, "Run replicas on an external NATS cluster", config, &cobra.Command{
		Use: "list", Args: arguments(0, 0), Short: "List the replicas, and how far each has come",
		Example: `  hbledger cluster list`,
		RunE:    forward(a, http.MethodGet, "cluster/replicas", report.Replicas),
	}, &cobra.Command{
		Use: "add NAME", Args: arguments(1, 1), Short: "Keep the stream for a replica that is yet to start",
		Long: `Keeps the stream from here on for a new replica. Then take a backup, restore it on the new machine, and serve it there
under the same name.`,
		Example: `  hbledger cluster add b`,
		RunE:    forward(a, http.MethodPut, "cluster/replicas/{}", report.Replicas),
	}, &cobra.Command{
		Use: "remove NAME", Args: arguments(1, 1), Short: "Stop keeping the stream for a replica that is gone",
		Example: `  hbledger cluster remove b`,
		RunE:    forward(a, http.MethodDelete, "cluster/replicas/{}", report.Replicas),
	}, &cobra.Command{
		Use: "leave", Args: arguments(0, 0), Short: "Make a stopped replica a lone ledger again",
		Long: `Makes a stopped replica use the embedded broker again. Stop all others first, and choose the one with the most records:
it takes nothing new until "hbledger epoch" says that no newer head exists.`,
		Example: `  hbledger cluster leave`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.whileStopped(cmd, reads, func(dir datadir.Dir, _ *datadir.Lock) error {
				known, err := dir.Cluster()
				if err != nil || known == nil {
					return cmp.Or(err, fmt.Errorf("the ledger in %s is not a replica", dir))
				} else if err := dir.LeaveCluster(); err != nil {
					return err
				}
				return a.print(known, func() { a.out.Line("The ledger has left %s. See `hbledger epoch --help` to go on.", known.URL) })
			})
		},
	})
}
