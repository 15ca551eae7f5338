package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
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
					var key apiv1.Key
					if err := s.Get(cmd.Context(), client.Path(nil, "key"), &key); err != nil {
						return err
					}
					return a.print(key, func() { a.out.Line("Created the ledger %s in %s.", key.Origin, dir) })
				})
			})
		},
	}
	cmd.Flags().StringVar(&options.Origin, "origin", "", "the ledger's `name` in its signed heads, for ever (default: a random one)")
	cmd.Flags().StringVar(&options.Key, "key", "", "the `file` or KMS URI of an Ed25519 key to sign with (default: a new one in the data directory)")
	return cmd
}
