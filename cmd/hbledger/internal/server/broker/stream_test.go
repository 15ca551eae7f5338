package broker

import (
	"io"
	"log/slog"
	"slices"
	"testing"

	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
)

// An epoch publishes again whatever a sender could. Together these take more than one pull.
func TestTheLargestMessagesArePublishedAndFollowed(t *testing.T) {
	server, err := StartEmbedded(EmbeddedOptions{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	ledgertest.Must(t, err)
	defer func() { ledgertest.Must(t, server.Close()) }()
	conn, err := server.Connect()
	ledgertest.Must(t, err)
	defer conn.Close()
	stream, err := OpenStream(t.Context(), conn, 0, 1)
	ledgertest.Must(t, err)
	sizes, data := []int{maxPayload / 2, maxPayload, maxPayload, 0}, make([]byte, maxPayload)
	for _, size := range sizes {
		ledgertest.Must(t, stream.Publish(t.Context(), Message{Message: ledger.Message{Sender: ledgertest.Runtime, Data: data[:size]}}))
	}
	var got []int
	err = stream.Follow(t.Context(), 1, func(m Message) error {
		if got = append(got, len(m.Data)); len(got) == len(sizes) {
			return io.EOF
		}
		return nil
	})
	if !slices.Equal(got, sizes) {
		t.Errorf("got messages of %v bytes, and then %v", got, err)
	}
}
