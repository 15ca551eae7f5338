package store_test

import (
	"crypto/ed25519"
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/projections"
)

func TestARunIsListedAsUnsealedFromEachEndUntilItsSeal(t *testing.T) {
	ctx, key := t.Context(), ledgertest.PrivateKey(0)
	signer := envelope.Signer{Public: key.Public(), Sign: func(m []byte) ([]byte, error) { return ed25519.Sign(key, m), nil }}
	rapid.Check(t, func(t *rapid.T) {
		fs, stream := vfs.NewMem(), ledgertest.NewStream()
		stream.Send(ledgertest.Runtime, ledgertest.Event("a", 1, "run.started", `{"declared":[]}`))
		l := ledgertest.Create(t, fs, stream)
		defer l.Close()
		s := open(t, l, fs)
		defer func() { s.Close() }()
		ledgertest.Must(t, s.CatchUp(ctx))
		send := func(sender events.Sender, event string) {
			commit, err := l.Append([]ledger.Message{stream.Send(sender, event)})
			ledgertest.Must(t, err)
			ledgertest.Must(t, s.Apply(ctx, commit.Records))
		}
		seq, want := 1, "[]"
		for _, step := range rapid.SliceOfN(rapid.SampledFrom([]string{"end", "seal", "write", "tidy", "restart", "compact"}), 1, 16).Draw(t, "steps") {
			switch step {
			case "end":
				seq, want = seq+1, "[bot/a]"
				send(ledgertest.Runtime, ledgertest.Event("a", seq, "run.finished", `{}`))
			case "seal":
				var statements projections.Statements
				_, err := s.View("bot/a", func(run *projections.Run) { statements = run.Statements() })
				ledgertest.Must(t, err)
				bundle, err := signer.Bundle(statements.Audit)
				ledgertest.Must(t, err)
				want = "[]"
				send(ledgertest.Auditor, fmt.Sprintf(`{"specversion":"1.0","id":"s%d","source":"t","type":"huoban.signature.attached","subject":"bot/a",`+
					`"data":{"slot":"ledger","records":%d,"bundle":%s}}`, len(stream.Messages), statements.Predicate.Records, bundle))
			case "write":
				seq++
				send(ledgertest.Runtime, ledgertest.Write("a", seq, "x"))
			case "tidy":
				ledgertest.Must(t, s.Flush())
			case "restart":
				ledgertest.Must(t, s.Close())
				s = open(t, l, fs)
			case "compact":
				_, err := s.Scrub(ctx)
				ledgertest.Must(t, err)
			}
			if got, err := s.Unsealed(2); err != nil || fmt.Sprint(got) != want {
				t.Fatalf("after %s: %v, %v; want %s", step, got, err, want)
			}
		}
	})
}
