package service

import (
	"context"
	"io"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Status says how the ledger is doing, as far as that can be found out.
func (s *Service) Status(ctx context.Context) (status apiv1.Status) {
	note := func(problem error) bool {
		if problem != nil {
			status.Problems = append(status.Problems, problem.Error())
		}
		return problem == nil
	}
	if err := s.Halted(); err != nil {
		status.Halted = err.Error()
	}
	note(s.ingest.damage.get())
	note(s.ingest.trimming.full.get())
	if s.ingest.disk.full.get() == nil { // or the head may be waiting to be written
		if signed, err := s.Ledger.Head(); note(err) {
			head, err := record.ParseHead(signed)
			note(err)
			status.Head.Size, status.Head.Root, status.Head.Note = head.Size, head.Root, string(signed)
		}
	}
	projected := s.Projections.Cursor()
	status.Origin, status.Records, status.Serving = s.Ledger.Origin(), s.Ledger.Size(), s.options.Serving
	status.Lag.Records = status.Records - projected

	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	bounds, err := s.stream.Bounds(ctx)
	note(err)
	cursor := s.Ledger.Cursor()
	status.Stream.Epoch, status.Stream.Bytes, status.Stream.MaxBytes = cursor.Epoch, bounds.Bytes, bounds.MaxBytes
	if status.Received = time.Unix(0, cursor.Received).UTC(); bounds.Stream == cursor.Stream {
		status.Lag.Messages = bounds.Last - min(bounds.Last, cursor.Sequence)
	}
	status.LedgerBytes, status.ProjectionBytes = datadir.Size(s.options.Dir.Ledger()), datadir.Size(s.options.Dir.Projections())
	status.Disk, _ = s.measureDisk() // zero where the file system does not tell
	status.Witnesses = s.Witnesses().List()
	for _, w := range status.Witnesses {
		if w.State == apiv1.WitnessForked {
			status.Problems = append(status.Problems, "the witness "+w.Name+" holds another history: "+w.Problem)
		}
	}
	for _, known := range s.Identities.List() {
		if s.ingest.rates.inDebt(known.Sender) {
			status.RateLimited = append(status.RateLimited, known.Name)
		}
	}
	return status
}

// Backup writes a backup that holds all that the stream had taken when it was called.
func (s *Service) Backup(ctx context.Context, w io.Writer, withKeys bool) error {
	if err := s.Committed(ctx); err != nil {
		return err
	}
	if err := s.awaiting(); err != nil {
		return invalid("%v", err)
	}
	return backup.Write(w, s.options.Dir, s.Ledger, withKeys)
}
