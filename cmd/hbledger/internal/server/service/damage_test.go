package service_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/transparency-dev/formats/note"
	sumdb "golang.org/x/mod/sumdb/note"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

var damageRounds = flag.Int("damage", 0, "damage each kind of file at this many random places, of a stopped and of a killed service")

// logBuffer is a log that a test reads.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBuffer) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func copyDir(t *testing.T, dir datadir.Dir) datadir.Dir {
	copied := t.TempDir()
	ledgertest.Must(t, os.CopyFS(copied, os.DirFS(string(dir))))
	return datadir.Dir(copied)
}

// furnish returns a service that has written every kind of file.
func furnish(t *testing.T) *servicetest.Running {
	r := servicetest.Start(t, service.Options{})
	r.Token(ledgertest.Runtime)
	js, err := jetstream.New(r.Connect(ledgertest.Auditor.Name, r.Token(ledgertest.Auditor)))
	ledgertest.Must(t, err)
	_, err = js.CreateConsumer(t.Context(), broker.AlertsStream, jetstream.ConsumerConfig{Durable: "pager"})
	ledgertest.Must(t, err)
	r.Token(ledgertest.Approver)
	_, err = r.Identities.Revoke(ledgertest.Approver.Name)
	ledgertest.Must(t, err)
	_, key, err := sumdb.GenerateKey(rand.NewChaCha8([32]byte{}), "witness.example")
	ledgertest.Must(t, err)
	key, err = note.VKeyToCosignatureV1(key)
	ledgertest.Must(t, cmp.Or(err, r.Witnesses.Add(t.Context(), r.URL, key)))
	webhooks, err := r.Alerter.Webhooks(t.Context())
	ledgertest.Must(t, err)
	_, err = webhooks.Add(t.Context(), apiv1.WebhookSettings{Name: "siem", URL: r.URL}, apiv1.WebhookStart{})
	ledgertest.Must(t, err)
	for n := range 12 {
		r.Send(ledgertest.Runtime, plainRun(fmt.Sprint("run", n))...)
	}
	mustErase(t, r, "bot/run3")
	r = r.Restart() // which moves the logs into tables
	r.Send(ledgertest.Runtime, plainRun("last")...)
	_, err = r.Alerter.Feed(t.Context())
	ledgertest.Must(t, err)
	return r
}

// use opens a data directory, does with it all that its users do, and returns what they see and what they are told is wrong.
func use(ctx context.Context, dir datadir.Dir) (seen map[string]string, told string) {
	var log logBuffer
	s, err := service.Open(ctx, service.Options{Dir: dir, Logger: log.logger()})
	if err != nil {
		return nil, err.Error()
	}
	seen = map[string]string{}
	see := func(what string, value any, seeErr error) {
		if text, _ := json.Marshal(value); seeErr == nil {
			seen[what] = string(text)
		}
		err = errors.Join(err, seeErr)
	}
	status := s.Status.Status(ctx)
	see("head", status.Head, nil)
	see("senders", s.Identities.List(), nil)
	see("witnesses", s.Witnesses.List(), nil)
	for _, name := range []string{"identities.json", "webhooks.json"} { // whose secrets no list shows
		if content, _ := datadir.ReadJSON(dir.Path(name)); content != nil {
			see(name, string(content[bytes.Index(content, []byte(`"version"`))+1:]), nil)
		}
	}
	if feed, feedErr := s.Alerter.Feed(ctx); feedErr != nil {
		err = errors.Join(err, feedErr)
	} else {
		var alerts []apiv1.AlertData
		end, feedErr := feed.End(ctx)
		for alert, readErr := range feed.Between(ctx, 0, end, apiv1.AlertFilter{}) {
			if feedErr = cmp.Or(feedErr, readErr); alert.Data.Fault == nil {
				alerts = append(alerts, alert.Data)
			}
		}
		see("alerts", alerts, feedErr)
	}
	var findings []apiv1.Finding
	var readErr error
	for row, rowErr := range s.Projections.Findings(store.Filter{}) {
		findings, readErr = append(findings, row.Value), rowErr
	}
	see("findings", findings, readErr)
	verified, verifyErr := query.Verify(ctx, s.Ledger, apiv1.VerifyRequest{}, nil)
	if verified.Fault != nil {
		verifyErr = verified.Fault
	}
	see("verdict", verified, verifyErr)
	see("backup", nil, backup.Write(io.Discard, dir, s.Ledger, true))
	receipts, sendErr := s.Submitter.Submit(ctx, ledgertest.Runtime, []byte("["+strings.Join(append(plainRun("run5"), plainRun("new")...), ",")+"]"))
	see("receipts", receipts, sendErr)
	err = errors.Join(err, s.Close())
	told = strings.Join(append(status.Problems, status.Halted), "")
	if strings.Contains(log.String(), "fault=") {
		told += log.String()
	}
	if err != nil {
		told += err.Error()
	}
	return seen, told
}

// kindsOfFile returns the largest file of each kind.
func kindsOfFile(t *testing.T, dir datadir.Dir) map[string]string {
	kinds, sizes, numbers := map[string]string{}, map[string]int64{}, regexp.MustCompile(`[0-9a-f]{16}|\d+`)
	ledgertest.Must(t, fs.WalkDir(os.DirFS(string(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if kind := numbers.ReplaceAllString(strings.Replace(name, "_IDLE", "", 1), "N"); err == nil && info.Size() >= sizes[kind] {
			kinds[kind], sizes[kind] = name, info.Size()
		}
		return err
	}))
	return kinds
}

// harms are the ways to damage a file at an offset.
var harms = map[string]func(content []byte, at int, path string) error{
	"flip": func(content []byte, at int, path string) error {
		content[at] ^= 1 << (at % 8)
		return os.WriteFile(path, content, 0o600)
	},
	"cut":    func(_ []byte, at int, path string) error { return os.Truncate(path, int64(at)) },
	"remove": func(_ []byte, _ int, path string) error { return os.Remove(path) },
}

// Whatever happens to one file, users either see all that they saw before, or are told. Alerts are always whole.
func TestDamageToAnyFileIsRefusedReportedOrRepaired(t *testing.T) {
	t.Parallel()
	r := furnish(t)
	originals := map[string]datadir.Dir{"stopped": r.Options.Dir}
	if *damageRounds > 0 {
		originals["killed"] = copyDir(t, r.Options.Dir)
	}
	r.Stop()
	for state, original := range originals {
		want, told := use(t.Context(), copyDir(t, original))
		kinds := kindsOfFile(t, original)
		if told != "" || len(kinds) < 25 {
			t.Fatalf("with no damage, there are %d kinds of file and users are told: %s", len(kinds), told)
		}
		for kind, name := range kinds {
			content, err := os.ReadFile(original.Path(name))
			ledgertest.Must(t, err)
			random := rand.New(rand.NewPCG(uint64(len(kind)), 0))
			for round := range max(*damageRounds, 1) {
				for _, how := range slices.Sorted(maps.Keys(harms)) {
					if how == "remove" && round > 0 || how != "remove" && len(content) == 0 {
						continue
					}
					at := len(content) * 2 / 3
					if round > 0 {
						at = random.IntN(len(content))
					}
					t.Run(fmt.Sprintf("%s/%s/%s at %d", state, strings.ReplaceAll(kind, "/", " "), how, at), func(t *testing.T) {
						t.Parallel()
						dir := copyDir(t, original)
						ledgertest.Must(t, harms[how](slices.Clone(content), at, dir.Path(name)))
						seen, told := use(t.Context(), dir)
						t.Logf("opens: %t; told: %.400s", seen != nil, told)
						if derived := strings.Contains(name, broker.AlertsStream) || name == "alerts.json"; derived && seen["alerts"] != want["alerts"] {
							t.Errorf("the alerts were not repaired:\n%s", seen["alerts"])
						}
						for what := range want {
							if told == "" && seen[what] != want[what] {
								t.Errorf("nobody is told, and there is another %s:\n%s\nwas\n%s", what, seen[what], want[what])
							}
						}
					})
				}
			}
		}
	}
}
