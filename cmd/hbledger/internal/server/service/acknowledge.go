package service

import (
	"context"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
)

// Acknowledge records an auditor's word on a finding, and returns the finding as it then stands.
func (s *Service) Acknowledge(ctx context.Context, sender events.Sender, word events.FindingAcknowledged) (apiv1.Finding, error) {
	if dispositions := []string{"expected", "falseAlarm", "incident"}; word.Disposition != "" && !slices.Contains(dispositions, word.Disposition) {
		return apiv1.Finding{}, invalid("the disposition must be one of %q", dispositions)
	}
	reader, err := s.Read(ctx, sender)
	if err != nil {
		return apiv1.Finding{}, err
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
		return apiv1.Finding{}, err
	}
	return reader.Finding(word.Finding)
}
