package bundle

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/internal/ledgerkeys"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Ledger is what a bundle is read from.
type Ledger interface {
	// RunRecords gives no body of an erased run but the erasure's.
	RunRecords(runKey record.Hash, index uint64) iter.Seq2[record.Raw, error]
	RulesRecord(hash record.Hash) (record.Raw, error)
	ProveInclusion(position, size uint64) ([]record.Hash, error)
	ProveConsistency(older, newer uint64) ([]record.Hash, error)
}

// Request says what to export.
type Request struct {
	// Run is a full name.
	Run string
	// Head is the signed head as of which the run is exported.
	Head []byte
	// Earlier, unless 0, is the size of an earlier head, which the bundle shows Head to extend.
	Earlier uint64
	// Signer returns the signer for one of the ledger's keys.
	Signer func(record.Key) (envelope.Signer, error)
}

// Export writes a run's bundle, in memory that does not grow with the run.
func Export(out io.Writer, l Ledger, request Request) error {
	head, err := record.ParseHead(request.Head)
	if err != nil {
		return err
	}
	e := exporter{Request: request, runKey: record.RunKey(request.Run), ledger: l, head: head, w: NewWriter(out), shared: new(shared)}
	return e.write()
}

func (e *exporter) write() error {
	for _, step := range []func() error{e.writeKeys, e.writeHead, e.writeRun, e.writeSigned} {
		if err := step(); err != nil {
			return err
		}
	}
	return e.w.Flush()
}

type exporter struct {
	Request
	runKey record.Hash
	ledger Ledger
	head   record.Head
	w      *Writer
	shared *shared

	keys   ledgerkeys.List
	signer envelope.Signer
	run    *projections.Run
	last   *record.Record
}

// shared is what the bundles under one head have in common, and is worked out once.
type shared struct {
	rules RulesCache
	// proofs holds a few of those of key and rules records, by position.
	proofs map[uint64][]record.Hash
}

// each visits the records of a chain that the head covers.
func (e *exporter) each(runKey record.Hash, visit func(record.Raw, *record.Record) error) error {
	for raw, err := range e.ledger.RunRecords(runKey, 0) {
		var r *record.Record
		if err == nil {
			r, err = record.Decode(raw)
		}
		if err != nil || r.Position >= e.head.Size {
			return err
		}
		if err := errors.Join(visit(raw, r), e.w.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) prove(position uint64) error {
	proof, err := e.ledger.ProveInclusion(position, e.head.Size)
	e.w.Proof(Proof, position, proof)
	return err
}

func (e *exporter) proveShared(position uint64) (err error) {
	proof, known := e.shared.proofs[position]
	if !known {
		if proof, err = e.ledger.ProveInclusion(position, e.head.Size); err != nil {
			return err
		}
		if e.shared.proofs == nil || len(e.shared.proofs) == cachedRules {
			e.shared.proofs = map[uint64][]record.Hash{}
		}
		e.shared.proofs[position] = proof
	}
	e.w.Proof(Proof, position, proof)
	return nil
}

func (e *exporter) writeKeys() error {
	err := e.each(record.KeysChain(), func(raw record.Raw, r *record.Record) error {
		e.keys = e.keys.With(r)
		e.w.Record(Key, raw)
		return nil
	})
	if err != nil {
		return err
	} else if e.keys == nil {
		return errors.New("the ledger has no genesis")
	}
	newest := e.keys[len(e.keys)-1]
	if e.signer, err = e.Signer(newest.Key); err != nil {
		return err
	}
	return e.proveShared(newest.Position)
}

func (e *exporter) writeHead() error {
	if e.w.Write(Head, e.Head); e.Earlier == 0 || e.Earlier == e.head.Size {
		return nil
	}
	proof, err := e.ledger.ProveConsistency(e.Earlier, e.head.Size)
	e.w.Proof(Consistency, e.Earlier, proof)
	return err
}

// begin writes the rules that the run's first record names.
func (e *exporter) begin(first *record.Record) error {
	var rules *projections.Rules
	if first.RunPrevious != (record.Hash{}) {
		raw, err := e.ledger.RulesRecord(first.RunPrevious)
		if err != nil {
			return err
		}
		r, err := record.Decode(raw)
		if err != nil {
			return err
		}
		if rules, err = e.shared.rules.Compile(r); err != nil {
			return err
		}
		e.w.Record(Rules, raw)
		if err := e.proveShared(r.Position); err != nil {
			return err
		}
	}
	e.run = projections.NewRun(e.head.Origin, rules)
	return nil
}

func (e *exporter) writeRun() error {
	var bodiless, erasure bool
	err := e.each(e.runKey, func(raw record.Raw, r *record.Record) (err error) {
		if e.last == nil {
			err = e.begin(r)
		} else if e.last.Position < e.Earlier && e.Earlier <= r.Position {
			err = e.prove(e.last.Position) // it ties the run so far to the earlier head
		}
		if err != nil {
			return err
		}
		bodiless, erasure, e.last = bodiless || r.Erased, erasure || r.Act != nil && r.Act.Erasure != nil, r
		e.run.Apply(r)
		e.w.Record(Record, raw)
		return nil
	})
	switch {
	case err != nil:
		return err
	case e.last == nil:
		return fmt.Errorf("the head covers no record of the run %q", e.Run)
	case bodiless && !erasure:
		return errors.New("the run was erased while it was exported, or bodies are missing; export it again, and run `hbledger verify`")
	}
	return e.prove(e.last.Position)
}

func (e *exporter) writeSigned() error {
	claimed := Claimed{e.last.RunKey, e.last.Index + 1, e.last.Hash}
	signature, err := e.signer.Sign(claimed.Message(e.head))
	if err != nil {
		return fmt.Errorf("signing the claim: %w", err)
	}
	e.w.Claim(claimed, signature)
	attestation, err := e.signer.Bundle(e.run.Statements().Audit)
	e.w.Write(Attestation, attestation)
	return err
}
