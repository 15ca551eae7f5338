//go:build unix

package sdk

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
)

// BenchmarkEffect reports the CPU time of this process, which is all the SDK's: the service is another process.
func BenchmarkEffect(b *testing.B) {
	for _, transport := range transports {
		for _, spool := range []string{"disk", "memory", "sync"} {
			b.Run(transport+"/"+spool, func(b *testing.B) {
				s := startService(b)
				c := open(b, Options{Server: s.urls[transport], Token: s.token, InMemory: spool == "memory", Sync: spool == "sync", SpoolBytes: 32 << 20})
				runs, effects := make([]*Run, 1000), make([]events.Effect, 997)
				for i := range runs {
					run, err := c.Start(fmt.Sprintf("refactor-billing-%06d", i), events.RunStarted{Declared: events.Declare(events.WriteFile, events.ExecuteCommand)})
					must(b, err)
					runs[i] = run
				}
				for i := range effects {
					effects[i] = events.Effect{Type: events.WriteFile, Target: fmt.Sprintf("services/billing/internal/invoice%d/handler_test.go", i),
						Stage: "implement", Call: fmt.Sprintf("toolu_01%022d", i), Tool: "Edit", Agent: "main", Outcome: events.Succeeded}
					if i%4 == 0 {
						effects[i].Type, effects[i].Target = events.ExecuteCommand, fmt.Sprintf("go test ./services/billing/internal/invoice%d/... -count=1", i)
					}
				}
				must(b, c.Flush(b.Context()))
				before := cpuNanoseconds(b)
				b.ResetTimer()
				for i := 0; i < b.N; i++ {
					if err := runs[i%len(runs)].Effect(effects[i%len(effects)]); errors.Is(err, ErrSpoolFull) {
						must(b, c.Flush(b.Context()))
						i--
					} else if err != nil {
						b.Fatal(err)
					}
				}
				must(b, c.Flush(b.Context()))
				b.StopTimer()
				b.ReportMetric(float64(cpuNanoseconds(b)-before)/float64(b.N), "cpu-ns/op")
			})
		}
	}
}

// BenchmarkOneEvent is the time from a call to its receipt when nothing else is going on.
func BenchmarkOneEvent(b *testing.B) {
	for _, transport := range transports {
		b.Run(transport, func(b *testing.B) {
			s := startService(b)
			c := open(b, Options{Server: s.urls[transport], Token: s.token})
			run, err := c.Start("idle", events.RunStarted{Declared: events.Declare(events.ReadFile)})
			must(b, errors.Join(err, c.Flush(b.Context())))
			for b.Loop() {
				must(b, errors.Join(run.Effect(events.Effect{Type: events.ReadFile, Target: "README.md"}), c.Flush(b.Context())))
			}
		})
	}
}

func cpuNanoseconds(b *testing.B) int64 {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}
