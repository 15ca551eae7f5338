package service

import (
	"context"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/events"
)

// Acknowledge records an auditor's word on a finding, and returns the finding as it then stands.
func (s *Service) Acknowledge(ctx context.Context, sender events.Sender, word events.FindingAcknowledged) (store.Finding, error) {
	if dispositions := []string{"expected", "falseAlarm", "incident"}; word.Disposition != "" && !slices.Contains(dispositions, word.Disposition) {
		return store.Finding{}, invalid("the disposition must be one of %q", dispositions)
	}
	reader, err := s.Read(ctx, sender)
	if err != nil {
		return store.Finding{}, err
	}
	finding, err := reader.Finding(word.Finding)
	if err == nil {
		err = reader.refuseErased(finding.Run)
	}
	if err == nil {
		_, err = s.send(ctx, sender, finding.Run, &word)
	}
	if err == nil {
		err = s.Settle(ctx)
	}
	if err != nil {
		return store.Finding{}, err
	}
	return reader.Finding(word.Finding)
}
