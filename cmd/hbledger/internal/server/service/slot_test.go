package service_test

import (
	"errors"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
)

func TestASignatureForNoSlotIsRefused(t *testing.T) {
	s := servicetest.Start(t, service.Options{Temporary: true})
	if _, err := s.Decisions.Attach(t.Context(), apiv1.Operator, "bot/a", events.SignatureAttached{Slot: "author"}); !errors.Is(err, apiv1.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
