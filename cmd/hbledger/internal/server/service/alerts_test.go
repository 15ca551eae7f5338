package service_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func wantAlerts(t *testing.T, s *servicetest.Running, want ...string) {
	t.Helper()
	var list apiv1.List[apiv1.Alert]
	ledgertest.Must(t, s.Operator.Get(t.Context(), client.Path(nil, "alerts"), &list))
	var got []string
	for _, alert := range list.Items {
		got = append(got, strings.TrimSpace(alert.Data.Run+" "+alert.Title()))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got the alerts %q, want %q", got, want)
	}
}

func TestAFaultAlertsOnceAndAlsoAtShutdown(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	s.Alerter.Fault("lowDisk", "little is left")
	s.Alerter.Fault("divergedHead", "the heads differ")
	s = s.Restart()
	s.Alerter.Fault("lowDisk", "little is left")
	s.Send(bot, ledgertest.Event("r", 1, "artifact.produced", `{"name":"a","hash":"sha256:`+strings.Repeat("0", 64)+`"}`))
	wantAlerts(t, s, "LedgerFault/lowDisk", "LedgerFault/divergedHead", "bot/r RecordIncomplete/StartMissing")
}

func alertsBlock(s *servicetest.Running) string {
	return filepath.Join(s.Options.Dir.Stream(), "jetstream", broker.AlertsStream, "streams", broker.AlertsStream, "msgs", "1.blk")
}

// Writing the block again for each alert is what made erasing 500 of them write gigabytes.
func TestAlertsAreErasedInPlaceAndStayReadable(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{})
	s.Send(bot, slices.Concat(plainRun("before"), markedRun("gone"), plainRun("after"))...)
	_, err := s.Alerter.Feed(t.Context())
	ledgertest.Must(t, err)
	before, err := os.Stat(alertsBlock(s))
	ledgertest.Must(t, err)
	mustErase(t, s, "bot/gone")
	if after, err := os.Stat(alertsBlock(s)); err != nil || !os.SameFile(before, after) {
		t.Errorf("the block was written anew (%v)", err)
	}
	s.Stop()
	ledgertest.Must(t, os.Remove(filepath.Join(filepath.Dir(alertsBlock(s)), "index.db"))) // so that the server checks every entry
	wantAlerts(t, s.Restart(), "bot/before"+nothingDeclared, "bot/after"+nothingDeclared, "bot/gone RecordIncomplete/Erased")
}

const nothingDeclared = " UndeclaredSideEffectObserved/NothingDeclared"

func TestEraseReachesAlertsThatHaveMadeRoom(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, service.Options{AlertBytes: 200 << 10})
	s.Send(bot, markedRun("gone")...)
	var later []string
	for n := range 250 {
		later = append(later, plainRun(fmt.Sprint("run", n))...)
	}
	s.Send(bot, later...)
	feed, err := s.Alerter.Feed(t.Context())
	ledgertest.Must(t, err)
	if state, err := feed.Stream.State(t.Context()); err != nil || state.First < 5 {
		t.Fatalf("the stream is %+v, %v", state, err)
	}
	mustErase(t, s, "bot/gone")
	mustBeGone(t, s)
	if id := feed.Stream.ID(); id != mustFeed(t, s.Restart()).Stream.ID() {
		t.Error("making room was taken for damage")
	}
}

func mustFeed(t *testing.T, s *servicetest.Running) alerts.Feed {
	feed, err := s.Alerter.Feed(t.Context())
	ledgertest.Must(t, err)
	return feed
}

func TestDamagedAlertsAreMadeAgain(t *testing.T) {
	t.Parallel()
	const fault, erased = "LedgerFault/damagedAlerts", "bot/gone RecordIncomplete/Erased"
	for name, meet := range map[string]func(t *testing.T, s *servicetest.Running){
		"by an erasure": func(t *testing.T, s *servicetest.Running) {},
		"by a reader": func(t *testing.T, s *servicetest.Running) {
			ledgertest.Must(t, s.Operator.Get(t.Context(), client.Path(nil, "alerts"), new(apiv1.List[apiv1.Alert])))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := servicetest.Start(t, service.Options{Logger: new(logBuffer).logger()})
			s.Send(bot, slices.Concat(plainRun("before"), markedRun("gone"), plainRun("after"))...)
			token := s.Token(ledgertest.Auditor)
			consumer := func() jetstream.Consumer {
				js, err := jetstream.New(s.Connect(ledgertest.Auditor.Name, token))
				ledgertest.Must(t, err)
				consumer, err := js.Consumer(t.Context(), broker.AlertsStream, "pager")
				if errors.Is(err, jetstream.ErrConsumerNotFound) {
					consumer, err = js.CreateConsumer(t.Context(), broker.AlertsStream, jetstream.ConsumerConfig{Durable: "pager"})
				}
				ledgertest.Must(t, err)
				return consumer
			}
			created := consumer().CachedInfo().Created
			end, err := mustFeed(t, s).End(t.Context())
			ledgertest.Must(t, err)
			s.Stop()
			block, err := os.ReadFile(alertsBlock(s))
			ledgertest.Must(t, err)
			block[bytes.Index(block, []byte("bot/gone"))] ^= 1
			ledgertest.Must(t, os.WriteFile(alertsBlock(s), block, 0o600))

			s = s.Restart()
			meet(t, s)
			mustErase(t, s, "bot/gone")
			wantAlerts(t, s, fault, "bot/before"+nothingDeclared, "bot/after"+nothingDeclared, erased)
			mustBeGone(t, s)
			if info := consumer().CachedInfo(); !info.Created.Equal(created) || info.NumPending != 4 {
				t.Errorf("the NATS consumer is now %+v", info)
			}
			if state, err := mustFeed(t, s).Stream.State(t.Context()); err != nil || state.First <= end {
				t.Errorf("a reader at the cursor %d would skip alerts of %+v, %v", end, state, err)
			}
		})
	}
}
