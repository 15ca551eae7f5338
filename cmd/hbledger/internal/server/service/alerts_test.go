package service_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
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

func TestErasedAlertsLeaveNoBytes(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	const undeclared, target = " UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite", "the-patient's-name"
	start := func(run string) string { return ledgertest.Event(run, 1, "run.started", `{"declared":["readFile"]}`) }
	s.Send(bot, start("before"), ledgertest.Write("before", 2, "a"), start("erased"), start("amid"), ledgertest.Write("amid", 2, "a"))
	for seq := range 10 {
		s.Send(bot, ledgertest.Write("erased", seq+2, target))
	}
	s.Send(bot, start("after"), ledgertest.Write("after", 2, "a"))
	ledgertest.Must(t, s.Projector.WaitProjected(t.Context()))
	for range 2 {
		ledgertest.Must(t, s.Alerter.Erase(t.Context(), "bot/erased"))
	}
	wantAlerts(t, s, "bot/before"+undeclared, "bot/amid"+undeclared, "bot/after"+undeclared)

	s.Stop()
	found := map[string]bool{}
	ledgertest.Must(t, filepath.WalkDir(s.Options.Dir.Stream(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.Contains(path, "HBLEDGER_ALERTS") {
			return err
		}
		content, err := os.ReadFile(path)
		for _, text := range []string{target, "bot/amid"} {
			found[text] = found[text] || bytes.Contains(content, []byte(text))
		}
		return err
	}))
	if found[target] || !found["bot/amid"] {
		t.Errorf("the stream's files hold %v", found)
	}
}
