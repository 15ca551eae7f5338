package service

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/bundle"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Statement returns one of a run's statements, as it is signed.
func (r Reader) Statement(run, kind string) ([]byte, error) {
	var statements projections.Statements
	switch err := r.View(run, func(run *projections.Run) { statements = run.Statements() }); {
	case err != nil:
		return nil, err
	case kind == apiv1.AuditStatement:
		return statements.Audit, nil
	case statements.Provenance == nil:
		return nil, notFound("the run %q has no artifact with a SHA-256 digest, and so no provenance; it has an audit statement", run)
	}
	return statements.Provenance, nil
}

// Attest returns a Sigstore bundle of one of a run's statements, signed with the ledger's key.
func (r Reader) Attest(run, kind string) ([]byte, error) {
	statement, err := r.Statement(run, kind)
	if err != nil {
		return nil, err
	}
	key, _ := r.service.Ledger.Key()
	signer, err := r.service.signerOf(key)
	if err != nil {
		return nil, err
	}
	return signer.Bundle(statement)
}

func (s *Service) signerOf(key record.Key) (envelope.Signer, error) {
	if err := s.maySign(); err != nil {
		return envelope.Signer{}, err
	}
	signer, err := s.options.Dir.Signer(key)
	if err != nil {
		return envelope.Signer{}, fmt.Errorf("loading the signing key: %w", err)
	}
	return envelope.NewSigner(ed25519.PublicKey(key.Public), signer.SignMessage), nil
}

// ErrNotExtended says that a saved head is of another history than the ledger's.
var ErrNotExtended = errors.New("the ledger does not extend the saved head")

// Export writes a run's evidence bundle as of the newest head. With a saved head, it proves that it extends that.
func (r Reader) Export(ctx context.Context, out io.Writer, run, savedHead string) (err error) {
	request := bundle.Request{Run: run, Signer: r.service.signerOf}
	if err := r.View(run, func(run *projections.Run) { request.Erased = run.Erasure() != nil }); err != nil {
		return err
	}
	if savedHead != "" {
		if request.Earlier, err = r.service.savedSize(savedHead); err != nil {
			return err
		}
	}
	if request.Head, err = r.service.Cosigned(ctx); err != nil {
		return err
	}
	return bundle.Export(out, r.service.Ledger, request)
}

// savedSize returns the size of a saved head of this ledger, and an error unless the ledger begins with it.
func (s *Service) savedSize(signed string) (uint64, error) {
	saved, err := record.ParseHead([]byte(signed))
	switch size := s.Ledger.Size(); {
	case err != nil || saved.Size == 0:
		return 0, invalid("the saved head is not one that `hbledger head` printed")
	case saved.Origin != s.Ledger.Origin():
		return 0, fmt.Errorf("%w: that is of the ledger %.128q, and this is %q", ErrNotExtended, saved.Origin, s.Ledger.Origin())
	case saved.Size > size:
		return saved.Size, fmt.Errorf("%w: that covers %d records, and there are only %d", ErrNotExtended, saved.Size, size)
	}
	root, err := s.Ledger.Root(saved.Size)
	if err == nil && root != saved.Root {
		err = fmt.Errorf("%w: its first %d records are others", ErrNotExtended, saved.Size)
	}
	return saved.Size, err
}

// Attach records a signature, and returns its slot as it then stands.
func (s *Service) Attach(ctx context.Context, sender events.Sender, run string, attached events.SignatureAttached) (slot projections.Signature, err error) {
	place := slices.Index(projections.Slots(), attached.Slot)
	if place < 0 {
		return slot, invalid("there is no slot %.64q; the slots are %q", attached.Slot, projections.Slots())
	}
	reader, err := s.Read(ctx, sender)
	if err != nil {
		return slot, err
	}
	look := func(run *projections.Run) { slot = run.Signatures()[place] }
	if err := reader.refuseErased(run); err != nil {
		return slot, err
	}
	position, err := s.send(ctx, sender, run, &attached)
	if err == nil {
		err = s.Settle(ctx)
	}
	if err == nil {
		err = reader.View(run, look)
	}
	if err == nil && slot.Position < position {
		err = invalid("the signature is recorded at position %d, but is not verified, so the slot keeps the verified one of %q", position, slot.Key)
	}
	return slot, err
}
