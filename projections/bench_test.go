package projections

import (
	"bytes"
	"fmt"
	goruntime "runtime"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/starter"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// feeder applies payloads through one record, so that a benchmark measures the fold alone.
type feeder struct {
	run *Run
	rec record.Record
}

func newFeeder(rules *Rules) *feeder {
	return &feeder{NewRun("test", rules), record.Record{
		Leaf: record.Leaf{Kind: record.KindEvent, Received: noon.UnixNano()}, Body: record.Body{Sender: agent}, Run: runName,
		Event: events.Event{Source: "test", Time: noon},
	}}
}

func (f *feeder) feed(data events.Data) Step {
	f.rec.Position++
	f.rec.Event.Seq++
	f.rec.Event.Data = data
	return f.run.Apply(&f.rec)
}

func (f *feeder) approve(request *events.CheckpointRequested) {
	f.feed(request)
	f.feed(&events.CheckpointDecided{Name: request.Name, Action: events.Approve})
}

func starterRules(name string) *Rules {
	return must(CompileObjects(must(ReadRules(bytes.NewReader(must(starter.Rules(name)))))))
}

var benchStart = &events.RunStarted{Workspace: "/srv/app", Home: "/home/dev", Declared: events.Declarations{
	{Type: events.ReadFile}, {Type: events.WriteFile, Targets: []string{"docs/**", "src/**"}},
	{Type: events.ExecuteCommand, Targets: []string{"go *", "make *"}}, {Type: events.SpendMoney},
}}

// benchEffects are ordinary ones, with one in eight undeclared.
var benchEffects = []*events.Effect{
	{Type: events.ReadFile, Target: "/srv/app/src/server/main.go", Stage: "build"},
	{Type: events.WriteFile, Target: "/srv/app/src/server/main.go", Stage: "build"},
	{Type: events.ReadFile, Target: "README.md", Stage: "build"},
	{Type: events.ExecuteCommand, Target: "go test ./...", Stage: "build"},
	{Type: events.ReadFile, Target: "docs/model.md", Stage: "docs"},
	{Type: events.WriteFile, Target: "docs/model.md", Stage: "docs"},
	{Type: events.ExecuteCommand, Target: "make docs", Stage: "docs"},
	{Type: events.DeleteFile, Target: "docs/old.md", Stage: "docs"},
}

func BenchmarkEffect(b *testing.B) {
	for name, rules := range map[string]*Rules{"no rules": nil, "standard rules": starterRules("standard")} {
		b.Run(name, func(b *testing.B) {
			f := newFeeder(rules)
			f.feed(benchStart)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				f.feed(benchEffects[i%len(benchEffects)])
			}
		})
	}
}

func reportHeap(b *testing.B, held any) {
	var stats goruntime.MemStats
	goruntime.GC()
	goruntime.ReadMemStats(&stats)
	b.ReportMetric(float64(stats.HeapAlloc)/(1<<20), "heap-MiB")
	goruntime.KeepAlive(held)
}

// BenchmarkLongRun shows that an effect costs the same however many effects and checkpoints came before it.
func BenchmarkLongRun(b *testing.B) {
	for _, size := range []struct{ effects, checkpoints int }{{100_000, 0}, {1_000_000, 0}, {100_000, 1000}, {1_000_000, 10_000}} {
		b.Run(fmt.Sprintf("effects=%d/checkpoints=%d", size.effects, size.checkpoints), func(b *testing.B) {
			var f *feeder
			for b.Loop() {
				f = newFeeder(nil)
				f.feed(benchStart)
				paid := &events.Effect{Type: events.SpendMoney}
				for i := range size.effects {
					if size.checkpoints > 0 && i%(size.effects/size.checkpoints) == 0 {
						paid.Call, paid.Target = fmt.Sprint("call-", i), fmt.Sprintf("shops.example.com/cart/%d", i)
						request := &events.CheckpointRequested{Name: paid.Call, Reason: "Pay", Call: paid.Call}
						if len(f.run.state.Checkpoints)%2 == 0 {
							request.Call, request.SideEffects = "", events.Declarations{{Type: events.SpendMoney, Targets: []string{fmt.Sprintf("shops.example.com/*/%d", i)}}}
						}
						f.approve(request)
					}
					if size.checkpoints == 0 || i%4 != 0 {
						f.feed(benchEffects[i%len(benchEffects)])
					} else if step := f.feed(paid); step.Verdict.Approval != Approved {
						b.Fatalf("effect %d is not approved: %v", i, found(f.run))
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size.effects), "ns/effect")
			reportHeap(b, f)
		})
	}
}

func smallRun() *Run {
	f := newFeeder(nil)
	f.feed(benchStart)
	for _, effect := range benchEffects {
		f.feed(effect)
	}
	f.feed(&events.RunFinished{})
	return f.run
}

// BenchmarkSmallRuns folds and saves 100,000 runs of ten records, and keeps what a store would write.
func BenchmarkSmallRuns(b *testing.B) {
	saved := make([][]byte, 100_000)
	for b.Loop() {
		for i := range saved {
			saved[i] = must(smallRun().MarshalBinary())
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(saved)), "ns/run")
	reportHeap(b, saved)
}

func BenchmarkSave(b *testing.B) {
	run := smallRun()
	b.ReportAllocs()
	for b.Loop() {
		must(run.MarshalBinary())
	}
	b.ReportMetric(float64(len(must(run.MarshalBinary()))), "bytes")
}

func BenchmarkLoad(b *testing.B) {
	saved := must(smallRun().MarshalBinary())
	b.ReportAllocs()
	for b.Loop() {
		must(LoadRun(saved, nil))
	}
}
