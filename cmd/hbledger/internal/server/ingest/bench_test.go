package ingest_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// BenchmarkWholePath times events from JetStream to their receipts, and stops once the projections have caught up.
// An operation is one event of about 375 bytes; a thousand runs are open, and one effect in a hundred is undeclared.
func BenchmarkWholePath(b *testing.B) {
	const senders, runsEach, perMessage = 8, 125, 250
	s := servicetest.Start(b, service.Options{Serving: true})
	messages := make([][][]byte, senders)
	for sender := range senders {
		var message []byte
		for n := range b.N / senders {
			message = benchmarkEvent(append(message, '\n'), sender*runsEach+n%runsEach, n/runsEach+1)
			if (n+1)%perMessage == 0 || n+1 == b.N/senders {
				messages[sender], message = append(messages[sender], message), nil
			}
		}
	}
	b.ReportAllocs()
	b.ResetTimer()
	var all sync.WaitGroup
	for _, own := range messages {
		all.Go(func() {
			for _, message := range own {
				if receipts, err := s.Submitter.Submit(b.Context(), bot, message); err != nil || receipts[0].Status != events.Appended {
					b.Error(receipts, err)
					return
				}
			}
		})
	}
	all.Wait()
	ledgertest.Must(b, s.Projector.WaitProjected(b.Context()))
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
}

func benchmarkEvent(b []byte, run, seq int) []byte {
	noise := uint64(run)<<32 | uint64(seq)
	noise = (noise ^ noise>>29) * 0x9e3779b97f4a7c15
	b = fmt.Appendf(b, `{"specversion":"1.0","id":"%016x","source":"bench-runtime","subject":"run-%04d","seq":%d,"time":"2026-06-23T12:%02d:%02d.%06dZ",`,
		noise, run, seq, seq/60%60, seq%60, noise>>20%1e6)
	if seq == 1 {
		return append(b, `"type":"huoban.run.started","data":{"workspace":"/srv/app","declared":["readFile",{"type":"writeFile","targets":["src/**"]}]}}`...)
	}
	kind, folder := "readFile", "src"
	if noise>>40%3 == 0 {
		kind = "writeFile"
	}
	if noise>>48%100 == 0 {
		kind, folder = "writeFile", "etc"
	}
	return fmt.Appendf(b, `"type":"huoban.effect.observed","data":{"type":%q,"target":"%s/components/module-%d/internal/handlers/file-%d.ts","stage":"implement","tool":"Edit","call":"toolu_%016x%08x","agent":"main","outcome":"succeeded"}}`,
		kind, folder, noise>>8%97, noise>>16%9973, noise*31, uint32(noise>>7))
}
