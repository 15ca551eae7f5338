package main

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"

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
				all, err := s.keys(ctx)
				if err != nil {
					return err
				}
				key := all[len(all)-1]
				if first {
					key = all[0]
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

// printVerbatim prints a result whose text is for a file, and holds nothing of a sender's.
func (a *app) printVerbatim(result any, text string) error {
	if !a.wantsText() {
		return a.print(result, nil)
	}
	a.status.Done()
	_, err := io.WriteString(a.stdout, text)
	return err
}

func (a *app) showPublicKey(ref string) error {
	public, err := publicHalf(ref)
	if err != nil {
		return err
	}
	pem, err := cryptoutils.MarshalPublicKeyToPEM(public)
	if err != nil {
		return err
	}
	return a.printVerbatim(map[string]string{"publicKey": string(pem)}, string(pem))
}

// publicHalf takes a reference to either half of a key.
func publicHalf(ref string) (crypto.PublicKey, error) {
	if public, err := keys.ReadPublic(ref); !errors.Is(err, keys.ErrPrivate) {
		return public, err
	}
	signer, err := keys.Load(ref)
	if err != nil {
		return nil, err
	}
	return signer.PublicKey()
}

// keys returns the ledger's keys, from the first to the one in force.
func (s session) keys(ctx context.Context) ([]apiv1.KeyRecord, error) {
	var list apiv1.List[apiv1.KeyRecord]
	err := s.Get(ctx, client.Path(nil, "keys"), &list)
	if err == nil && len(list.Items) == 0 {
		err = errors.New("the service names no key")
	}
	return list.Items, err
}

func (a *app) keyListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Args: arguments(0, 0), Short: "List the ledger's keys, from the first to the one in force",
		Example: `  hbledger key list`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			all, err := s.keys(ctx)
			if err != nil {
				return err
			}
			return a.print(apiv1.List[apiv1.KeyRecord]{Items: all}, func() {
				rows := [][]string{{"KEY", "POSITION", "SINCE", "STATE"}}
				for _, key := range all {
					rows = append(rows, []string{key.ID, strconv.FormatUint(key.Position, 10), report.Time(key.Since), "retired"})
				}
				rows[len(all)][3] = "in force"
				a.out.Table(0, rows)
			})
		}),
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
		RunE: func(_ *cobra.Command, args []string) error { return a.generateKey(args[0], plain) },
	}
	cmd.Flags().BoolVar(&plain, "no-password", false, "do not encrypt the private key")
	return cmd
}

func (a *app) generateKey(name string, plain bool) (err error) {
	if keys.InKMS(name) {
		return errors.New("make a key in a KMS with that KMS's own tools; `hbledger key show --key URI` then prints its public half")
	}
	name = strings.TrimSuffix(name, ".key")
	files := struct {
		Private string `json:"privateKeyFile"`
		Public  string `json:"publicKeyFile"`
	}{name + ".key", name + ".pub"}
	for _, path := range []string{files.Private, files.Public} {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists, and a key is never overwritten; choose another name", path)
		}
	}
	var password []byte
	if !plain {
		if password, err = keys.Password(files.Private, true); err != nil {
			return fmt.Errorf("%w. To leave the key unencrypted, give --no-password", err)
		}
	}
	public, private, err := keys.Generate(password)
	if err != nil {
		return err
	}
	publicPEM, err := cryptoutils.MarshalPublicKeyToPEM(public)
	if err != nil {
		return err
	}
	if err := createKeyFile(files.Private, private, 0o600); err != nil {
		return err
	}
	if err := createKeyFile(files.Public, publicPEM, 0o644); err != nil {
		return errors.Join(err, os.Remove(files.Private))
	}
	return a.print(files, func() {
		a.out.Line("Wrote the private key to %s, and the public key to %s.", files.Private, files.Public)
	})
}

func createKeyFile(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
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
			var rotated apiv1.Rotated
			if err := s.Call(ctx, http.MethodPost, client.Path(nil, "keys"), request, &rotated); err != nil {
				return err
			}
			return a.print(rotated, func() {
				a.out.Line("Rotated from the key %s to %s, at position %d.", rotated.Outgoing.ID, rotated.Incoming.ID, rotated.Incoming.Position)
				a.out.Line("Witnesses and transparency-log clients need the new key:")
				a.out.Line("  %s", rotated.Incoming.NoteKey)
			})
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
	public, err := publicHalf(ref)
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
