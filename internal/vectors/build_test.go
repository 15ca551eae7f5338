package vectors

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/mod/sumdb/tlog"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// The verdicts that are not faults.
const (
	ok      = "ok"
	refused = "refused"
)

// Positions in the intact ledger.
const (
	atRules    = 1
	atWrite    = 3
	atRotation = 8
	atNewRun   = 10
	atErasure  = 11
)

// Positions in its continuation.
const (
	atHold      = 15
	atStopped   = 16
	atLateStray = 21
)

// intact returns a real ledger's records, with the bodies that its erasures cover removed, and its head. continued is
// the same ledger after legal holds and an erasure of strays.
func intact(t *testing.T) (all chain, head string, continued chain) {
	stream := lt.NewStream()
	l := lt.Create(t, vfs.NewMem(), stream)
	defer l.Close()
	take := func(m ledger.Message) {
		_, err := l.Append([]ledger.Message{m})
		lt.Must(t, err)
	}
	policy := `{"apiVersion":"huoban.dev/v1alpha1","kind":"Policy","metadata":{"name":"p"},"spec":{"rules":[]}}`
	take(stream.Act(record.Act{Rules: &record.Rules{Objects: []json.RawMessage{[]byte(policy)}}}))
	take(stream.Send(lt.Runtime, lt.Event("docs", 1, "run.started", `{"declared":["writeFile"]}`), lt.Write("docs", 2, "a.md")))
	take(stream.Send(lt.Runtime, lt.Write("private", 1, "b.md"), lt.Write("private", 2, "c.md")))
	take(stream.Send(lt.Runtime, lt.Event("docs", 3, "effect.observed", `{}`), "not json"))
	_, keyRecord := l.Key()
	take(stream.Act(record.Act{Rotation: rotation(keyRecord, 0, 1, 1)}))
	take(stream.Act(record.Act{ID: "again", Rules: &record.Rules{}}))
	take(stream.Send(lt.Runtime, lt.Write("later", 1, "d.md")))
	take(stream.Act(record.Act{Run: "bot/private", Erasure: &record.Erasure{Reason: "asked for", Records: 2}}))
	take(stream.Send(lt.Runtime, lt.Write("private", 3, "e.md")))
	root, err := l.Root(l.Size())
	lt.Must(t, err)
	take(stream.Act(record.Act{Epoch: &record.Epoch{Number: 1, Size: l.Size(), Root: root, Cause: "the stream was purged"}}))
	take(stream.Act(record.Act{Run: "bot/docs", Lapse: &record.Lapse{Records: 3, After: "24h0m0s"}}))
	signed, err := l.Head()
	lt.Must(t, err)
	all = chain(lt.Records(t, l)).erased(4, 5)

	take(stream.Act(record.Act{Hold: &record.Hold{Run: "bot/docs", Reason: "a dispute"}}))
	take(stream.Act(record.Act{Run: "bot/docs", Erasure: &record.Erasure{Reason: "stopped by the hold", Records: 4}}))
	take(stream.Act(record.Act{Hold: &record.Hold{Reason: "an audit"}}))
	take(stream.Act(record.Act{Release: &record.Hold{Reason: "the audit is over"}}))
	take(stream.Act(record.Act{Release: &record.Hold{Run: "bot/docs", Reason: "settled"}}))
	take(stream.Act(record.Act{Erasure: &record.Erasure{Reason: "too old", Records: 2, Exact: true}}))
	take(stream.Send(lt.Runtime, "still not json"))
	return all, string(signed), chain(lt.Records(t, l)).erased(4, 5, 7, atStopped)
}

// rotation hands over to the key named, with signatures by the keys outgoing and incoming.
func rotation(previous record.Hash, outgoing, named, incoming byte) *record.Rotation {
	message := record.RotationMessage(previous, lt.Key(named))
	return &record.Rotation{Key: lt.Key(named), Outgoing: ed25519.Sign(lt.PrivateKey(outgoing), message), Incoming: ed25519.Sign(lt.PrivateKey(incoming), message)}
}

// chain is a list of records. Its methods return changed copies.
type chain []record.Raw

func (c chain) hash(position int) record.Hash { return record.Hash(tlog.RecordHash(c[position].Leaf)) }

func (c chain) changed(position int, change func(*record.Raw)) chain {
	c = slices.Clone(c)
	r := &c[position]
	r.Leaf, r.Body = bytes.Clone(r.Leaf), bytes.Clone(r.Body)
	change(r)
	return c
}

func (c chain) erased(positions ...int) chain {
	for _, position := range positions {
		c = c.changed(position, func(r *record.Raw) { r.Salt, r.Body = record.Salt{}, nil })
	}
	return c
}

func (c chain) flipped(position, leafOffset int) chain {
	return c.changed(position, func(r *record.Raw) { r.Leaf[leafOffset] ^= 4 })
}

// forged ends the chain with a record whose body was changed, and hashed anew as a key's holder could.
func (c chain) forged(position int, change func(body []byte) []byte) chain {
	return c[:position+1].changed(position, func(r *record.Raw) {
		r.Body = change(r.Body)
		digest := record.BodyDigest(r.Salt, r.Body)
		copy(r.Leaf[record.LeafSize-len(digest):], digest[:])
	})
}

type builder struct {
	*testing.T
	ledgers
	all, continued chain
	head           string
}

func (b *builder) sign(c chain, origin string, key byte) string {
	var tree record.Tree
	for position := range c {
		tree.Add(c.hash(position), nil)
	}
	signed, err := record.Head{Origin: origin, Size: tree.Size, Root: tree.Root()}.Sign(lt.Key(key), func(message []byte) ([]byte, error) {
		return ed25519.Sign(lt.PrivateKey(key), message), nil
	})
	lt.Must(b, err)
	return string(signed)
}

func (b *builder) withAct(position int, act record.Act) chain {
	return b.all.forged(position, func(encoded []byte) []byte {
		body, err := record.ParseBody(encoded)
		lt.Must(b, err)
		body.Bytes, err = act.Encode()
		lt.Must(b, err)
		return body.Append(nil)
	})
}

// name files a record under its position in the intact ledger, or else under its place in its case and a suffix.
func (b *builder) name(place int, raw record.Raw) string {
	s := stored{Leaf: raw.Leaf}
	if raw.Body != nil {
		s.Salt, s.Body = raw.Salt[:], raw.Body
	}
	return b.file(place, s)
}

func (b *builder) file(place int, s stored) string {
	for name, known := range b.Records {
		if reflect.DeepEqual(known, s) {
			return name
		}
	}
	name := fmt.Sprintf("%02d", place)
	for n := 0; b.Records[name].Leaf != nil; n++ {
		name = fmt.Sprintf("%02d%s%c", place, strings.Repeat("z", n/26), 'a'+n%26)
	}
	b.Records[name] = s
	return name
}

// add adds a case under the intact ledger's head and first key. The caller may change those.
func (b *builder) add(name string, c chain, cause verify.Cause, position int) *ledgerCase {
	names := make([]string, len(c))
	for i, raw := range c {
		names[i] = b.name(i, raw)
	}
	added := ledgerCase{Name: name, Records: strings.Join(names, " "), Head: b.head, Key: lt.Key(0).Public, Verdict: string(cause)}
	if cause != ok && cause != refused {
		added.Position = new(uint64(position))
	}
	b.Cases = append(b.Cases, added)
	return &b.Cases[len(b.Cases)-1]
}

// signedAnew adds a case with a head of its own.
func (b *builder) signedAnew(name string, c chain, key byte, cause verify.Cause, position int) *ledgerCase {
	added := b.add(name, c, cause, position)
	added.Head = b.sign(c, lt.Origin, key)
	return added
}

func build(t *testing.T) ledgers {
	b := &builder{T: t, ledgers: ledgers{Records: map[string]stored{}}}
	b.all, b.head, b.continued = intact(t)
	b.passing()
	b.damaged()
	b.dishonest()
	b.wrongKeys()
	b.salts()
	b.bodies()
	b.links()
	b.acts()
	b.holds()
	b.erasures()
	b.keyRecords()
	b.headForms()
	b.signatureLines()
	b.revocations()
	return b.ledgers
}

func (b *builder) passing() {
	all := b.all
	b.add("intact", all, ok, 0)
	b.add("a head saved before the rotation", all, ok, 0).SavedHead = b.sign(all[:atWrite+1], lt.Origin, 0)
	b.add("a head saved at the rotation", all, ok, 0).SavedHead = b.sign(all[:atRotation+1], lt.Origin, 1)
	b.add("checked with the later key", all, ok, 0).Key = lt.Key(1).Public
	b.add("a head with someone else's signature too", all, ok, 0).Head += "— witness.test " + strings.Repeat("A", 100) + "AA==\n"
	b.add("a record that no head covers yet", all, ok, 0).Head = b.sign(all[:len(all)-1], lt.Origin, 1)
	b.signedAnew("genesis alone", all[:1], 0, ok, 0)
	b.signedAnew("an unknown even tag", all.forged(atRules, func(body []byte) []byte { return append(body, 14, 1, 'x') }), 0, ok, 0)
}

func (b *builder) damaged() {
	all, last := b.all, len(b.all)-1
	const version, kind, received, previous = 0, 1, 17, 18
	b.add("a changed body", all.changed(atWrite, func(r *record.Raw) { r.Body[len(r.Body)-7] ^= 3 }), verify.Altered, atWrite)
	b.add("a changed salt", all.changed(atWrite, func(r *record.Raw) { r.Salt[0] ^= 1 }), verify.Altered, atWrite)
	b.add("a changed time", all.flipped(atWrite, received), verify.Altered, atWrite)
	b.add("a changed link", all.flipped(atWrite, previous), verify.Altered, atWrite)
	b.add("a changed link in genesis", all.flipped(0, previous), verify.Altered, 0)
	b.add("a changed link in the last record", all.flipped(last, previous), verify.Altered, last)
	b.add("a changed time in the last record but one", all.flipped(last-1, received), verify.Altered, last-1)
	b.add("a changed time in the last record", all.flipped(last, received), verify.Rewritten, last)
	b.add("an unknown format version", all.flipped(atWrite, version), verify.Unreadable, atWrite)
	b.add("an unknown kind", all.flipped(atWrite, kind), verify.Unreadable, atWrite)
	b.add("a short leaf", all.changed(atWrite, func(r *record.Raw) { r.Leaf = r.Leaf[:len(r.Leaf)-1] }), verify.Unreadable, atWrite)
	b.add("a dropped record", slices.Concat(all[:6], all[7:]), verify.Misplaced, 6)
	b.add("a repeated record", slices.Concat(all[:7], all[6:]), verify.Misplaced, 7)
	b.add("two swapped records", slices.Concat(all[:6], all[7:8], all[6:7], all[8:]), verify.Misplaced, 6)
	b.add("a cut tail", all[:last], verify.Cut, last)
	b.add("a body removed with no erasure", all.erased(atWrite), verify.BodyMissing, atWrite)
	b.add("a stray's body removed with no erasure", all.erased(7), verify.BodyMissing, 7)
	b.add("the rules' body removed", all.erased(atRules), verify.BodyMissing, atRules)
	b.add("the erasure's own body removed", all.erased(atErasure), verify.BodyMissing, 4)
	b.add("a head that is not one", all, verify.Unreadable, 0).Head = "ledger.test\n15\n"
}

func (b *builder) dishonest() {
	all := b.all
	const index, runPrevious = 89, 90
	rewritten := all.forged(atWrite, func(body []byte) []byte { return bytes.Replace(body, []byte("a.md"), []byte("z.md"), 1) })
	saved := b.sign(all[:atWrite+1], lt.Origin, 0)
	b.signedAnew("a rewritten history, with no saved head", rewritten, 0, ok, 0)
	b.signedAnew("a rewritten history, against a saved head", rewritten, 0, verify.Rewritten, atWrite).SavedHead = saved
	b.signedAnew("a tail cut and signed anew, against a saved head", all[:atWrite], 0, verify.Cut, atWrite).SavedHead = saved
	b.signedAnew("a wrong index in the run", all[:atWrite+1].flipped(atWrite, index), 0, verify.Altered, atWrite)
	b.signedAnew("a wrong link in the run", all[:atWrite+1].flipped(atWrite, runPrevious), 0, verify.Altered, atWrite)
	oldRules := all.hash(atRules)
	b.signedAnew("a run that names older rules", all[:atErasure].changed(atNewRun, func(r *record.Raw) { copy(r.Leaf[runPrevious:], oldRules[:]) }), 1, verify.Altered, atNewRun)
	b.signedAnew("an unknown odd tag", all.forged(atRules, func(body []byte) []byte { return append(body, 15, 1, 'x') }), 0, verify.Unreadable, atRules)
	b.signedAnew("a length that is not in its shortest form", all.forged(atRules, func(body []byte) []byte { return append(body, 14, 0x81, 0, 'x') }), 0, verify.Unreadable, atRules)
	b.signedAnew("an act that does two things", b.withAct(atRules, record.Act{Rules: &record.Rules{}, Epoch: &record.Epoch{}}), 0, verify.Unreadable, atRules)
	b.signedAnew("an act in another chain", b.withAct(atRules, record.Act{Epoch: &record.Epoch{Number: 1}}), 0, verify.Inadmissible, atRules)
	genesis := &record.Genesis{Origin: lt.Origin, Key: lt.Key(2), Format: record.FormatV1, Admission: record.AdmissionV1}
	b.signedAnew("a second genesis", b.withAct(atRotation, record.Act{Genesis: genesis}), 2, verify.Inadmissible, atRotation)
}

func (b *builder) wrongKeys() {
	all, last := b.all, len(b.all)-1
	b.add("checked with another key", all, verify.WrongKey, 0).Key = lt.Key(2).Public
	b.signedAnew("a head signed by a stranger", all, 2, verify.WrongKey, last)
	b.signedAnew("a head signed by the retired key", all, 0, verify.WrongKey, last)
	b.add("a saved head of another ledger", all, verify.WrongKey, 0).SavedHead = b.sign(all[:atWrite], "other.test", 0)
	for _, c := range []struct {
		name     string
		rotation *record.Rotation
	}{
		{"a rotation that the outgoing key did not sign", rotation(all.hash(0), 2, 2, 2)},
		{"a rotation that the incoming key did not sign", rotation(all.hash(0), 0, 2, 0)},
		{"a rotation signed for another key record", rotation(all.hash(atRules), 0, 2, 2)},
	} {
		b.signedAnew(c.name, b.withAct(atRotation, record.Act{Rotation: c.rotation}), 2, verify.WrongKey, atRotation)
	}
	beyond := b.add("checked with a key whose rotation no head covers", all, verify.WrongKey, 0)
	beyond.Head, beyond.Key = b.sign(all[:atRotation], lt.Origin, 0), lt.Key(1).Public
}
