package projections

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

var freeze = flag.Bool("freeze", false, "write the results of a logic version that has none yet")

// frozenRun holds its own input, so that no later change to a scenario or to a test's helpers can move it.
type frozenRun struct {
	Name      string            `json:"name"`
	Rules     []json.RawMessage `json:"rules,omitempty"`
	Records   []frozenRecord    `json:"records"`
	Statement string            `json:"statement"`
}

type frozenRecord struct {
	Kind   record.Kind   `json:"kind"`
	Sender events.Sender `json:"sender"`
	Code   events.Code   `json:"code,omitempty"`
	// Text is empty for a record without a body.
	Text string `json:"text,omitempty"`
}

func newFrozenRun(name string, rules *Rules, records []*record.Record) *frozenRun {
	f := &frozenRun{Name: name, Rules: rules.Objects()}
	for _, rec := range records {
		text := rec.Bytes
		if rec.Act != nil {
			text = must(rec.Act.Encode())
		}
		f.Records = append(f.Records, frozenRecord{rec.Kind, rec.Sender, rec.Code, string(text)})
	}
	return f
}

func (f *frozenRun) statement(logic uint64) string {
	run := NewRun("test", must(CompileRules(&record.Record{Act: &record.Act{Rules: &record.Rules{Objects: f.Rules}}})))
	for i, frozen := range f.Records {
		var raw record.Raw
		if frozen.Text != "" {
			raw.Body = (&record.Body{Sender: frozen.Sender, Code: frozen.Code, Bytes: []byte(frozen.Text)}).Append(nil)
		}
		leaf := record.Leaf{
			Kind: frozen.Kind, Position: uint64(i + 1), Received: int64(1782216000+i) * 1e9, RunKey: record.RunKey("agent/run"),
			Index: uint64(i), BodyDigest: record.BodyDigest(raw.Salt, raw.Body),
		}
		raw.Leaf = leaf.Append(nil)
		run.Apply(must(record.Decode(raw)))
	}
	statements, _ := run.StatementsUnder(logic)
	return string(statements.Audit)
}

// runsToFreeze are the scenarios, runs drawn at random, and runs that pass a cap.
func runsToFreeze(t *testing.T) (runs []*frozenRun) {
	all := scenarios(t)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		var ledger testLedger
		for _, event := range all[name].Events {
			ledger.add(event)
		}
		runs = append(runs, newFrozenRun(name, rulesOf(t, all[name].Rules...), ledger.records))
	}
	for seed := range 200 {
		run := rapid.Custom(anyRun).Example(seed)
		runs = append(runs, newFrozenRun(fmt.Sprint("random ", seed), run.rules, run.records))
	}
	for _, line := range []string{
		"effect.observed: {type: spendMoney, stage: s%d}",
		"{effect.observed: {type: readFile}, source: s%d, seq: 1}",
		"{effect.observed: {type: readFile}, seq: 1%d0}",
		"artifact.produced: {name: a%d, hash: 'sha256:" + strings.Repeat("0", 64) + "'}",
	} {
		run := startRun(nil, "run.started: {declared: [readFile]}")
		for i := range 1030 {
			run.send(fmt.Sprintf(line, i))
		}
		run.send("{run.finished: {}, seq: null}")
		runs = append(runs, newFrozenRun(line, nil, run.records))
	}
	return runs
}

// Signatures name a logic version, so its results never change. If this fails, give the new reading a new version, as
// docs/evidence-format.md says. Never write a file of results again.
func TestEveryLogicVersionGivesItsFrozenResults(t *testing.T) {
	for logic := uint64(1); logic <= newestLogic; logic++ {
		path := fmt.Sprintf("testdata/logic%d.json.gz", logic)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && *freeze {
			runs := runsToFreeze(t)
			for _, run := range runs {
				run.Statement = run.statement(logic)
			}
			var packed bytes.Buffer
			w := must(gzip.NewWriterLevel(&packed, gzip.BestCompression))
			if err := cmp.Or(json.NewEncoder(w).Encode(runs), w.Close(), os.WriteFile(path, packed.Bytes(), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		var runs []*frozenRun
		if err := json.NewDecoder(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))).Decode(&runs); err != nil || len(runs) == 0 {
			t.Fatalf("%s holds %d runs: %v", path, len(runs), err)
		}
		for _, run := range runs {
			if got := run.statement(logic); got != run.Statement {
				t.Errorf("logic version %d has changed for %s:\n%s\nwas:\n%s", logic, run.Name, got, run.Statement)
			}
		}
	}
}

// The run here is of a release that has one more version than this one.
func TestASignatureStaysVerifiedUnderALaterLogicVersion(t *testing.T) {
	const later = newestLogic + 1
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	signer := envelope.Signer{Public: key.Public(), Sign: func(m []byte) ([]byte, error) { return ed25519.Sign(key, m), nil }}
	old := startRun(nil, "run.started: {declared: []}", "effect.observed: {type: writeFile, target: a}", "run.finished: {}")
	signed := old.Statements()
	softened, unknown := signed.Predicate, signed.Predicate
	softened.Findings, unknown.Logic = nil, later+1

	for _, c := range []struct {
		statement []byte
		want      SlotStatus
	}{{signed.Audit, SlotVerified}, {softened.Statement(), SlotInvalid}, {unknown.Statement(), SlotInvalid}} {
		ledger := testLedger{records: slices.Clone(old.records), sent: old.sent}
		ledger.add(short{"signature.attached": short{"slot": SlotLedger, "records": 3, "bundle": json.RawMessage(must(signer.Bundle(c.statement)))}})
		run := newRun(later, "test", nil)
		for _, rec := range ledger.records {
			run.UseLedgerKey(func(uint64) ed25519.PublicKey { return key.Public().(ed25519.PublicKey) })
			run.Apply(rec)
			run = must(newRun(later, "", nil).load(must(run.MarshalBinary())))
		}
		if got := run.Signatures()[0]; got.Status != c.want {
			t.Errorf("got %+v, want %s", got, c.want)
		}
		if again, _ := run.StatementsUnder(newestLogic); !bytes.Equal(again.Audit, signed.Audit) || run.Statements().Predicate.Logic != later {
			t.Errorf("the earlier statement is %s, and the newest %s", again.Audit, run.Statements().Audit)
		}
		run.Apply(ledger.add(short{"erase": short{"reason": "asked"}}))
		if again, _ := run.StatementsUnder(newestLogic); again.Predicate.Phase != PhaseErased {
			t.Errorf("after an erasure, the earlier statement is %s", again.Audit)
		}
	}
}
