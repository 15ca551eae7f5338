package service

import (
	"context"

	"github.com/huoban-ledger/hbledger/events"
)

// ReadSealed is [Service.Read] that also gives the runs which have ended a moment to get the ledger's signature.
func (s *Service) ReadSealed(ctx context.Context, sender events.Sender) (Reader, error) {
	if s.farBehind() { // Sealed would not wait for the projections
		return s.Read(ctx, sender)
	}
	s.awaitHooks(ctx)
	return Reader{s, sender}, s.Sealed(ctx)
}
