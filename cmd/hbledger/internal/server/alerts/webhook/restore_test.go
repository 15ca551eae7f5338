package webhook_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
)

// A backup reads the webhooks after the records, so on a busy ledger they are further on than it is.
func TestAWebhookThatIsAheadOfARestoredLedgerGetsNewAlerts(t *testing.T) {
	t.Parallel()
	s, r := servicetest.Start(t, service.Options{Serving: true}), newReceiver(t, http.StatusOK)
	add(t, dispatcher(t, s), apiv1.WebhookSettings{Name: "w", URL: r.URL})
	flag(s, "kept", "a.txt")
	var file bytes.Buffer
	must(t, s.Acts.Backup(t.Context(), &file, true))
	for _, run := range []string{"lost1", "lost2"} {
		flag(s, run, "a.txt")
	}
	await(t, dispatcher(t, s), "w", apiv1.WebhookActive)
	s.Stop()

	dir := datadir.Dir(t.TempDir())
	must(t, os.Rename(s.Options.Dir.Webhooks(), dir.Webhooks()))
	b, err := backup.Read(bytes.NewReader(file.Bytes()), int64(file.Len()))
	must(t, err)
	_, err = b.Restore(t.Context(), dir, nil)
	must(t, err)
	s = servicetest.Start(t, service.Options{Dir: dir, Serving: true, Logger: slog.New(slog.DiscardHandler)})
	_, err = s.Consumer.PublishEpoch(t.Context(), nil)
	must(t, err)
	flag(s, "new", "a.txt")
	await(t, dispatcher(t, s), "w", apiv1.WebhookActive)
	got := slices.DeleteFunc(r.runs(t), func(run string) bool { return run == "brokenStream" })
	if want := []string{"kept", "lost1", "lost2", "new"}; !slices.Equal(got, want) {
		t.Errorf("the endpoint got %q, want %q", got, want)
	}
}
