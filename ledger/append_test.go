package ledger_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"github.com/huoban-ledger/hbledger/events"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// fixture is a ledger and the stream that feeds it.
type fixture struct {
	*ledger.Ledger
	t      *testing.T
	fs     vfs.FS
	stream *lt.Stream
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, fs: vfs.NewMem(), stream: lt.NewStream()}
	f.Ledger = lt.Create(t, f.fs, f.stream)
	t.Cleanup(func() {
		mustVerify(t, f.Ledger)
		lt.Must(t, f.Close())
	})
	return f
}

func (f *fixture) take(m ledger.Message) []events.Receipt {
	f.t.Helper()
	commit, err := f.Append([]ledger.Message{m})
	lt.Must(f.t, err)
	return commit.Receipts[0]
}

// expect sends one message, and compares its receipts, written as "status position [code]".
func (f *fixture) expect(sender events.Sender, elements []string, want ...string) {
	f.t.Helper()
	var got []string
	for _, r := range f.take(f.stream.Send(sender, elements...)) {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %d %s", r.Status, r.Position, r.Code)))
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("receipts %q, want %q", got, want)
	}
}

func (f *fixture) restart() {
	f.t.Helper()
	lt.Must(f.t, f.Close())
	var err error
	f.Ledger, err = ledger.Open(lt.Options(f.fs))
	lt.Must(f.t, err)
}

func (f *fixture) record(position uint64) *record.Record {
	f.t.Helper()
	raw, err := f.At(position)
	lt.Must(f.t, err)
	r, err := record.Decode(raw)
	lt.Must(f.t, err)
	return r
}

func mustVerify(t lt.T, l *ledger.Ledger) []byte {
	t.Helper()
	head, err := l.Head()
	lt.Must(t, err)
	_, err = verify.Ledger(l.Records(0, l.Size()), verify.LedgerOptions{Head: head, Admission: true})
	lt.Must(t, err)
	return head
}

// randomStream draws from few runs, sources and numbers, so that duplicates, conflicts and late events are common.
func randomStream(t *rapid.T) *lt.Stream {
	stream := lt.NewStream()
	other := events.Sender{Name: "other", Role: events.Runtime}
	element := rapid.Custom(func(t *rapid.T) string {
		event := lt.Write(rapid.SampledFrom([]string{"a", "b", "bot/a"}).Draw(t, "run"), rapid.IntRange(0, 12).Draw(t, "seq"),
			rapid.SampledFrom([]string{"x", "x", "x", "y"}).Draw(t, "target"))
		change := rapid.SampledFrom([][2]string{{}, {}, {}, {}, {`"test"`, `"second"`}, {`"type":"writeFile",`, ""}, {"effect.observed", "custom"}, {`"subject"`, `"topic"`}}).Draw(t, "change")
		return strings.Replace(event, change[0], change[1], 1)
	})
	for i := range rapid.IntRange(1, 30).Draw(t, "messages") {
		if rapid.IntRange(0, 9).Draw(t, "act") == 0 {
			stream.Act(record.Act{ID: fmt.Sprint(i), Rules: &record.Rules{}})
			continue
		}
		sender := rapid.SampledFrom([]events.Sender{lt.Runtime, lt.Runtime, lt.Runtime, other, lt.Auditor}).Draw(t, "sender")
		stream.Send(sender, rapid.SliceOfN(element, 0, 20).Draw(t, "events")...)
	}
	return stream
}

func TestBatchesAndRestartsChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stream := randomStream(t)
		whole := lt.Create(t, vfs.NewMem(), &lt.Stream{})
		defer whole.Close()
		want, err := whole.Append(stream.Messages)
		lt.Must(t, err)

		fs := vfs.NewCrashableMem()
		l := lt.Create(t, fs, &lt.Stream{})
		defer func() { lt.Must(t, l.Close()) }()
		var receipts [][]events.Receipt
		for done := 0; done < len(stream.Messages); {
			redelivered := rapid.IntRange(0, min(done, 2)).Draw(t, "redelivered")
			next := min(done+rapid.IntRange(1, 6).Draw(t, "batch"), len(stream.Messages))
			messages := slices.Clone(stream.Messages[done-redelivered : next])
			for i := range messages {
				if rapid.Bool().Draw(t, "prepared") {
					messages[i].Prepare()
				}
			}
			commit, err := l.Append(messages)
			lt.Must(t, err)
			receipts, done = append(receipts, commit.Receipts[redelivered:]...), next
			if rapid.IntRange(0, 3).Draw(t, "restart") == 0 {
				if rapid.Bool().Draw(t, "killed") {
					fs = fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))})
				}
				lt.Must(t, l.Close())
				l, err = ledger.Open(lt.Options(fs))
				lt.Must(t, err)
			}
		}
		if got, want := mustVerify(t, l), mustVerify(t, whole); !bytes.Equal(got, want) {
			t.Fatalf("head\n%s\nwant\n%s", got, want)
		}
		if !reflect.DeepEqual(receipts, want.Receipts) {
			t.Fatalf("receipts %v, want %v", receipts, want.Receipts)
		}
		chains := map[record.Hash][]record.Raw{}
		// Live projections get the commit's records and rebuilt ones decode the store's, so they must be the same.
		for i, raw := range lt.Records(t, l) {
			decoded, err := record.Decode(raw)
			lt.Must(t, err)
			if !reflect.DeepEqual(decoded, want.Records[i]) {
				t.Fatalf("stored %+v, committed %+v", decoded, want.Records[i])
			}
			chains[decoded.RunKey] = append(chains[decoded.RunKey], raw)
		}
		for runKey, all := range chains {
			for _, from := range []int{0, len(all) / 2, len(all)} {
				got := []record.Raw{}
				for raw, err := range l.RunRecords(runKey, uint64(from)) {
					lt.Must(t, err)
					got = append(got, raw)
				}
				if !reflect.DeepEqual(got, all[from:]) {
					t.Fatalf("from index %d a chain has %d records, want %d", from, len(got), len(all)-from)
				}
			}
		}
	})
}

// A kill loses the chains that were not saved, and the leaves must give them back, seq watermarks included.
func TestAKilledLedgerKnowsItsDuplicates(t *testing.T) {
	fs, stream := vfs.NewCrashableMem(), lt.NewStream()
	l := lt.Create(t, fs, stream)
	var sent []string
	for i, seq := range []int{1, 2, 3, 0, 0, 4, 5, 6} {
		sent = append(sent, strings.Replace(lt.Write("r", seq, "x"), `"e0"`, fmt.Sprintf(`"x%d"`, i), 1))
		for _, message := range [][]string{sent[i:], sent} {
			killed := l
			fs = fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))})
			reopened, err := ledger.Open(lt.Options(fs))
			lt.Must(t, errors.Join(err, killed.Close()))
			l = reopened
			commit, err := l.Append([]ledger.Message{stream.Send(lt.Runtime, message...)})
			lt.Must(t, err)
			for j, receipt := range commit.Receipts[0] {
				if want := uint64(len(sent) - len(message) + j + 1); receipt.Position != want || l.Size() != uint64(len(sent)+1) {
					t.Fatalf("after %d events: %+v, want position %d", len(sent), receipt, want)
				}
			}
		}
	}
	mustVerify(t, l)
	lt.Must(t, l.Close())
}

func TestEachIdentityIsAppendedOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stream := randomStream(t)
		l := lt.Create(t, vfs.NewMem(), &lt.Stream{})
		defer l.Close()
		type holder struct {
			bytes    string
			position uint64
		}
		model := map[string]holder{}
		for _, m := range stream.Messages {
			commit, err := l.Append([]ledger.Message{m})
			lt.Must(t, err)
			for i, raw := range slices.Collect(events.Split(m.Data)) {
				admission, receipt := record.Admit(m.Sender, raw), commit.Receipts[0][i]
				if m.Act || m.Sender.Role != events.Runtime || admission.Rejection != nil {
					continue
				}
				identity := fmt.Sprint(admission.Run, admission.Event.Source, admission.Event.Seq)
				first, held := model[identity]
				switch {
				case !held && receipt.Status == events.Appended:
					model[identity] = holder{string(raw), receipt.Position}
				case held && first.bytes == string(raw) && receipt.Status == events.Duplicate && receipt.Position == first.position:
				case held && first.bytes != string(raw) && receipt.Code == events.CodeConflicting:
				default:
					t.Fatalf("%s got %+v after %+v", raw, receipt, first)
				}
			}
		}
	})
}

func TestRejectionsDoNotCostTheirNeighbours(t *testing.T) {
	f := newFixture(t)
	message := []string{
		lt.Write("r", 1, "a"),
		lt.Event("r", 2, "effect.observed", `{"type":"readFile","type":"writeFile"}`),
		lt.Event("r", 3, "effect.observed", "{\"type\":\"readFile\",\"target\":\"\xff\"}"),
		lt.Event("r", 4, "effect.observed", `{}`),
		lt.Write("r", 5, strings.Repeat("x", events.MaxEventBytes)),
		lt.Event("r", 6, "effect.observed", strings.Repeat("[", 20000)+strings.Repeat("]", 20000)),
		`{"subject":"r","subject":"s"}`,
		lt.Write("r", 7, "b"),
	}
	rejections := []string{"rejected 2 duplicateKey", "rejected 3 invalidUTF8", "rejected 4 missingField", "rejected 5 tooLarge", "rejected 6 tooDeep", "rejected 7 duplicateKey"}
	f.expect(lt.Runtime, message, slices.Concat([]string{"appended 1"}, rejections, []string{"appended 8"})...)
	f.restart()
	f.expect(lt.Runtime, message, slices.Concat([]string{"duplicate 1"}, rejections, []string{"duplicate 8"})...)
	for i, sent := range message {
		r := f.record(uint64(i + 1))
		if string(r.Bytes) != sent {
			t.Errorf("element %d is not kept whole", i)
		}
		if inRun := r.Run == "bot/r" && r.Event.Seq > 0; inRun != (i != 6) {
			t.Errorf("element %d is in run %q with seq %d", i, r.Run, r.Event.Seq)
		}
	}
	f.expect(lt.Runtime, []string{lt.Write("r", 4, "mended")}, "appended 9")
}

func TestTooManyEventsAreOneRejection(t *testing.T) {
	newFixture(t).expect(lt.Runtime, slices.Repeat([]string{"1"}, events.MaxMessageEvents+1), "rejected 1 tooManyEvents")
}

func TestRolesAndRuns(t *testing.T) {
	f := newFixture(t)
	decide := func(run string, seq int) []string {
		return []string{lt.Event(run, seq, "checkpoint.decided", `{"name":"c","action":"approve"}`)}
	}
	f.expect(lt.Approver, decide("bot/r", 1), "rejected 1 unknownRun")
	f.expect(lt.Runtime, []string{lt.Write("r", 1, "a")}, "appended 2")
	f.expect(lt.Approver, decide("bot/r", 1), "rejected 1 unknownRun")
	f.expect(lt.Approver, decide("bot/r", 2), "appended 3")
	f.expect(lt.Auditor, decide("bot/r", 1), "rejected 4 notPermitted")
	f.expect(lt.Approver, decide("keys", 1), "rejected 5 unknownRun")
	f.expect(events.Sender{Name: "other", Role: events.Runtime}, []string{lt.Write("bot/r", 2, "a")}, "appended 6")
	if run := f.record(6).Run; run != "other/bot/r" {
		t.Errorf("another runtime wrote to %q", run)
	}
}

func TestBytesReceivedAreBytesHashed(t *testing.T) {
	f := newFixture(t)
	var sent []string
	for i, extra := range []string{
		`"n":9007199254740993`, `"n":18446744073709551617`, `"n":1.0`, `"n":1e3`, `"s":"a<b&c"`, `"s":"🙂\ud83d\ude42"`, "\"s\":\"\u2028\"",
		`"time":"2026-06-23T12:00:00.123456789+05:45"`, `"time":"1999-01-01T00:00:00-08:00"`, "\n\t\"s\" : null ",
	} {
		sent = append(sent, strings.Replace(lt.Write("r", i+1, "a"), "{", "{"+extra+",", 1))
		m := f.stream.Send(lt.Runtime, sent[i])
		m.Received = -m.Received // the broker's clock runs backwards too
		if receipt := f.take(m)[0]; receipt.Status != events.Appended {
			t.Fatalf("%s: %+v", extra, receipt)
		}
	}
	f.restart()
	for i, want := range sent {
		if got := string(f.record(uint64(i + 1)).Bytes); got != want {
			t.Errorf("kept %s, received %s", got, want)
		}
	}
}

func TestABrokenStreamStopsIngest(t *testing.T) {
	f := newFixture(t)
	good, lost, after := f.stream.Send(lt.Runtime, lt.Write("r", 1, "a")), f.stream.Send(lt.Runtime), f.stream.Send(lt.Runtime, lt.Write("r", 2, "a"))
	commit, err := f.Append([]ledger.Message{good, after})
	if !errors.Is(err, ledger.ErrBrokenStream) || len(commit.Receipts) != 1 || f.Size() != 2 {
		t.Fatalf("after a gap: %v, %d receipts, size %d", err, len(commit.Receipts), f.Size())
	}
	lost.Stream++
	if _, err := f.Append([]ledger.Message{lost}); !errors.Is(err, ledger.ErrBrokenStream) {
		t.Fatalf("from another stream: %v", err)
	}

	root, err := f.Root(f.Size())
	lt.Must(t, err)
	epoch := f.stream.Act(record.Act{Epoch: &record.Epoch{Number: 1, Size: f.Size(), Root: root}})
	f.take(epoch)
	f.expect(lt.Runtime, []string{lt.Write("r", 2, "a")}, "appended 3")
	if got := f.record(3).Epoch; got != 1 {
		t.Errorf("epoch %d after the first epoch act", got)
	}
}

func TestAnActOfALaterReleaseStopsIngest(t *testing.T) {
	f := newFixture(t)
	m := f.stream.Act(record.Act{})
	m.Data = []byte(`{"merge":{}}`)
	if _, err := f.Append([]ledger.Message{m}); !errors.Is(err, record.ErrUnknownAct) || f.Size() != 1 {
		t.Fatalf("%v, size %d", err, f.Size())
	}
}

func TestARunPointsAtTheRulesInForceWhenItBegan(t *testing.T) {
	f := newFixture(t)
	f.expect(lt.Runtime, []string{lt.Write("early", 1, "a")}, "appended 1")
	f.take(f.stream.Act(record.Act{Rules: &record.Rules{}}))
	f.expect(lt.Runtime, []string{lt.Write("early", 2, "a"), lt.Write("late", 1, "a")}, "appended 3", "appended 4")
	for position, want := range map[uint64]record.Hash{1: {}, 3: f.record(1).Hash, 4: f.record(2).Hash} {
		if got := f.record(position).RunPrevious; got != want {
			t.Errorf("position %d names %s, want %s", position, got, want)
		}
	}
	if raw, err := f.RulesRecord(f.Rules()); err != nil || !bytes.Equal(raw.Leaf, f.record(2).Leaf.Append(nil)) {
		t.Errorf("the rules record is not found: %v", err)
	}
}
