package main

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/keys"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func (a *app) keyCommand() *cobra.Command {
	return family("key", groupProve, "Show, make and rotate signing keys",
		a.keyShowCommand(), a.keyListCommand(), a.keyGenerateCommand(), a.keyRotateCommand(), a.keyAddCommand())
}

func (a *app) keyShowCommand() *cobra.Command {
	var first, asNote bool
	var ref string
	cmd := &cobra.Command{
		Use: "show", Args: arguments(0, 0), Short: "Print the ledger's public key as PEM",
		Example: `  hbledger key show > ledger.pub
  hbledger key show --note
  hbledger key show --key reviewer.key`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if ref != "" {
				return a.showPublicKey(ref)
			}
			return a.connected(reads, func(ctx context.Context, s session, _ []string) error {
				var all apiv1.List[apiv1.KeyRecord]
				if err := s.Get(ctx, client.Path(nil, "keys"), &all); err != nil || len(all.Items) == 0 {
					return cmp.Or(err, errors.New("the service names no key"))
				}
				key := all.Items[len(all.Items)-1]
				if first {
					key = all.Items[0]
				}
				if asNote {
					return a.printVerbatim(key, key.NoteKey+"\n")
				}
				return a.printVerbatim(key, key.PublicKey)
			})(cmd, args)
		},
	}
	cmd.Flags().BoolVar(&first, "first", false, "print the ledger's first key, which is enough to check all its evidence")
	cmd.Flags().BoolVar(&asNote, "note", false, "print it as witnesses and transparency-log clients take it")
	cmd.Flags().StringVar(&ref, "key", "", "print the public half of the key in this `file` or KMS URI instead")
	cmd.MarkFlagsMutuallyExclusive("key", "first")
	cmd.MarkFlagsMutuallyExclusive("key", "note")
	return cmd
}

func (a *app) showPublicKey(ref string) error {
	public, err := keys.PublicHalf(ref)
	if err != nil {
		return err
	}
	pem, err := cryptoutils.MarshalPublicKeyToPEM(public)
	if err != nil {
		return err
	}
	return a.printVerbatim(map[string]string{"publicKey": string(pem)}, string(pem))
}

func (a *app) keyListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Args: arguments(0, 0), Short: "List the ledger's keys, from the first to the one in force",
		Example: `  hbledger key list`,
		RunE:    forward(a, http.MethodGet, "keys", report.Keys),
	}
}

func (a *app) keyGenerateCommand() *cobra.Command {
	var plain bool
	cmd := &cobra.Command{
		Use: "generate NAME", Args: arguments(1, 1), Short: "Make a key pair, in NAME.key and NAME.pub",
		Long: `Makes an Ed25519 key pair for a ledger, a runtime or a reviewer. No file is overwritten.
The private key is encrypted as cosign does it, with $COSIGN_PASSWORD or a password that you are asked for.`,
		Example: `  hbledger key generate reviewer
  hbledger key generate /etc/hbledger/ledger --no-password`,
		RunE: func(_ *cobra.Command, args []string) error {
			files, err := keys.WritePair(args[0], plain)
			if err != nil {
				return err
			}
			return a.print(files, func() {
				a.out.Line("Wrote the private key to %s, and the public key to %s.", files.Private, files.Public)
			})
		},
	}
	cmd.Flags().BoolVar(&plain, "no-password", false, "do not encrypt the private key")
	return cmd
}

func (a *app) keyRotateCommand() *cobra.Command {
	var ref string
	cmd := &cobra.Command{
		Use: "rotate", Args: arguments(0, 0), Short: "Hand the ledger to a new signing key",
		Long: `Appends a record that the old and the new key both sign. From then on the new key signs.
Earlier heads and bundles stay valid, and the first key is enough to check later ones.

With --server, --key takes the public half of a key that "key add" was given on the service's machine.`,
		Example: `  hbledger key rotate
  hbledger key rotate --key /etc/hbledger/next.key`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) (err error) {
			var request apiv1.RotationRequest
			if ref != "" {
				if request.Key, err = a.incomingKey(ref); err != nil {
					return err
				}
			}
			return ask(ctx, a, s, post(request, "keys"), report.Rotated)
		}),
	}
	cmd.Flags().StringVar(&ref, "key", "", "the `file` or KMS URI of the new Ed25519 key (default: a new one in the data directory)")
	return cmd
}

// incomingKey returns the public key to rotate to. A reference never travels, so no request can make a service read a
// file or run a plugin of the caller's choice.
func (a *app) incomingKey(ref string) (ed25519.PublicKey, error) {
	if remote, err := a.remote(); err != nil {
		return nil, err
	} else if remote == nil {
		key, err := a.addKey(ref)
		return key.Public, err
	}
	public, err := keys.PublicHalf(ref)
	key, ok := public.(ed25519.PublicKey)
	if err == nil && !ok {
		err = fmt.Errorf("%s is not an Ed25519 key, which signed heads need", keys.Describe(ref))
	}
	return key, err
}

func (a *app) keyAddCommand() *cobra.Command {
	return &cobra.Command{
		Use: "add FILE|URI", Args: arguments(1, 1), Short: "Tell a data directory where a signing key is",
		Long: `Notes in the data directory where an Ed25519 key is found. The key stays there, and the ledger does not change.
Use it when a key has moved, after a restore, and on every replica before a rotation.`,
		Example: `  hbledger key add /etc/hbledger/next.key`,
		RunE: func(_ *cobra.Command, args []string) error {
			if a.server != "" {
				return errors.New("key add works on a data directory, and takes no --server")
			}
			key, err := a.addKey(args[0])
			if err != nil {
				return err
			}
			return a.print(map[string]string{"id": keys.ID(key)}, func() { a.out.Line("Noted where the key %s is.", keys.ID(key)) })
		},
	}
}

// addKey opens no ledger, since one that lacks its key may not open.
func (a *app) addKey(ref string) (record.Key, error) {
	dir, err := a.dir()
	if err != nil {
		return record.Key{}, err
	}
	if !dir.HasLedger() {
		return record.Key{}, dir.NoLedger()
	}
	return dir.AddKey(ref)
}
