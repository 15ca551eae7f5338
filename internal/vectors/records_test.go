package vectors

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

const deepestAct = 10_000

func nestedRules(depth int) string {
	return `{"rules":{"objects":` + strings.Repeat("[", depth-2) + strings.Repeat("]", depth-2) + `}}`
}

// extended returns c and one more record, linked as a key's holder could. A run that it begins names the first rules.
func (b *builder) extended(c chain, kind record.Kind, chainName string, body []byte) chain {
	raw := record.Raw{Salt: b.all[0].Salt, Body: body}
	leaf := record.Leaf{Kind: kind, Position: uint64(len(c)), RunKey: record.RunKey(chainName), BodyDigest: record.BodyDigest(raw.Salt, body)}
	if leaf.InRun() && len(c) > atRules {
		leaf.RunPrevious = c.hash(atRules)
	}
	for position := range c {
		earlier, err := record.ParseLeaf(c[position].Leaf)
		lt.Must(b, err)
		if leaf.Previous = earlier.Hash(); earlier.RunKey == leaf.RunKey {
			leaf.Index, leaf.RunPrevious = leaf.Index+1, leaf.Previous
		}
	}
	raw.Leaf = leaf.Append(nil)
	return append(slices.Clone(c), raw)
}

// acted returns c and an act, spelt as given.
func (b *builder) acted(c chain, chainName, act string) chain {
	return b.extended(c, record.KindSystem, chainName, (&record.Body{Bytes: []byte(act)}).Append(nil))
}

// addLast adds a case that is signed by the first key, and whose fault, if any, is in its last record.
func (b *builder) addLast(name string, c chain, cause verify.Cause) *ledgerCase {
	return b.signedAnew(name, c, 0, cause, len(c)-1)
}

// addAct adds a case of genesis, the rules and this act.
func (b *builder) addAct(name, chainName, act string, cause verify.Cause) {
	b.addLast(name, b.acted(b.all[:atRules+1], chainName, act), cause)
}

func (c *ledgerCase) deep(cause verify.Cause, position uint64) {
	c.DeepVerdict, c.DeepPosition = string(cause), &position
}

// salts moves the boundary between salt and body, which leaves the digest as it was.
func (b *builder) salts() {
	raw := b.all[atWrite]
	joined := slices.Concat(raw.Salt[:], raw.Body)
	for _, c := range []struct {
		name     string
		boundary int
	}{
		{"a byte moved from the salt to the body", len(raw.Salt) - 1},
		{"the sender's field moved from the body to the salt", len(raw.Salt) + 2 + len(lt.Runtime.Name)},
	} {
		added := b.add(c.name, b.all, verify.Altered, atWrite)
		names := strings.Fields(added.Records)
		names[atWrite] = b.file(atWrite, stored{raw.Leaf, joined[:c.boundary], joined[c.boundary:]})
		added.Records = strings.Join(names, " ")
	}
}

func (b *builder) bodies() {
	const act = "\x0d\x0c" + `{"rules":{}}`
	nine := strings.Repeat("\xff", 9)
	start := b.all[:atRules+1]
	for _, c := range []struct {
		name, body string
		cause      verify.Cause
	}{
		{"a sender, role and code of any bytes", "\x01\x01\xff\x03\x01?\x0b\x01?" + act, ok},
		{"the largest number in a body", "\x07\x0a" + nine + "\x01" + act, ok},
		{"a number of more than 64 bits", "\x07\x0a" + nine + "\x02" + act, verify.Unreadable},
		{"a number that is 0", "\x07\x01\x00" + act, verify.Unreadable},
		{"a number that does not fill its value", "\x07\x02\x01\x01" + act, verify.Unreadable},
		{"a number that is cut short", "\x07\x01\x81" + act, verify.Unreadable},
		{"an empty field", "\x01\x00" + act, verify.Unreadable},
		{"tags out of order", act + "\x01\x01x", verify.Unreadable},
		{"a tag twice", act + act, verify.Unreadable},
		{"a value that runs past the end", act + "\x0e\x02x", verify.Unreadable},
		{"a system record with no bytes", "\x01\x01x", verify.Unreadable},
	} {
		b.addLast(c.name, b.extended(start, record.KindSystem, "rules", []byte(c.body)), c.cause)
	}
	b.addLast("an event whose body is unreadable", b.extended(start, record.KindEvent, "bot/docs", []byte{0}), ok).deep(verify.Unreadable, 2)
}

func (b *builder) links() {
	const version, previous = 0, 18
	b.add("a changed link before an unreadable leaf", b.all.flipped(atWrite, previous).flipped(atWrite+1, version), verify.Altered, atWrite-1)
	b.add("no records", nil, verify.Cut, 0)
	event := b.all[atWrite].Body
	b.addLast("a run that begins before any rules", b.extended(b.all[:1], record.KindEvent, "bot/docs", event), ok)
	amongRules := b.extended(b.all[:atRules+1], record.KindEvent, "rules", event)
	b.addLast("an event in the rules' chain, which is no rules record", b.extended(amongRules, record.KindEvent, "bot/docs", event), ok).deep(verify.Inadmissible, 2)
}

func (b *builder) acts() {
	for _, c := range [][3]string{
		{"an act with none of its own members", "ledger", `{"epoch":{}}`},
		{"null members and an empty run", "ledger", `{"id":null,"run":"","rules":null,"epoch":{"size":null,"root":null}}`},
		{"the largest number in an act", "ledger", `{"epoch":{"size":18446744073709551615}}`},
		{"an act with white space and an escaped name", "rules", " {\"\\u0072ules\" : {}}\n"},
		{"rules with any values", "rules", `{"rules":{"objects":[null,-0,1e999,"\ud83d\ude00",{"x":null}]}}`},
		{"a lapse after any text", "bot/docs", `{"run":"bot/docs","lapse":{"records":9,"after":"soon"}}`},
		{"an erasure with findings", "bot/docs", `{"run":"bot/docs","erasure":{"records":9,"exact":true,"findings":[{"id":"f","type":"t","severity":"s","count":1},null]}}`},
	} {
		b.addAct(c[0], c[1], c[2], ok)
	}
	for _, c := range [][3]string{
		{"an act that is null", "ledger", `null`},
		{"an act that does nothing", "ledger", `{"id":"a","epoch":null}`},
		{"text after an act", "rules", `{"rules":{}}{}`},
		{"a byte order mark before an act", "rules", "\ufeff" + `{"rules":{}}`},
		{"an act with invalid UTF-8", "rules", "{\"id\":\"\xff\",\"rules\":{}}"},
		{"an act with half a surrogate pair", "rules", `{"rules":{"objects":["\ud83d"]}}`},
		{"an act with NaN", "rules", `{"rules":{"objects":[NaN]}}`},
		{"an act with a name twice", "rules", `{"rules":{},"rules":{}}`},
		{"a name twice in an object of the rules", "rules", `{"rules":{"objects":[{"a":null,"\u0061":1}]}}`},
		{"an act that is too deep", "rules", nestedRules(deepestAct + 1)},
		{"an unknown act", "ledger", `{"merger":{}}`},
		{"an unknown member", "ledger", `{"epoch":{"colour":"red"}}`},
		{"an unknown member that is null", "ledger", `{"epoch":{},"colour":null}`},
		{"an unknown member of a finding", "strays", `{"erasure":{"findings":[{"target":"a.md"}]}}`},
		{"a name in another case", "rules", `{"Rules":{}}`},
		{"a number for a string", "ledger", `{"epoch":{"cause":1}}`},
		{"a string for a number", "ledger", `{"epoch":{"size":"1"}}`},
		{"a boolean for a number", "ledger", `{"epoch":{"size":true}}`},
		{"a number for a boolean", "strays", `{"erasure":{"exact":1}}`},
		{"an object for a list", "rules", `{"rules":{"objects":{}}}`},
		{"an object for the findings", "strays", `{"erasure":{"findings":{}}}`},
		{"a list for an object", "ledger", `{"epoch":[]}`},
		{"a number for a root", "ledger", `{"epoch":{"root":1}}`},
		{"a number with a sign", "ledger", `{"epoch":{"size":-0}}`},
		{"a number with a fraction", "ledger", `{"epoch":{"size":1.0}}`},
		{"a number with an exponent", "ledger", `{"epoch":{"size":1e1}}`},
		{"a number of 2^64", "ledger", `{"epoch":{"size":18446744073709551616}}`},
		{"an empty root", "ledger", `{"epoch":{"root":""}}`},
		{"a root in upper case", "ledger", `{"epoch":{"root":"` + strings.Repeat("AB", 32) + `"}}`},
		{"rules that name a run", "bot/docs", `{"run":"bot/docs","rules":{}}`},
		{"a lapse that names no run", "ledger", `{"lapse":{}}`},
		{"a run with no slash", "rules", `{"run":"rules","erasure":{}}`},
	} {
		b.addAct(c[0], c[1], c[2], verify.Unreadable)
	}
}

func (b *builder) holds() {
	b.signedAnew("holds, an erasure that one stopped, releases and erased strays", b.continued, 1, ok, 0)
	b.signedAnew("a hold's body removed", b.continued.erased(atHold), 1, verify.BodyMissing, atHold)
	const hold = `{"hold":{"run":"bot/docs"}}`
	b.addAct("a hold in its run's chain", "bot/docs", hold, verify.Inadmissible)
	b.addAct("a hold with its run outside it", "bot/docs", `{"run":"bot/docs","hold":{}}`, verify.Unreadable)
	b.addAct("a hold of a run with no slash", "ledger", `{"hold":{"run":"docs"}}`, verify.Unreadable)
	b.addAct("a release of a run with no slash", "ledger", `{"release":{"run":"docs"}}`, verify.Unreadable)
	b.addAct("a hold and a release in one act", "ledger", `{"hold":{},"release":{}}`, verify.Unreadable)
	b.addAct("a release with an empty run and no hold", "ledger", `{"release":{"run":""}}`, ok)
	held := b.acted(b.all[:atWrite+1], "ledger", hold)
	b.addLast("an erasure in spite of a hold", b.acted(held, "bot/docs", `{"run":"bot/docs","erasure":{}}`).erased(2, atWrite), verify.Inadmissible)
}

func (b *builder) erasures() {
	b.signedAnew("a stray's body removed after the erasure of strays", b.continued.erased(atLateStray), 1, verify.BodyMissing, atLateStray)
	b.signedAnew("a run's body removed before an erasure of strays", b.continued.erased(atWrite), 1, verify.BodyMissing, atWrite)
	b.add("the rotation's body removed", b.all.erased(atRotation), verify.BodyMissing, atRotation)
}

func (b *builder) keyRecords() {
	encode := base64.StdEncoding.EncodeToString
	public := encode(lt.Key(0).Public)
	key := fmt.Sprintf(`{"algorithm":"ed25519","purpose":"ledger","public":%q}`, public)
	genesis := fmt.Sprintf(`{"genesis":{"origin":%q,"key":%s,"format":1,"admission":1}}`, lt.Origin, key)
	for _, c := range []struct {
		name, from, to string
		cause          verify.Cause
	}{
		{"a key with a spare bit set", "ik=", "il=", ok},
		{"a genesis of another format", `"format":1`, `"format":2`, verify.Unreadable},
		{"a genesis of another admission", `"admission":1`, `"admission":2`, verify.Unreadable},
		{"a genesis with no format", `"format":1,`, "", verify.Unreadable},
		{"a genesis with no origin", `"ledger.test"`, "null", verify.WrongKey},
		{"a genesis with no key", key, "null", verify.Inadmissible},
		{"a key of another algorithm", "ed25519", "ed448", verify.Inadmissible},
		{"a key of another purpose", `"ledger"`, `"witness"`, verify.Inadmissible},
		{"a key of 31 bytes", public, encode(lt.Key(0).Public[1:]), verify.Inadmissible},
		{"a key without its padding", "=", "", verify.Unreadable},
		{"a key with a line break", "=", `=\n`, verify.Unreadable},
		{"a key with an unknown member", `"purpose"`, `"use":"sig","purpose"`, verify.Unreadable},
	} {
		b.addLast(c.name, b.acted(nil, "keys", b.replaced(genesis, c.from, c.to)), c.cause)
	}
	b.addLast("rules in the place of genesis", b.acted(nil, "rules", `{"rules":{}}`), verify.Inadmissible)
	b.add("the body of genesis removed", b.all.erased(0), verify.Inadmissible, 0)

	signed := rotation(b.all.hash(0), 0, 1, 1)
	act, err := (&record.Act{Rotation: signed}).Encode()
	lt.Must(b, err)
	b.signedAnew("a rotation in the place of genesis", b.acted(nil, "keys", string(act)), 1, verify.Inadmissible, 0)
	incoming := fmt.Sprintf("%q", encode(signed.Incoming))
	for _, c := range []struct {
		name, from, to string
		cause          verify.Cause
	}{
		{"a rotation to a key of another purpose", `"ledger"`, `"witness"`, verify.WrongKey},
		{"a rotation with a signature absent", incoming, "null", verify.WrongKey},
		{"a rotation with a signature of 65 bytes", incoming, fmt.Sprintf("%q", encode(append(bytes.Clone(signed.Incoming), 0))), verify.WrongKey},
		{"a rotation with a signature that is not base64", incoming, `"?"`, verify.Unreadable},
	} {
		b.signedAnew(c.name, b.acted(b.all[:1], "keys", b.replaced(string(act), c.from, c.to)), 1, c.cause, 1)
	}
}

// replaced changes the one place where text has from.
func (b *builder) replaced(text, from, to string) string {
	if n := strings.Count(text, from); n != 1 {
		b.Fatalf("%q is %d times in %q", from, n, text)
	}
	return strings.Replace(text, from, to, 1)
}

func (b *builder) revocations() {
	const revocation = `{"revocation":{"sender":"bot","issued":"2026-06-23T12:00:00Z"}}`
	b.addAct("a revocation", "ledger", revocation, ok)
	b.addAct("a reinstatement with no revocation before it", "ledger", `{"reinstatement":{"sender":"bot"}}`, ok)
	b.addAct("a revocation in another chain", "keys", revocation, verify.Inadmissible)
	b.addAct("a revocation with a run", "bot/docs", `{"run":"bot/docs","revocation":{}}`, verify.Unreadable)
	b.addAct("a revocation whose sender is no string", "ledger", `{"revocation":{"sender":1}}`, verify.Unreadable)
}
