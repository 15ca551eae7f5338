package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/keys"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/objectsign"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/projections"
)

type signFlags struct {
	key, slot, statement string
	file, out            string
	review               objectsign.Review
}

func (a *app) signCommand() *cobra.Command {
	var flags signFlags
	cmd := &cobra.Command{
		Use: "sign (RUN --slot SLOT | -f FILE) --key KEY", GroupID: groupProve, Args: arguments(0, 1),
		Short: "Fill a run's signature slot, or sign Skills and Adapters",
		Long: `Signs a run's audit statement and records the signature in a slot. With -f it signs each Skill and Adapter in a file
instead, and prints the file's objects with the signatures in their Trusts; that needs no ledger.
The key stays in this process. A signature counts if the rules have a Key for it, with the slot or with "objects: true".`,
		Example: `  hbledger sign docs-42 --slot reviewer --key reviewer.key
  hbledger sign -f adapter.yaml --key reviewer.key --reviewer security --version 1.2.0 --out signed.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case (flags.file == "") == (len(args) == 0):
				return usageError(cmd, errors.New("give either a run or -f FILE"))
			case len(args) > 0 && flags.slot == "":
				return usageError(cmd, errors.New("give --slot runtime or --slot reviewer to sign a run, or -f to sign the objects in a file"))
			}
			signer, err := loadSigner(flags.key)
			if err != nil {
				return err
			} else if flags.file != "" {
				return a.signObjects(signer, &flags)
			}
			return a.connect(cmd.Context(), reads, func(s session) error { return a.signRun(cmd.Context(), s.personal(), args[0], signer, &flags) })
		},
	}
	cmd.Flags().StringVar(&flags.key, "key", "", "your private `key`: a PEM file, a cosign key or a KMS URI")
	cmd.Flags().StringVar(&flags.slot, "slot", "", "the `slot` to fill: runtime or reviewer")
	cmd.Flags().StringVar(&flags.statement, "statement", "", "sign only the statement with this `digest`, as show or verify printed it")
	cmd.Flags().StringVarP(&flags.file, "file", "f", "", "a `file` of objects to sign; - is standard input")
	cmd.Flags().StringVar(&flags.review.Reviewer, "reviewer", "", "the reviewer's `name`, for the objects' Trusts")
	cmd.Flags().StringVar(&flags.review.Version, "version", "", "the reviewed `version`, for the objects' Trusts")
	cmd.Flags().StringVar(&flags.out, "out", "", "the `file` to write the objects to (default standard output)")
	cobra.CheckErr(cmd.MarkFlagRequired("key"))
	for _, ofRuns := range []string{"slot", "statement"} {
		for _, ofObjects := range []string{"file", "reviewer", "version", "out"} {
			cmd.MarkFlagsMutuallyExclusive(ofRuns, ofObjects)
		}
	}
	return cmd
}

func loadSigner(ref string) (envelope.Signer, error) {
	signer, err := keys.Load(ref)
	if err != nil {
		return envelope.Signer{}, err
	}
	public, err := signer.PublicKey()
	return envelope.NewSigner(public, signer.SignMessage), err
}

func (a *app) signRun(ctx context.Context, s session, name string, signer envelope.Signer, flags *signFlags) error {
	name, err := s.resolve(ctx, name)
	if err != nil {
		return err
	}
	filled, err := s.fillSlot(ctx, name, flags.slot, signer, flags.statement)
	if err != nil {
		return err
	}
	return a.print(filled.signature, func() { report.Signed(a.out, &filled.audit, filled.digest, filled.signature) })
}

// filledSlot is a statement that was signed, and its slot as that then stands.
type filledSlot struct {
	audit     projections.Audit
	digest    string
	signature projections.Signature
}

// fillSlot signs a run's audit statement. If onlyDigest is set, the statement must have it.
func (s session) fillSlot(ctx context.Context, name, slot string, signer envelope.Signer, onlyDigest string) (filled filledSlot, err error) {
	statement, err := s.getSmall(ctx, client.Path(url.Values{"type": {apiv1.AuditStatement}}, "runs", name, "statement"))
	if err != nil {
		return filled, err
	}
	// The key must not sign whatever a service hands it, such as provenance for some artifact.
	audit, err := projections.ParseAudit(statement)
	if err != nil || audit.Run != name || !bytes.Equal(statement, audit.Statement()) {
		return filled, fmt.Errorf("the service did not send an audit statement about %q, so nothing was signed", name)
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(statement))
	if onlyDigest != "" && digest != strings.ToLower(strings.TrimPrefix(onlyDigest, "sha256:")) {
		return filled, fmt.Errorf("the run's statement is now sha256:%s, not the one given, so nothing was signed; review the run again", digest)
	}
	attached := events.SignatureAttached{Slot: slot, Records: audit.Records}
	if attached.Bundle, err = signer.Bundle(statement); err != nil {
		return filled, err
	}
	var signature projections.Signature
	if err := s.Call(ctx, http.MethodPost, client.Path(nil, "runs", name, "signatures"), &attached, &signature); err != nil {
		return filled, err
	}
	return filledSlot{audit, digest, signature}, nil
}

func (a *app) signObjects(signer envelope.Signer, flags *signFlags) error {
	in, err := a.openFile(flags.file)
	if err != nil {
		return err
	}
	defer in.Close()
	objects, signed, err := objectsign.Sign(in, signer, flags.review)
	if err != nil {
		return fmt.Errorf("%s: %w", fileName(flags.file), err)
	}
	var text bytes.Buffer
	if documents := bytes.NewReader(bytes.Join(objects, nil)); a.output == "json" {
		err = report.JSON(&text, documents, true)
	} else {
		err = report.YAML(&text, documents)
	}
	if err == nil {
		_, err = a.writeOut(cmp.Or(flags.out, "-"), &text)
	}
	if err == nil {
		a.status.Note("Signed %s.", strings.Join(signed, ", "))
	}
	return err
}
