package verify_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/huoban-ledger/hbledger/internal/bundle"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
	"github.com/huoban-ledger/hbledger/verify"
)

// In these tests the operator holds the signing key, and lies.

func TestLiesUnderAGenuineHeadFail(t *testing.T) {
	l := openLedger(t, auditedStream("a.md"))
	honest := export(t, l, bundle.Request{Head: headOf(t, l)})
	mustPass(t, split(honest).signedAnew(t, nil), verify.BundleOptions{})
	run, rules := split(honest).first(bundle.Record), split(honest).first(bundle.Rules)
	const spending = 4 // the index of the record to hide
	soften := replaced("spendMoney", "writeFile")
	rechain := func(p parts) parts {
		for i := run + 1; p[i].tag == bundle.Record; i++ {
			p[i] = recordPart(bundle.Record, changed(t, p[i].raw(), func(leaf *record.Leaf, _ *record.Body) {
				leaf.Index, leaf.RunPrevious = uint64(i-run), hashOf(p[i-1].raw())
			}))
		}
		return p
	}
	laxRules := func(p parts) parts {
		lax, err := l.At(1)
		lt.Must(t, err)
		proof, err := l.ProveInclusion(1, l.Size())
		lt.Must(t, err)
		var written bytes.Buffer
		w := bundle.NewWriter(&written)
		w.Record(bundle.Rules, lax)
		w.Proof(bundle.Proof, 1, proof)
		lt.Must(t, w.Flush())
		return slices.Replace(p, rules, rules+2, split(written.Bytes())...)
	}
	for _, c := range []struct {
		name   string
		change func(parts) parts
		cause  verify.Cause
		words  string
	}{
		{"a body altered", func(p parts) parts {
			p[run+spending].content = bytes.ReplaceAll(p[run+spending].content, []byte("100 USD"), []byte("001 USD"))
			return p
		}, verify.Altered, "position 11: the record was altered: its body's digest"},
		{"a record altered with its digest", func(p parts) parts {
			p[run+spending] = recordPart(bundle.Record, changed(t, p[run+spending].raw(), soften))
			return p
		}, verify.Altered, "position 11: the record was altered: its hash"},
		{"a record dropped", func(p parts) parts { return slices.Delete(p, run+spending, run+spending+1) }, verify.Misplaced, "a record was dropped: the run's record 4"},
		{"the first record dropped", func(p parts) parts { return slices.Delete(p, run, run+1) }, verify.Misplaced, "a record was dropped: the run's record 0"},
		{"a record added in the middle", func(p parts) parts {
			return slices.Insert(p, run+2, recordPart(bundle.Record, changed(t, p[run+1].raw(), replaced("a.md", "b.md"))))
		}, verify.Misplaced, "a record was added: the run has its record 1 twice"},
		{"a record added at the end", func(p parts) parts {
			added := changed(t, p[run+1].raw(), func(leaf *record.Leaf, _ *record.Body) { leaf.Position = l.Size() })
			return rechain(slices.Insert(p, run+6, recordPart(bundle.Record, added)))
		}, verify.Misplaced, "a record was added: the head covers only"},
		{"another run's record added", func(p parts) parts {
			other, err := l.At(4)
			lt.Must(t, err)
			return slices.Insert(p, run+1, recordPart(bundle.Record, other))
		}, verify.Misplaced, "not of this run"},
		{"records reordered", func(p parts) parts {
			p[run+1], p[run+3] = p[run+3], p[run+1]
			return p
		}, verify.Misplaced, "records were reordered"},
		{"records reordered and chained anew", func(p parts) parts {
			p[run+1], p[run+2] = p[run+2], p[run+1]
			return rechain(p)
		}, verify.Misplaced, "records were reordered"},
		{"a record dropped and the rest chained anew", func(p parts) parts {
			return rechain(slices.Delete(p, run+spending, run+spending+1))
		}, verify.Rewritten, "not in the tree"},
		{"earlier rules swapped in", laxRules, verify.OtherRules, "other rules were swapped in"},
		{"the rules left out", func(p parts) parts { return slices.Delete(p, rules, rules+2) }, verify.OtherRules, "the bundle has no rules"},
		{"the rules altered", func(p parts) parts {
			p[rules] = recordPart(bundle.Rules, changed(t, p[rules].raw(), replaced("deny", "allow")))
			return p
		}, verify.OtherRules, "the rules are not in the tree"},
		{"a body removed", func(p parts) parts {
			p[run+spending].content = p[run+spending].content[:record.LeafSize]
			return p
		}, verify.BodyMissing, "position 11: the body was removed, and the run has no erasure record"},
	} {
		t.Run(c.name, func(t *testing.T) {
			mustFail(t, c.change(split(honest)).signedAnew(t, nil), verify.BundleOptions{}, c.cause, c.words)
		})
	}

	// The findings are sorted by type, so the critical PolicyViolated comes first.
	for words, edit := range map[string]func(*projections.Audit){
		"leaves out a finding: the records give 1 critical PolicyViolated":                func(a *projections.Audit) { a.Findings = a.Findings[1:] },
		"softens a finding: the records give PolicyViolated as critical, and it says low": func(a *projections.Audit) { a.Findings[0].Severity = projections.Low },
		"softens a finding: the records give 1 occurrences":                               func(a *projections.Audit) { a.Findings[0].Occurrences = 0 },
		"has other findings":     func(a *projections.Audit) { a.Digests.Found[0]++ },
		"is about other records": func(a *projections.Audit) { a.Records-- },
		"is not the statement":   func(a *projections.Audit) { a.Digests.Provenance[0]++ },
	} {
		mustFail(t, split(honest).signedAnew(t, edit), verify.BundleOptions{}, verify.Misstated, words)
	}
	mustFail(t, split(honest).signedAnew(t, func(a *projections.Audit) { a.Logic, a.Findings = 99, nil }), verify.BundleOptions{}, verify.Unproven, "logic version 99")
}

func TestRewrittenHistoryFailsOnlyAgainstASavedHead(t *testing.T) {
	saved := headOf(t, openLedger(t, auditedStream("what happened")))
	size := uint64(15)
	stream := auditedStream("what is told")
	l := openLedger(t, stream)
	against := verify.BundleOptions{SavedHead: saved}
	mustFail(t, export(t, l, bundle.Request{Head: headOf(t, l)}), against, verify.Rewritten, "history was rewritten")

	grow(t, l, stream.Send(lt.Runtime, lt.Write("later", 1, "a")))
	withProof, without := export(t, l, bundle.Request{Head: headOf(t, l), Earlier: size}), export(t, l, bundle.Request{Head: headOf(t, l)})
	wantSaid(t, mustPass(t, withProof, verify.BundleOptions{}).NotExcluded, "rewrote history and signed it anew", true)
	mustFail(t, withProof, against, verify.Rewritten, "history was rewritten")
	mustFail(t, without, against, verify.Unproven, "does not prove that it extends the saved head")
	against.Leaves = l.Leaves(0, l.Size())
	mustFail(t, without, against, verify.Rewritten, "history was rewritten")
}

func TestACutTailFailsOnceAllLeavesAreGiven(t *testing.T) {
	l := openLedger(t, auditedStream("a.md"))
	f := forge(t, lt.Records(t, l))
	f.shown = func(leaf *record.Leaf) bool { return leaf.Index < 4 }
	cut := export(t, f, bundle.Request{Head: headOf(t, l)})
	verdict := mustPass(t, cut, verify.BundleOptions{})
	if verdict.Whole || verdict.Run.Status.Severity != projections.Medium {
		t.Errorf("the cut should hide the critical finding, and not count as whole: %+v", verdict)
	}
	wantSaid(t, verdict.NotExcluded, "tail was cut", true)
	mustFail(t, cut, verify.BundleOptions{Leaves: f.leaves}, verify.Cut, "the ledger holds 6 of its records under this head, and the bundle has 4")

	// Under an old head the same records are the whole run, and the verdict points to what came later.
	stale := export(t, f, bundle.Request{Head: forge(t, f.records[:11]).head(t)})
	wantSaid(t, mustPass(t, stale, verify.BundleOptions{Leaves: f.leaves}).NotExcluded, "2 more of the run beyond", true)
	mustFail(t, stale, verify.BundleOptions{SavedHead: headOf(t, l)}, verify.Unproven, "the ledger was cut, or the bundle is older")
}

// secondChain appends a run's harmless first two records again, under the given rules, and shows only those.
func secondChain(t *testing.T, f *forgery, records []record.Raw, rules record.Hash) {
	from, last := uint64(len(f.records)), rules
	for _, raw := range []record.Raw{records[3], records[5]} {
		last = f.add(t, changed(t, raw, func(leaf *record.Leaf, _ *record.Body) { leaf.RunPrevious = last }))
	}
	f.shown = func(leaf *record.Leaf) bool { return !leaf.InRun() || leaf.Position >= from }
}

func TestASecondChainFailsOnceAllLeavesAreGiven(t *testing.T) {
	l := openLedger(t, auditedStream("a.md"))
	records := lt.Records(t, l)
	f := forge(t, records)
	secondChain(t, f, records, hashOf(records[2]))
	second := export(t, f, bundle.Request{Head: f.head(t), Earlier: l.Size()})
	// The ledger does extend the saved head, and the verdict must not let that vouch for this chain.
	verdict := mustPass(t, second, verify.BundleOptions{SavedHead: headOf(t, l)})
	wantSaid(t, verdict.NotExcluded, "second chain", true)
	wantSaid(t, verdict.NotExcluded, "rewrote the run's last 2 records", true)
	mustFail(t, second, verify.BundleOptions{Leaves: f.leaves}, verify.Forked, "position 15: the ledger holds a second chain")
}

func TestAPointerToOldRulesFailsOnceAllLeavesAreGiven(t *testing.T) {
	records := lt.Records(t, openLedger(t, auditedStream("a.md")))
	f := forge(t, records[:3])
	secondChain(t, f, records, hashOf(records[1]))
	lax := export(t, f, bundle.Request{Head: f.head(t)})
	wantSaid(t, mustPass(t, lax, verify.BundleOptions{}).OperatorsWord, "rules were the ones in force", true)
	mustFail(t, lax, verify.BundleOptions{Leaves: f.leaves}, verify.OtherRules, "were in force")
}

func TestARetiredKeyFailsAgainstTheNewKeyOrAllLeaves(t *testing.T) {
	stream := auditedStream("a.md")
	l := openLedger(t, stream)
	rotate(t, l, stream, 1)
	f := forge(t, lt.Records(t, l))
	f.shown = func(leaf *record.Leaf) bool { return leaf.Position < l.Size()-1 }
	retired := export(t, f, bundle.Request{Head: f.head(t)})
	mustPass(t, retired, verify.BundleOptions{})
	mustFail(t, retired, verify.BundleOptions{Key: lt.Key(1).Public}, verify.WrongKey, "not one of the bundle's keys")
	mustFail(t, retired, verify.BundleOptions{Leaves: f.leaves}, verify.WrongKey, "retired key")
}

func TestAKeyChainCannotBorrowTheAuditorsKey(t *testing.T) {
	records := lt.Records(t, openLedger(t, auditedStream("a.md")))
	f := forge(t, records)
	message := record.RotationMessage(hashOf(records[0]), lt.Key(5))
	own, _ := testSigner(0).Sign(message)
	f.add(t, changed(t, records[0], func(leaf *record.Leaf, body *record.Body) {
		leaf.Index, leaf.RunPrevious = 1, hashOf(records[0])
		body.Bytes, _ = (&record.Act{Rotation: &record.Rotation{Key: lt.Key(5), Outgoing: own, Incoming: own}}).Encode()
	}))
	mustFail(t, export(t, f, bundle.Request{Head: f.head(t)}), verify.BundleOptions{Key: lt.Key(5).Public}, verify.WrongKey, "not signed by the incoming key")
}
