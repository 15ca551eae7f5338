package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/internal/purge"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// fed is a ledger with its stream.
type fed struct {
	*ledger.Ledger
	t      testing.TB
	stream *ledgertest.Stream
}

func feed(t testing.TB, disk vfs.FS) fed {
	stream := ledgertest.NewStream()
	l := ledgertest.Create(t, disk, stream)
	t.Cleanup(func() { ledgertest.Must(t, l.Close()) })
	return fed{l, t, stream}
}

func (f fed) take(m ledger.Message) events.Receipt {
	f.t.Helper()
	commit, err := f.Append([]ledger.Message{m})
	ledgertest.Must(f.t, err)
	return commit.Receipts[0][0]
}

func (f fed) send(elements ...string) events.Receipt {
	return f.take(f.stream.Send(ledgertest.Runtime, elements...))
}

func (f fed) act(act record.Act) events.Receipt { return f.take(f.stream.Act(act)) }

func erasureOf(run string, records uint64) record.Act {
	return record.Act{Run: run, Erasure: &record.Erasure{Reason: "asked", Records: records}}
}

// sendMixed sends the runs "gone", which holds the markers, and "kept" in the same chunks.
func (f fed) sendMixed(from, to int) {
	var elements []string
	for seq := from; seq <= to; seq++ {
		elements = append(elements, ledgertest.Write("gone", seq, strings.Join(ledgertest.Markers(), "/")), ledgertest.Write("kept", seq, "stays.txt"))
	}
	f.send(elements...)
}

func scrubAll(t testing.TB, l *ledger.Ledger) {
	t.Helper()
	due, err := l.Unscrubbed(1 << 20)
	ledgertest.Must(t, err)
	gone, err := l.Scrub(t.Context(), due)
	ledgertest.Must(t, errors.Join(err, gone(t.Context())))
	ledgertest.Must(t, l.Scrubbed(due))
}

func countErased(t testing.TB, l *ledger.Ledger, saved []byte) uint64 {
	t.Helper()
	head, err := l.Head()
	ledgertest.Must(t, err)
	verdict, err := verify.Ledger(l.Records(0, l.Size()), verify.LedgerOptions{Head: head, SavedHead: saved, Admission: true})
	ledgertest.Must(t, err)
	return verdict.Erased
}

func TestScrubLeavesNoTraceInLogsOrTables(t *testing.T) {
	disk := vfs.NewMem()
	f := feed(t, disk)
	for round := range 4 { // each Scrub flushes, so the run comes to lie in tables and in logs that were used before
		scrubAll(t, f.Ledger)
		f.sendMixed(round*500+1, round*500+500)
	}
	saved, err := f.Head()
	ledgertest.Must(t, err)
	for _, marker := range ledgertest.Markers() {
		if found := strings.Join(ledgertest.Residue(t, disk, "ledger", marker), " "); !strings.Contains(found, ".log") || !strings.Contains(found, ".sst") {
			t.Fatalf("before the erasure the search finds %q only in %s", marker, found)
		}
	}
	f.act(erasureOf("bot/gone", 2000))
	if got := f.send(ledgertest.Write("gone", 2001, ledgertest.Markers()[0])); got.Status != events.Erased {
		t.Fatalf("a late event is %s", got.Status)
	}
	for raw, err := range f.RunRecords(record.RunKey("bot/gone"), 0) {
		if leaf, _ := record.ParseLeaf(raw.Leaf); err != nil || (raw.Body != nil) != (leaf.Kind == record.KindSystem) {
			t.Fatalf("before the scrub, position %d is read with the body %q (%v)", leaf.Position, raw.Body, err)
		}
	}
	scrubAll(t, f.Ledger)
	if found := ledgertest.Residue(t, disk, "ledger", ledgertest.Markers()...); found != nil {
		t.Fatalf("the run is still in %s", found)
	}
	if erased := countErased(t, f.Ledger, saved); erased != 2001 {
		t.Fatalf("%d records have no body, want the run's 2001", erased)
	}
	for subject, want := range map[string]events.Status{"gone": events.Erased, "kept": events.Duplicate} {
		if got := f.send(ledgertest.Write(subject, 7, "stays.txt")); got.Status != want || got.Position > 14 {
			t.Errorf("sent again, an event of %s gets %+v", subject, got)
		}
	}
}

// Pebble keeps up to three spare logs, and writes over them without cutting them short.
func TestScrubBlanksLogsThatWereUsedBefore(t *testing.T) {
	disk := vfs.NewMem()
	f := feed(t, disk)
	for round := range 12 { // the memtable starts small, so this turns the log over several times
		f.sendMixed(round*1000+1, round*1000+1000)
	}
	f.act(erasureOf("bot/gone", 0))
	scrubAll(t, f.Ledger)
	if found := ledgertest.Residue(t, disk, "ledger", ledgertest.Markers()...); found != nil {
		t.Fatalf("the run is still in %s", found)
	}
}

func TestScrubWaitsForAReaderAndDoesNotDisturbIt(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	f := feed(t, disk)
	f.sendMixed(1, 200)
	scrubAll(t, f.Ledger)
	read := 0
	var gone func(context.Context) error
	for batch, err := range f.Records(0, f.Size()) {
		if ledgertest.Must(t, err); read == 0 {
			f.act(erasureOf("bot/gone", 200))
			due, err := f.Unscrubbed(1)
			ledgertest.Must(t, err)
			if gone, err = f.Scrub(t.Context(), due); err == nil {
				err = gone(t.Context())
			}
			if !errors.Is(err, purge.ErrInUse) {
				t.Fatalf("with a read under way: %v", err)
			}
		}
		if read += len(batch); slices.ContainsFunc(batch, func(raw record.Raw) bool { return raw.Body == nil }) {
			t.Fatal("a read sees an erasure that came after it began")
		}
	}
	ledgertest.Must(t, gone(t.Context()))
	if found := ledgertest.Residue(t, disk, "ledger", ledgertest.Markers()...); found != nil || read != 401 {
		t.Fatalf("read %d records, and the run is in %s", read, found)
	}
}

func TestScrubResumesAfterACrashAtAnyWrite(t *testing.T) {
	t.Parallel()
	disk, random := vfs.NewCrashableMem(), rand.New(rand.NewPCG(1, 2))
	var mu sync.Mutex
	var crashes []*vfs.MemFS
	armed := false
	arm := func(on bool) { mu.Lock(); armed = on; mu.Unlock() }
	f := feed(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if armed && op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose {
			crashes = append(crashes, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}))
		}
		return nil
	})))
	f.sendMixed(1, 40)
	scrubAll(t, f.Ledger)
	f.sendMixed(41, 80)
	saved, err := f.Head()
	ledgertest.Must(t, err)
	f.act(erasureOf("bot/gone", 80))
	arm(true)
	scrubAll(t, f.Ledger)
	arm(false)

	crashes = append(crashes, disk.CrashClone(vfs.CrashCloneCfg{}))
	if len(crashes) < 30 {
		t.Fatalf("only %d crash points", len(crashes))
	}
	for i, crashed := range crashes {
		l, err := ledger.Open(ledgertest.Options(crashed))
		if err != nil {
			t.Fatalf("crash %d: %v", i, err)
		}
		countErased(t, l, saved)
		if due, _ := l.Unscrubbed(1); len(due) > 0 {
			scrubAll(t, l)
		}
		if found, erased := ledgertest.Residue(t, crashed, "ledger", ledgertest.Markers()...), countErased(t, l, saved); found != nil || erased != 80 {
			t.Fatalf("crash %d: %d records are erased, and the run is in %s", i, erased, found)
		}
		ledgertest.Must(t, l.Close())
	}
}

func TestAnErasureOfStraysSparesLaterOnesAndEarlierErasures(t *testing.T) {
	disk := vfs.NewMem()
	f, markers := feed(t, disk), ledgertest.Markers()
	first, second := fmt.Sprintf("%q", markers[0]), fmt.Sprintf("%q", markers[1])
	f.send(first, second)
	f.act(erasureOf("", 1))
	scrubAll(t, f.Ledger)
	if ledgertest.Residue(t, disk, "ledger", markers[0]) != nil || ledgertest.Residue(t, disk, "ledger", markers[1]) == nil {
		t.Fatal("want the first stray gone, and the second kept")
	}
	for _, stray := range []string{second, first} {
		f.send(stray)
		if late, err := f.Late(); err != nil || (late != 0) != (stray == first) {
			t.Fatalf("after %s came again, the late message is %d (%v)", stray, late, err)
		}
	}
	f.act(erasureOf("", 99))
	scrubAll(t, f.Ledger)
	if found, erased := ledgertest.Residue(t, disk, "ledger", markers...), countErased(t, f.Ledger, nil); found != nil || erased != 2 {
		t.Fatalf("%d records are erased, and strays are in %s", erased, found)
	}
}

func TestTheLedgerEnforcesHoldsHoweverActsAreBatched(t *testing.T) {
	hold := func(run string) record.Act { return record.Act{Hold: &record.Hold{Run: run, Reason: "matter"}} }
	release := func(run string) record.Act { return record.Act{Release: &record.Hold{Run: run, Reason: "closed"}} }
	stale := erasureOf("bot/kept", 2)
	stale.Erasure.Exact = true
	f := feed(t, vfs.NewMem())
	f.sendMixed(1, 3)
	for i, step := range []struct {
		act     record.Act
		refusal string
	}{
		{hold("bot/none"), "no such run"},
		{hold("ledger"), "not a run's full name"},
		{release("bot/gone"), "no such hold"},
		{hold("bot/gone"), ""},
		{hold("bot/gone"), "in force already"},
		{erasureOf("bot/gone", 3), "legal hold"},
		{hold(""), ""},
		{release("bot/gone"), ""},
		{erasureOf("bot/gone", 3), "legal hold"},
		{erasureOf("", 1), "legal hold"},
		{hold("bot/kept"), ""},
		{release(""), ""},
		{erasureOf("bot/kept", 3), "legal hold"},
		{erasureOf("bot/gone", 3), ""},
		{hold("bot/gone"), "is erased"},
		{release("bot/kept"), ""},
		{stale, "records have come"},
		{hold("bot/kept"), ""},
	} {
		step.act.ID = fmt.Sprint(i)
		if got := f.act(step.act); (got.Status == events.Appended) != (step.refusal == "") || !strings.Contains(got.Message, step.refusal) {
			t.Fatalf("act %d gets %+v, want the refusal %q", i, got, step.refusal)
		}
	}
	scrubAll(t, f.Ledger)
	replica := ledgertest.Create(t, vfs.NewMem(), f.stream)
	defer replica.Close()
	for _, l := range []*ledger.Ledger{f.Ledger, replica} {
		if holds, err := l.Holds(); err != nil || !slices.Equal(holds, []uint64{f.Size() - 1}) || l.NextEpoch() != f.NextEpoch() {
			t.Fatalf("the holds are %v (%v), and the head is %v", holds, err, l.NextEpoch())
		}
	}
	if erased := countErased(t, f.Ledger, nil); erased != 3 {
		t.Fatalf("%d records are erased, want 3", erased)
	}
}

// BenchmarkScrub erases one old run of a large ledger that is being appended to, and reports the tables that it writes.
func BenchmarkScrub(b *testing.B) {
	var tables atomic.Int64
	options := ledgertest.Options(errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") {
			tables.Add(1)
		}
		return nil
	})))
	options.Dir = b.TempDir()
	l, err := ledger.Create(options)
	ledgertest.Must(b, err)
	defer l.Close()
	f := fed{l, b, ledgertest.NewStream()}
	f.take(f.stream.Messages[0])
	runs := 0
	addRun := func() {
		var elements []string
		for seq := 1; seq <= 1000; seq++ {
			elements = append(elements, ledgertest.Write(fmt.Sprint("r", runs), seq, fmt.Sprint(rand.Uint64())))
		}
		f.send(elements...)
		runs, f.stream.Messages[len(f.stream.Messages)-1].Data = runs+1, nil
	}
	for range 1000 {
		addRun()
	}
	scrubAll(b, l)
	before, erased := tables.Load(), 0
	for b.Loop() {
		addRun()
		f.act(erasureOf(fmt.Sprint("bot/r", erased), 1000))
		scrubAll(b, l)
		erased++
	}
	b.ReportMetric(float64(tables.Load()-before)/float64(erased), "tables/op")
}
