package verify_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/mod/sumdb/note"

	"github.com/huoban-ledger/hbledger/internal/bundle"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
	"github.com/huoban-ledger/hbledger/verify"
)

func TestAnHonestBundlePasses(t *testing.T) {
	stream := auditedStream("a.md")
	l := openLedger(t, stream)
	early, before := forge(t, lt.Records(t, l)[:8]).head(t), headOf(t, l)
	seal(t, l, stream, 0)
	content := export(t, l, bundle.Request{Head: headOf(t, l), Earlier: 8})

	verdict := mustPass(t, content, verify.BundleOptions{SavedHead: early})
	status := verdict.Run.Status
	if verdict.Records != 7 || status.Records != 6 || verdict.Pinned != 3 || verdict.Whole || status.Signatures[0].Status != projections.SlotVerified ||
		len(status.Findings) != 2 || status.Findings[0].Type != projections.PolicyViolated {
		t.Errorf("got %+v with %+v", verdict, status)
	}
	verdict = mustPass(t, content, verify.BundleOptions{SavedHead: before, Leaves: l.Leaves(0, l.Size())})
	if wantSaid(t, verdict.NotExcluded, "tail was cut", false); !verdict.Whole || verdict.Pinned != 6 {
		t.Errorf("with all leaves: %+v", verdict)
	}
	grow(t, l, stream.Send(lt.Runtime, lt.Write("later", 1, "a")))
	verdict = mustPass(t, content, verify.BundleOptions{SavedHead: headOf(t, l), Leaves: l.Leaves(0, l.Size())})
	if verdict.Pinned != 7 || len(verdict.NotExcluded) != 1 {
		t.Errorf("with a later head and its leaves: %+v", verdict)
	}
	mustFail(t, content, verify.BundleOptions{Leaves: l.Leaves(0, 9)}, verify.Unproven, "9 leaves were given")
	other := openLedger(t, auditedStream("b.md"))
	mustFail(t, export(t, other, bundle.Request{Head: headOf(t, other)}), verify.BundleOptions{Leaves: l.Leaves(0, l.Size())}, verify.Rewritten, "not those of the bundle's head")
}

func TestAnyKeyOfTheChainChecksABundle(t *testing.T) {
	stream := auditedStream("a.md")
	l := openLedger(t, stream)
	before, saved := export(t, l, bundle.Request{Head: headOf(t, l)}), headOf(t, l)
	rotate(t, l, stream, 1)
	seal(t, l, stream, 0)
	slot := func() projections.SlotStatus {
		return mustPass(t, export(t, l, bundle.Request{Head: headOf(t, l)}), verify.BundleOptions{}).Run.Status.Signatures[0].Status
	}
	if got := slot(); got != projections.SlotUnknownKey {
		t.Errorf("a seal by the retired key is %s", got)
	}
	seal(t, l, stream, 1)
	rotate(t, l, stream, 2)
	if got := slot(); got != projections.SlotVerified {
		t.Errorf("a seal from before a rotation is %s", got)
	}
	after := export(t, l, bundle.Request{Head: headOf(t, l), Earlier: 15})
	for n := range byte(3) {
		mustPass(t, after, verify.BundleOptions{Key: lt.Key(n).Public, SavedHead: saved, Leaves: l.Leaves(0, l.Size())})
	}
	mustPass(t, before, verify.BundleOptions{SavedHead: headOf(t, l), Leaves: l.Leaves(0, l.Size())})
	mustFail(t, after, verify.BundleOptions{Key: lt.Key(3).Public}, verify.WrongKey, "not one of the bundle's keys")
}

func erasedBundle(t *testing.T) []byte {
	stream := auditedStream("a.md")
	stream.Act(record.Act{Run: audited, Erasure: &record.Erasure{Reason: "asked to", Records: 6, Findings: []record.ErasedFinding{
		{ID: "f1", Type: string(projections.PolicyViolated), Severity: string(projections.Critical), Count: 1},
	}}})
	stream.Send(lt.Runtime, lt.Write("audited", 7, "late"))
	l := openLedger(t, stream)
	return export(t, l, bundle.Request{Head: headOf(t, l)})
}

func TestAnErasedRunKeepsItsProofAndNoContent(t *testing.T) {
	content := erasedBundle(t)
	verdict := mustPass(t, content, verify.BundleOptions{})
	if status := verdict.Run.Status; bytes.Contains(content, []byte("specversion")) || verdict.Records != 8 ||
		status.Phase != projections.PhaseErased || status.Severity != projections.Critical {
		t.Errorf("got %+v from %q", status, content)
	}
	wantSaid(t, verdict.OperatorsWord, "findings that the erasure lists", true)
	wantSaid(t, verdict.Proved, "attested findings", false)
}

func TestWitnessesMustHaveCosignedTheHead(t *testing.T) {
	l := openLedger(t, auditedStream("a.md"))
	key, err := note.NewEd25519VerifierKey("witness.test", lt.Key(7).Public)
	lt.Must(t, err)
	witness, err := verify.ParseWitness(key)
	lt.Must(t, err)
	head := headOf(t, l)
	text, _, _ := bytes.Cut(head, []byte("\n—"))
	var id []byte
	_, err = fmt.Sscanf(strings.Split(witness.String(), "+")[1], "%x", &id)
	lt.Must(t, err)
	signature := ed25519.Sign(lt.PrivateKey(7), append([]byte("cosignature/v1\ntime 9\n"), text...))
	cosigned := fmt.Appendf(slices.Clone(head), "— witness.test %s\n", base64.StdEncoding.EncodeToString(append(binary.BigEndian.AppendUint64(id, 9), signature...)))

	asked := verify.BundleOptions{Witnesses: []verify.Witness{witness}}
	mustFail(t, export(t, l, bundle.Request{Head: head}), asked, verify.Unproven, "no cosignature of witness.test")
	content := export(t, l, bundle.Request{Head: cosigned})
	wantSaid(t, mustPass(t, content, asked).Proved, "cosigned by witness.test", true)
	wantSaid(t, mustPass(t, content, verify.BundleOptions{}).Proved, "cosigned", false)
}

// fullBundle has a part of every kind. It returns the head that it extends too.
func fullBundle(t *testing.T) (content, saved []byte) {
	stream := auditedStream("a.md")
	l := openLedger(t, stream)
	saved = headOf(t, l)
	rotate(t, l, stream, 1)
	seal(t, l, stream, 1)
	return export(t, l, bundle.Request{Head: headOf(t, l), Earlier: 15}), saved
}

func failsOrReportsTheSame(content []byte, options verify.BundleOptions, honest ...*verify.BundleVerdict) bool {
	verdict, err := checkBundle(content, options)
	if err != nil {
		return errors.As(err, new(*verify.Fault))
	}
	return slices.ContainsFunc(honest, func(want *verify.BundleVerdict) bool { return reflect.DeepEqual(verdict, want) })
}

func TestNoChangedByteChangesTheVerdict(t *testing.T) {
	content, saved := fullBundle(t)
	options := verify.BundleOptions{SavedHead: saved}
	honest := mustPass(t, content, options)
	for at := range content {
		changed := slices.Clone(content)
		if changed[at] ^= 1 << (at % 8); !failsOrReportsTheSame(changed, options, honest) {
			t.Errorf("a change of byte %d gave another verdict, or an error that is no fault", at)
		}
	}
}

// counted is endless, and counts what is read of it.
type counted struct{ bytes int }

func (c *counted) Read(b []byte) (int, error) {
	clear(b)
	c.bytes += len(b)
	return len(b), nil
}

func TestDamagedBundlesAreRefusedAtOnce(t *testing.T) {
	content, _ := fullBundle(t)
	for length := 0; length < len(content); length += 1 + length/50 {
		mustFail(t, content[:length], verify.BundleOptions{}, verify.Unreadable, "truncated")
	}
	mustFail(t, bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n")), verify.BundleOptions{}, verify.Unreadable, "converted as if it were text")
	mustFail(t, []byte("hbledger evidence v2\n"), verify.BundleOptions{}, verify.Unreadable, "a later one may read it")
	for words, c := range map[string]struct {
		start []byte
		key   byte
	}{
		"not an evidence bundle":       {nil, 0},
		"more follows":                 {content, 0},
		"has 4294967295 bytes":         {[]byte(bundle.Magic + "K\xff\xff\xff\xff"), 0},
		"not one of the bundle's keys": {split(content)[:2].join(), 5},
	} {
		endless := new(counted)
		_, err := verify.Bundle(io.MultiReader(bytes.NewReader(c.start), endless), verify.BundleOptions{Key: lt.Key(c.key).Public})
		if err == nil || !strings.Contains(err.Error(), words) || endless.bytes > 1<<17 {
			t.Errorf("got %v after %d more bytes, want %q", err, endless.bytes, words)
		}
	}
	// What keeps the check from running is no fault of the bundle's.
	for _, options := range []verify.BundleOptions{{}, {Key: lt.Key(0).Public}} {
		_, err := verify.Bundle(io.MultiReader(bytes.NewReader(content[:900]), iotest.ErrReader(os.ErrPermission)), options)
		if err == nil || errors.As(err, new(*verify.Fault)) {
			t.Errorf("got %v", err)
		}
	}
}

func TestABundleHoldsNothingOfOtherRunsAndGrowsOnlyByItsProofs(t *testing.T) {
	stream := auditedStream("a.md")
	l := openLedger(t, stream)
	small := export(t, l, bundle.Request{Head: headOf(t, l)})
	var many []string
	for i := range 4000 {
		many = append(many, lt.Write("neighbour", i+7, otherContent))
	}
	grow(t, l, stream.Send(lt.Runtime, many...))
	large := export(t, l, bundle.Request{Head: headOf(t, l)})
	mustPass(t, large, verify.BundleOptions{})
	otherKey := record.RunKey("bot/neighbour")
	for _, foreign := range [][]byte{[]byte(otherContent), []byte("neighbour"), otherKey[:]} {
		if bytes.Contains(large, foreign) {
			t.Errorf("the bundle holds %q", foreign)
		}
	}
	const proofs, moreLevels, moreDigits = 3, 9, 2
	if growth := len(large) - len(small); growth > proofs*moreLevels*32+moreDigits {
		t.Errorf("the bundle grew by %d bytes", growth)
	}
}

// The frozen bundles are the promise that evidence stays valid. Never write them again: if one fails, the format or
// the logic has changed without a new version, or the old logic was not kept.
func TestFrozenBundlesPass(t *testing.T) {
	for name, want := range map[string]string{"run.evidence": "Completed critical 2 verified", "erased.evidence": "Erased critical 2 unsigned"} {
		status := mustPass(t, frozen(t, name), verify.BundleOptions{}).Run.Status
		if got := fmt.Sprint(status.Phase, " ", status.Severity, " ", len(status.Findings), " ", status.Signatures[0].Status); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func frozen(t testing.TB, name string) []byte {
	content, err := os.ReadFile(filepath.Join("..", "testdata", "evidence", name))
	lt.Must(t, err)
	return content
}

// FuzzBundle holds that no bytes pass but for what the key's holder signed.
func FuzzBundle(f *testing.F) {
	var honest []*verify.BundleVerdict
	for _, name := range []string{"run.evidence", "erased.evidence"} {
		verdict, err := checkBundle(frozen(f, name), verify.BundleOptions{})
		lt.Must(f, err)
		honest = append(honest, verdict)
		f.Add(frozen(f, name))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if !failsOrReportsTheSame(content, verify.BundleOptions{}, honest...) {
			t.Error("another verdict, or an error that is no fault")
		}
	})
}
