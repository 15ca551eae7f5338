package query

import (
	"context"
	"io"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
	"github.com/huoban-ledger/hbledger/internal/bundle"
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
		return nil, apiv1.NotFound("the run %q has no artifact with a SHA-256 digest, and so no provenance; it has an audit statement", run)
	}
	return statements.Provenance, nil
}

// Attest returns a Sigstore bundle of one of a run's statements, signed with the ledger's key.
func (r Reader) Attest(run, kind string) ([]byte, error) {
	statement, err := r.Statement(run, kind)
	if err != nil {
		return nil, err
	}
	key, _ := r.runs.Ledger.Key()
	signer, err := r.runs.Guard.Signer(key)
	if err != nil {
		return nil, err
	}
	return signer.Bundle(statement)
}

// Export writes a run's evidence bundle as of the newest head. With a saved head, it proves that it extends that.
func (r Reader) Export(ctx context.Context, out io.Writer, run, savedHead string) (err error) {
	request := bundle.Request{Run: run, Signer: r.runs.Guard.Signer}
	if err := r.View(run, func(*projections.Run) {}); err != nil { // which says if there is no such run
		return err
	}
	if request.Head, request.Earlier, err = r.exportHead(ctx, savedHead); err != nil {
		return err
	}
	return bundle.Export(out, r.runs.Ledger, request)
}

// ExportPeriod writes the evidence of every run with a record in a period, as of the newest head, which must extend a
// saved one.
func (r Reader) ExportPeriod(ctx context.Context, out io.Writer, period bundle.Period, savedHead string) error {
	head, _, err := r.exportHead(ctx, savedHead)
	if err != nil {
		return err
	}
	scratch, dispose, err := datadir.Scratch()
	if err != nil {
		return err
	}
	defer dispose()
	return bundle.ExportPeriod(out, r.runs.Ledger, bundle.PeriodRequest{Period: period, Head: head, Signer: r.runs.Guard.Signer, Scratch: scratch})
}

// exportHead returns the newest head, and the size of the saved one, or 0.
func (r Reader) exportHead(ctx context.Context, savedHead string) (head []byte, saved uint64, err error) {
	if savedHead != "" {
		if saved, err = ingest.SavedSize(r.runs.Ledger, savedHead); err != nil {
			return nil, 0, err
		}
	}
	// Witnesses that have not cosigned the head get a few seconds to; one that fails is left out.
	head, err = r.runs.Witnesses.Submit(ctx, witness.Responsive)
	return head, saved, err
}
