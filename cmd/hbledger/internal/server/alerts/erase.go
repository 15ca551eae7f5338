package alerts

import (
	"context"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
)

// Erase removes the alerts that the records at these positions caused, and their bytes. The positions are in order, and
// the publisher has passed them. It reads that part of the stream once, however many runs they are of.
func (p *Publisher) Erase(ctx context.Context, positions []uint64) error {
	if len(positions) == 0 {
		return nil
	}
	p.checks.mu.Lock()
	defer p.checks.mu.Unlock()
	if err := p.count(ctx); err != nil {
		return err
	}
	p.checks.saved.Erasing = true
	if err := p.saveCursor(); err != nil {
		return err
	}
	if err := p.deleteAlerts(ctx, positions); err != nil {
		return err
	}
	if err := p.checkFiles(ctx); err != nil {
		return err
	}
	return p.saveCursor()
}

func (p *Publisher) deleteAlerts(ctx context.Context, positions []uint64) error {
	after, err := Feed{Stream: p.Stream}.beforePosition(ctx, p.Ledger.Origin(), positions[0])
	for err == nil {
		var read []broker.Alert
		if read, err = p.Stream.Read(ctx, broker.AlertQuery{From: after + 1, Limit: readAlerts}); len(read) == 0 {
			break
		}
		for _, alert := range read {
			position := parseMark(alert.Mark).Position
			if after = alert.Sequence; position > positions[len(positions)-1] {
				return nil
			}
			// A fault has the mark of the alert before it.
			if _, erased := slices.BinarySearch(positions, position); erased && !strings.HasSuffix(alert.Subject, "."+string(apiv1.LedgerFault)) {
				if err := p.Stream.Delete(ctx, alert.Sequence); err != nil {
					return err
				}
			}
		}
	}
	return err
}
