package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
)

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
			accounts, err := a.accounts(cmd.Context())
			switch {
			case err != nil:
				return err
			case out != "":
				return datadir.WriteFile(out, accounts)
			}
			return a.print(map[string]string{"config": string(accounts)}, func() { _, _ = a.stdout.Write(accounts) })
		},
	}
	config.Flags().StringVar(&out, "out", "", "the `file` to write (default: standard output)")
	return family("cluster", groupOperate, "Run replicas on an external NATS cluster", config, &cobra.Command{
		Use: "list", Args: arguments(0, 0), Short: "List the replicas, and how far each has come",
		Example: `  hbledger cluster list`,
		RunE:    a.onReplicas(http.MethodGet),
	}, &cobra.Command{
		Use: "add NAME", Args: arguments(1, 1), Short: "Keep the stream for a replica that is yet to start",
		Long: `Keeps the stream from here on for a new replica. Then take a backup, restore it on the new machine, and serve it there
under the same name.`,
		Example: `  hbledger cluster add b`,
		RunE:    a.onReplicas(http.MethodPut),
	}, &cobra.Command{
		Use: "remove NAME", Args: arguments(1, 1), Short: "Stop keeping the stream for a replica that is gone",
		Example: `  hbledger cluster remove b`,
		RunE:    a.onReplicas(http.MethodDelete),
	}, &cobra.Command{
		Use: "leave", Args: arguments(0, 0), Short: "Make a stopped replica a lone ledger again",
		Long: `Makes a stopped replica use the embedded broker again. Stop all others first, and choose the one with the most records:
it takes nothing new until "hbledger epoch" says that no newer head exists.`,
		Example: `  hbledger cluster leave`,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.leaveCluster(cmd.Context()) },
	})
}

// accounts starts no pipeline, since a replica cannot reach its cluster before that has them.
func (a *app) accounts(ctx context.Context) ([]byte, error) {
	var text bytes.Buffer
	err := a.enter(ctx, reads, func(s session) error {
		body, err := s.Open(ctx, http.MethodGet, client.Path(nil, "cluster", "accounts"), nil)
		if err != nil {
			return err
		}
		_, err = io.Copy(&text, body)
		return errors.Join(err, body.Close())
	}, func(dir datadir.Dir, _ *datadir.Lock) error {
		secret, secretErr := dir.Secret()
		senders, err := identity.Open(dir.Identities())
		if err = errors.Join(secretErr, err); err != nil {
			return err
		}
		return service.WriteAccounts(&text, secret, senders)
	})
	return text.Bytes(), err
}

func (a *app) onReplicas(method string) func(*cobra.Command, []string) error {
	return a.connected(reads, func(ctx context.Context, s session, name []string) error {
		var list apiv1.List[apiv1.Replica]
		if err := s.Call(ctx, method, client.Path(nil, append([]string{"cluster", "replicas"}, name...)...), nil, &list); err != nil {
			return err
		}
		return a.print(list, func() {
			rows := [][]string{{"REPLICA", "RECORDS", "SEEN", "AT", "STATE"}}
			for _, r := range list.Items {
				state := cmp.Or(r.Halted, "ingesting")
				if r.Place == "" {
					state = "expected"
				}
				rows = append(rows, []string{r.Name, report.Number(r.Records), report.Time(r.Seen), r.Place, state})
			}
			a.out.Table(0, rows)
		})
	})
}

func (a *app) leaveCluster(ctx context.Context) error {
	return a.enter(ctx, reads, func(session) error {
		return errors.New("a replica leaves while it is stopped, on its own data directory")
	}, func(dir datadir.Dir, _ *datadir.Lock) error {
		known, err := dir.Cluster()
		if err == nil && known == nil {
			err = fmt.Errorf("the ledger in %s is not a replica", dir)
		} else if err == nil {
			err = dir.LeaveCluster()
		}
		if err != nil {
			return err
		}
		return a.print(known, func() { a.out.Line("The ledger has left %s. See `hbledger epoch --help` to go on.", known.URL) })
	})
}
