package service_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// finishedRuns returns the events of runs that each write this often and finish.
func finishedRuns(from, to, writes int) (all []string) {
	for n := from; n < to; n++ {
		subject := fmt.Sprint("run-", n)
		all = append(all, ledgertest.Event(subject, 1, "run.started", `{"declared":["writeFile"]}`))
		for i := range writes {
			all = append(all, ledgertest.Write(subject, i+2, "docs/index.md"))
		}
		all = append(all, ledgertest.Event(subject, writes+2, "run.finished", `{}`))
	}
	return all
}

// awaitSeals is more patient than a read is, since a test's machine may be busy.
func awaitSeals(t testing.TB, s *servicetest.Running, size uint64) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); s.Ledger.Size() < size && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		ledgertest.Must(t, s.Sealer.WaitSealed(t.Context(), ""))
	}
	if ledgertest.Must(t, s.Sealer.WaitSealed(t.Context(), "")); s.Ledger.Size() != size {
		t.Fatalf("the ledger has %d records, want %d", s.Ledger.Size(), size)
	}
}

func wantSeal(t *testing.T, s *servicetest.Running, run string, status projections.SlotStatus, records uint64) {
	t.Helper()
	if got := s.Run(run).Status; got.Signatures[0].Status != status || got.Records != records {
		t.Errorf("%s has %d records and the seal %+v, want %d and %s", run, got.Records, got.Signatures[0], records, status)
	}
}

func TestRunsAreSealedOnceWhenTheyFinishOrLapse(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	s.Send(ledgertest.Runtime, append(finishedRuns(0, 300, 1), ledgertest.Write("silent", 1, "a"))...)
	awaitSeals(t, s, 2+300*4+1)
	wantSeal(t, s, "bot/run-299", projections.SlotVerified, 3)
	wantSeal(t, s, "bot/silent", projections.SlotUnsigned, 1)

	ledgertest.Must(t, s.Acts.Lapse(t.Context(), time.Second, time.Now().Add(time.Hour)))
	s.Send(ledgertest.Runtime, ledgertest.Write("run-0", 4, "after the finish"))
	const size = 2 + 300*4 + 4
	awaitSeals(t, s, size)
	ledgertest.Must(t, s.Projector.Rebuild(t.Context()))
	s = s.Restart()
	awaitSeals(t, s, size)
	wantSeal(t, s, "bot/silent", projections.SlotVerified, 2)
	wantSeal(t, s, "bot/run-0", projections.SlotSuperseded, 4)
	s.MustVerify()
}

// A temporary service seals nothing, so it leaves what a crash between finish and seal would.
func TestARestartSealsWhatIsDueAndAnotherReplicaWouldSendTheSame(t *testing.T) {
	s := servicetest.Start(t, service.Options{Temporary: true})
	s.Send(ledgertest.Runtime, finishedRuns(0, 1, 1)...)
	wantSeal(t, s, "bot/run-0", projections.SlotUnsigned, 3)
	s.Stop()
	replica := service.Options{Dir: datadir.Dir(filepath.Join(t.TempDir(), "replica"))}
	ledgertest.Must(t, os.CopyFS(string(replica.Dir), os.DirFS(string(s.Options.Dir))))

	s, other := servicetest.Start(t, service.Options{Dir: s.Options.Dir}), servicetest.Start(t, replica)
	awaitSeals(t, s, 6)
	awaitSeals(t, other, 6)
	wantSeal(t, s, "bot/run-0", projections.SlotVerified, 3)
	raw, err := other.Ledger.At(5)
	ledgertest.Must(t, err)
	seal, err := record.Decode(raw)
	ledgertest.Must(t, err)
	if receipt := s.Send(apiv1.Operator, string(seal.Bytes))[0]; receipt.Status != events.Duplicate {
		t.Errorf("the other replica's seal got %+v", receipt)
	}
}

func TestSealsFollowAKeyRotation(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	s.Send(ledgertest.Runtime, finishedRuns(0, 1, 1)...)
	awaitSeals(t, s, 6)
	_, _, err := s.Acts.RotateKey(t.Context(), apiv1.Operator, nil)
	ledgertest.Must(t, err)
	s.Send(ledgertest.Runtime, finishedRuns(1, 2, 1)...)
	awaitSeals(t, s, 11)
	ledgertest.Must(t, s.Projector.Rebuild(t.Context()))
	wantSeal(t, s, "bot/run-0", projections.SlotVerified, 3)
	wantSeal(t, s, "bot/run-1", projections.SlotVerified, 3)
}

// BenchmarkSeals times runs of ten events until the last is projected, and if it is to be, sealed.
func BenchmarkSeals(b *testing.B) {
	for name, sealed := range map[string]bool{"sealed": true, "unsealed": false} {
		b.Run(name, func(b *testing.B) {
			const perMessage, writes = 50, 8
			s := servicetest.Start(b, service.Options{Serving: true, Temporary: !sealed})
			b.ResetTimer()
			for from := 0; from < b.N; from += perMessage {
				s.Send(ledgertest.Runtime, finishedRuns(from, min(from+perMessage, b.N), writes)...)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "ingested-runs/s")
			if ledgertest.Must(b, s.Projector.WaitProjected(b.Context())); sealed {
				awaitSeals(b, s, uint64(1+b.N*(writes+3)))
			}
		})
	}
}

func unsealed(t *testing.T, s *servicetest.Running) int {
	names, err := s.Projections.Unsealed(1 << 20)
	ledgertest.Must(t, err)
	return len(names)
}

func TestABacklogOfSealsHoldsUpNoReadAndNoCommand(t *testing.T) {
	t.Parallel()
	const runs = 1200
	s := servicetest.Start(t, service.Options{Temporary: true})
	s.Send(bot, finishedRuns(0, runs, 0)...)
	s.Stop()

	command := servicetest.Start(t, service.Options{Dir: s.Options.Dir})
	for _, run := range []string{"bot/run-5", "bot/run-1100"} {
		for deadline := time.Now().Add(patience); command.Run(run).Status.Signatures[0].Status != projections.SlotVerified; {
			if time.Now().After(deadline) {
				t.Fatalf("%s is read, and not sealed", run)
			}
		}
	}
	command.Stop()
	if sealed := command.Ledger.Size() - s.Ledger.Size(); sealed < 2 || sealed > runs/2 {
		t.Errorf("a command that read two runs has sealed %d of %d", sealed, runs)
	}

	// A command does seal all that it ends itself.
	command = servicetest.Start(t, service.Options{})
	command.Send(bot, finishedRuns(0, 700, 0)...)
	if command.Stop(); command.Ledger.Size() != 2+700*3 {
		t.Errorf("after a command the ledger has %d records", command.Ledger.Size())
	}

	s = servicetest.Start(t, service.Options{Dir: s.Options.Dir, Serving: true})
	before := s.Ledger.Cursor().Sequence
	if awaitSeals(t, s, 2+runs*3); unsealed(t, s) != 0 || s.Ledger.Cursor().Sequence-before > 12 {
		t.Errorf("%d runs are left after %d messages", unsealed(t, s), s.Ledger.Cursor().Sequence-before)
	}
}
