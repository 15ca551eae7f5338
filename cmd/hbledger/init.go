package main

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/service"
	"github.com/huoban-ledger/hbledger/ledger/record"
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
					var key api.Key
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

func (a *app) headCommand() *cobra.Command {
	var cosigned bool
	cmd := &cobra.Command{
		Use: "head", GroupID: groupProve, Args: arguments(0, 0),
		Short: "Print the signed head",
		Long: `Prints the newest head as a signed note: the ledger's origin, size and Merkle root.
Keep it where the ledger's operator cannot reach it, and "verify --head" later shows that history was not rewritten.`,
		Example: `  hbledger head > saved.head`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			route := client.Path(nil, "head")
			if cosigned {
				route = client.Path(nil, "head", "cosigned")
			}
			signed, head, err := s.headAt(ctx, route)
			if err != nil {
				return err
			}
			if a.wantsText() {
				_, err = a.stdout.Write(signed)
				return err
			}
			return a.print(struct {
				Origin string      `json:"origin"`
				Size   uint64      `json:"size"`
				Root   record.Hash `json:"root"`
				Note   string      `json:"note"`
			}{head.Origin, head.Size, head.Root, string(signed)}, nil)
		}),
	}
	cmd.Flags().BoolVar(&cosigned, "cosigned", false, "print the head that most witnesses have cosigned, with their cosignatures")
	return cmd
}

func (s session) headAt(ctx context.Context, route string) (signed []byte, head record.Head, err error) {
	if signed, err = s.getSmall(ctx, route); err == nil {
		head, err = record.ParseHead(signed)
	}
	return signed, head, err
}

// getSmall reads a head or a tile.
func (s session) getSmall(ctx context.Context, route string) ([]byte, error) {
	body, err := s.Open(ctx, http.MethodGet, route, nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, 1<<20))
}
