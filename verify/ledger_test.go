package verify_test

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// shortLedger returns the records and head of a ledger with rules, a rejection, and n writes in two runs.
func shortLedger(t *testing.T, n int, target string) ([]record.Raw, []byte) {
	stream := lt.NewStream()
	stream.Act(record.Act{Rules: &record.Rules{}})
	stream.Send(lt.Runtime, "{}")
	for i := range n {
		stream.Send(lt.Runtime, lt.Write(fmt.Sprint(i%2), i/2+1, target))
	}
	l := lt.Create(t, vfs.NewMem(), stream)
	defer l.Close()
	head, err := l.Head()
	lt.Must(t, err)
	return lt.Records(t, l), head
}

func checkLedger(records []record.Raw, options verify.LedgerOptions) (*verify.LedgerVerdict, error) {
	return verify.Ledger(func(yield func([]record.Raw, error) bool) { yield(records, nil) }, options)
}

func wantFault(t *testing.T, what string, records []record.Raw, options verify.LedgerOptions, position int, causes ...verify.Cause) {
	t.Helper()
	_, err := checkLedger(records, options)
	var fault *verify.Fault
	if !errors.As(err, &fault) || fault.Position == nil || *fault.Position != uint64(position) || len(causes) > 0 && !slices.Contains(causes, fault.Cause) {
		t.Errorf("%s: got %v (%+v), want position %d %v", what, err, fault, position, causes)
	}
}

func TestAnIntactLedgerPasses(t *testing.T) {
	records, head := shortLedger(t, 1500, "a")
	_, saved := shortLedger(t, 2, "a")
	verdict, err := checkLedger(records, verify.LedgerOptions{Head: head, SavedHead: saved, Key: lt.Key(0).Public, Admission: true})
	lt.Must(t, err)
	want := verify.LedgerVerdict{Origin: lt.Origin, Records: 1503, Root: verdict.Root, Runs: 2, Rejected: 1, Signed: 1503, Saved: 5}
	if *verdict != want {
		t.Errorf("got %+v, want %+v", *verdict, want)
	}
}

func TestTamperingIsBlamedOnItsPosition(t *testing.T) {
	records, head := shortLedger(t, 5, "a")
	options := verify.LedgerOptions{Head: head}
	flipped := func(b []byte, at int) []byte {
		b = slices.Clone(b)
		b[at] ^= 1
		return b
	}
	for i, raw := range records {
		with := func(changed record.Raw) []record.Raw { return slices.Replace(slices.Clone(records), i, i+1, changed) }
		for at := range raw.Leaf {
			wantFault(t, fmt.Sprintf("leaf %d byte %d", i, at), with(record.Raw{Leaf: flipped(raw.Leaf, at), Salt: raw.Salt, Body: raw.Body}), options, i)
		}
		for at := range raw.Body {
			wantFault(t, fmt.Sprintf("body %d byte %d", i, at), with(record.Raw{Leaf: raw.Leaf, Salt: raw.Salt, Body: flipped(raw.Body, at)}), options, i, verify.Altered)
		}
		wantFault(t, "body removed", with(record.Raw{Leaf: raw.Leaf}), options, i, verify.BodyMissing, verify.Inadmissible)
		wantFault(t, "dropped", slices.Delete(slices.Clone(records), i, i+1), options, i, verify.Misplaced, verify.Cut)
		wantFault(t, "repeated", slices.Insert(slices.Clone(records), i+1, raw), options, i+1, verify.Misplaced)
		for j := i + 1; j < len(records); j++ {
			swapped := slices.Clone(records)
			swapped[i], swapped[j] = swapped[j], swapped[i]
			wantFault(t, "swapped", swapped, options, i, verify.Misplaced)
		}
		if i > 2 {
			leaf, err := record.ParseLeaf(raw.Leaf)
			lt.Must(t, err)
			body := flipped(raw.Body, len(raw.Body)-4)
			leaf.BodyDigest = record.BodyDigest(raw.Salt, body)
			wantFault(t, "body and digest altered", with(record.Raw{Leaf: leaf.Append(nil), Salt: raw.Salt, Body: body}), options, i, verify.Altered, verify.Rewritten)
		}
	}
}

func TestOnlyASavedHeadCatchesTheKeyHolder(t *testing.T) {
	_, saved := shortLedger(t, 5, "a")
	for _, c := range []struct {
		writes   int
		target   string
		position int
		cause    verify.Cause
	}{{3, "a", 6, verify.Cut}, {9, "b", 7, verify.Rewritten}} {
		records, head := shortLedger(t, c.writes, c.target)
		_, err := checkLedger(records, verify.LedgerOptions{Head: head})
		lt.Must(t, err)
		wantFault(t, string(c.cause), records, verify.LedgerOptions{Head: head, SavedHead: saved}, c.position, c.cause)
	}
}

func TestARotationBeyondTheHeadVouchesForNoKey(t *testing.T) {
	stream := auditedStream("a.md")
	l := openLedger(t, stream)
	before := headOf(t, l)
	rotate(t, l, stream, 1)
	wantFault(t, "a head by the retired key", lt.Records(t, l), verify.LedgerOptions{Head: before, Key: lt.Key(1).Public}, 0, verify.WrongKey)
}

func TestWrongKeys(t *testing.T) {
	records, signed := shortLedger(t, 2, "a")
	wantFault(t, "another key given", records, verify.LedgerOptions{Head: signed, Key: lt.Key(1).Public}, 0, verify.WrongKey)
	head, err := record.ParseHead(signed)
	lt.Must(t, err)
	forged, err := head.Sign(lt.Key(1), func(m []byte) ([]byte, error) { return ed25519.Sign(lt.PrivateKey(1), m), nil })
	lt.Must(t, err)
	wantFault(t, "head under another key", records, verify.LedgerOptions{Head: forged}, 4, verify.WrongKey)
}
