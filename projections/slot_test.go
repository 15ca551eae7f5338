package projections_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// signing is a real ledger whose runs are folded as their records come, and saved and loaded after each.
type signing struct {
	*testing.T
	stream            *lt.Stream
	ledger            *ledger.Ledger
	rules             *projections.Rules
	runs              map[string]*projections.Run
	runtime, reviewer envelope.Signer
}

func edSigner(n byte) envelope.Signer {
	return envelope.Signer{Public: lt.PrivateKey(n).Public(), Sign: func(m []byte) ([]byte, error) { return ed25519.Sign(lt.PrivateKey(n), m), nil }}
}

func newSigning(t *testing.T) *signing {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	lt.Must(t, err)
	p256, err := signature.LoadSigner(private, crypto.SHA256)
	lt.Must(t, err)
	s := &signing{T: t, stream: lt.NewStream(), runs: map[string]*projections.Run{}, runtime: edSigner(1), reviewer: envelope.NewSigner(private.Public(), p256.SignMessage)}
	var objects []json.RawMessage
	for slot, signer := range map[string]envelope.Signer{"runtime": s.runtime, "reviewer": s.reviewer} {
		pem, err := cryptoutils.MarshalPublicKeyToPEM(signer.Public)
		lt.Must(t, err)
		objects = append(objects, fmt.Appendf(nil, `{"apiVersion":"huoban.dev/v1alpha1","kind":"Key","metadata":{"name":"%s-key"},"spec":{"publicKey":%q,"slots":[%[1]q]}}`, slot, pem))
	}
	s.rules, err = projections.CompileObjects(objects)
	lt.Must(t, err)
	s.stream.Act(record.Act{Rules: &record.Rules{Objects: objects}})
	s.ledger = lt.Create(t, vfs.NewMem(), s.stream)
	t.Cleanup(func() { lt.Must(t, s.ledger.Close()) })
	for _, subject := range []string{"a", "b"} {
		s.send(lt.Runtime, lt.Event(subject, 1, "run.started", `{"declared":[]}`), lt.Write(subject, 2, "x"))
	}
	return s
}

func (s *signing) send(sender events.Sender, elements ...string) {
	commit, err := s.ledger.Append([]ledger.Message{s.stream.Send(sender, elements...)})
	lt.Must(s, err)
	for _, r := range commit.Records {
		if s.runs[r.Run] == nil {
			s.runs[r.Run] = projections.NewRun(lt.Origin, s.rules)
		}
		s.runs[r.Run].UseLedgerKey(func(uint64) ed25519.PublicKey { return lt.Key(0).Public })
		s.runs[r.Run].Apply(r)
	}
	for name, run := range s.runs {
		saved, err := run.MarshalBinary()
		lt.Must(s, err)
		s.runs[name], err = projections.LoadRun(saved, s.rules)
		lt.Must(s, err)
	}
}

func (s *signing) a() *projections.Run { return s.runs["bot/a"] }

// attach sends a signature to the run a, and returns the statuses of its slots.
func (s *signing) attach(slot string, signer envelope.Signer, audit projections.Audit) string {
	bundle, err := signer.Bundle(audit.Statement())
	lt.Must(s, err)
	s.send(lt.Auditor, fmt.Sprintf(`{"specversion":"1.0","id":"s%d","source":"t","type":"huoban.signature.attached","subject":"bot/a","data":{"slot":%q,"records":%d,"bundle":%s}}`,
		len(s.stream.Messages), slot, audit.Records, bundle))
	return s.statuses()
}

func (s *signing) statuses() string {
	var all []string
	for _, signature := range s.a().Signatures() {
		all = append(all, string(signature.Status))
	}
	return strings.Join(all, " ")
}

func (s *signing) want(got, want string) {
	if s.Helper(); got != want {
		s.Errorf("got %s, want %s: %+v", got, want, s.a().Signatures())
	}
}

func TestSignersSignOneStatementUntilARecordIsJudged(t *testing.T) {
	s := newSigning(t)
	first := s.a().Statements()
	s.want(s.attach("runtime", s.runtime, first.Predicate), "unsigned verified unsigned")
	s.send(lt.Auditor, lt.Event("bot/a", 1, "finding.acknowledged", fmt.Sprintf(`{"finding":%q}`, s.a().Findings()[0].ID)))
	s.send(lt.Runtime, lt.Event("a", 3, "of.a.later.release", `{}`))
	if !bytes.Equal(s.a().Statements().Audit, first.Audit) || s.a().Findings()[0].State != projections.StateAcknowledged {
		t.Fatal("a signature, an acknowledgement or an unknown event changed the statement")
	}
	s.want(s.attach("reviewer", s.reviewer, first.Predicate), "unsigned verified verified")
	s.want(s.attach("reviewer", edSigner(5), first.Predicate), "unsigned verified verified") // nobody can spoil a slot

	s.send(lt.Runtime, lt.Write("a", 4, "y"))
	s.want(s.statuses(), "unsigned superseded superseded")
	s.want(s.attach("ledger", edSigner(0), first.Predicate), "superseded superseded superseded")
	s.want(s.attach("reviewer", s.reviewer, s.a().Statements().Predicate), "superseded superseded verified")
	s.send(lt.Runtime, lt.Event("a", 5, "effect.observed", `{}`)) // a rejection is judged
	s.want(s.statuses(), "superseded superseded superseded")
}

func TestBadSignaturesSayWhy(t *testing.T) {
	s := newSigning(t)
	honest := s.a().Statements().Predicate
	edited := func(edit func(*projections.Audit)) projections.Audit {
		audit := honest
		edit(&audit)
		return audit
	}
	for _, c := range []struct {
		signer envelope.Signer
		audit  projections.Audit
		status projections.SlotStatus
		words  string
	}{
		{edSigner(5), honest, projections.SlotUnknownKey, "name no such Key"},
		{edSigner(0), honest, projections.SlotUnknownKey, "name no such Key"},
		{s.runtime, honest, projections.SlotUnknownKey, `do not let the Key "runtime-key" fill`},
		{envelope.Signer{Public: s.reviewer.Public, Sign: edSigner(5).Sign}, honest, projections.SlotInvalid, "does not verify"},
		{s.reviewer, s.runs["bot/b"].Statements().Predicate, projections.SlotInvalid, `another run, "bot/b"`},
		{s.reviewer, edited(func(a *projections.Audit) { a.Origin = "other" }), projections.SlotInvalid, "another ledger"},
		{s.reviewer, edited(func(a *projections.Audit) { a.Records = 99 }), projections.SlotInvalid, "other records"},
		{s.reviewer, edited(func(a *projections.Audit) { a.LastLeaf[0]++ }), projections.SlotInvalid, "other records"},
		{s.reviewer, edited(func(a *projections.Audit) { a.Findings = nil }), projections.SlotInvalid, "not the one that the run's records give"},
	} {
		s.attach("reviewer", c.signer, c.audit)
		if got := s.a().Signatures()[2]; got.Status != c.status || !strings.Contains(got.Message, c.words) {
			t.Errorf("got %+v, want %s and %q", got, c.status, c.words)
		}
	}
	s.attach("author", s.reviewer, honest)
	s.want(s.attach("Reviewer", s.reviewer, honest), "unsigned unsigned invalid invalid")
}

func TestASealIsDueFromEachEndUntilTheLedgersKeySigns(t *testing.T) {
	s := newSigning(t)
	due := func(want bool) {
		if t.Helper(); s.a().Unsealed() != want {
			t.Errorf("want Unsealed to be %t", want)
		}
	}
	due(false)
	early := s.a().Statements().Predicate
	s.send(lt.Runtime, lt.Event("a", 3, "run.finished", `{}`))
	s.attach("ledger", edSigner(5), s.a().Statements().Predicate)
	s.attach("ledger", edSigner(0), early)
	due(true)
	s.want(s.attach("ledger", edSigner(0), s.a().Statements().Predicate), "verified unsigned unsigned")
	s.send(lt.Runtime, lt.Write("a", 4, "after the finish"))
	due(false)
	s.send(lt.Runtime, lt.Event("a", 5, "run.finished", `{}`))
	due(true)
}

func TestProvenanceNamesArtifactsAndDependenciesByDigest(t *testing.T) {
	s := newSigning(t)
	if s.a().Statements().Provenance != nil {
		t.Error("a run with no artifacts has provenance")
	}
	const (
		skill = `{"apiVersion":"huoban.dev/v1alpha1","kind":"Skill","metadata":{"name":"s"},"spec":{"sideEffects":{"declared":["writeFile"]}}}`
		flow  = `{"apiVersion":"huoban.dev/v1alpha1","kind":"Flow","metadata":{"name":"f"},"spec":{"stages":[{"id":"one","uses":"s"}]}}`
	)
	digest := strings.Repeat("ab", 32)
	artifact := func(seq int, hash string) string {
		return lt.Event("c", seq, "artifact.produced", `{"name":"out","hash":"sha256:`+hash+`"}`)
	}
	s.send(lt.Runtime, lt.Event("c", 1, "run.started", `{"objects":[`+skill+`,`+flow+`]}`), artifact(2, strings.ToUpper(digest)), artifact(3, digest), artifact(4, "abc"))
	statements := s.runs["bot/c"].Statements()
	for _, want := range []string{
		`"subject":[{"digest":{"sha256":"` + digest + `"},"name":"out"}]`,
		`"otherArtifacts":1`,
		fmt.Sprintf(`{"digest":{"sha256":"%s"},"name":"rules"}`, s.ledger.Rules()),
		fmt.Sprintf(`{"digest":{"sha256":"%x"},"name":"Flow/f"}`, sha256.Sum256([]byte(flow))),
		fmt.Sprintf(`"digest":{"sha256":"%x"},"name":"Skill/s"}`, sha256.Sum256([]byte(skill))),
	} {
		if !bytes.Contains(statements.Provenance, []byte(want)) {
			t.Errorf("%s lacks %s", statements.Provenance, want)
		}
	}
	if statements.Predicate.Digests.Provenance != sha256.Sum256(statements.Provenance) {
		t.Error("the audit statement does not name the provenance's digest")
	}
}

func TestTheAuditStatementOfTheLargestRunIsSmall(t *testing.T) {
	s := newSigning(t)
	subject := strings.Repeat(`\u0001`, 1024)
	var all []string
	for i := range 2500 {
		for kind, data := range map[string]string{
			"effect.observed":   fmt.Sprintf(`{"type":"accessSecret","stage":"%0250d"}`, i),
			"artifact.produced": fmt.Sprintf(`{"name":"%0500d","hash":"sha256:%064x"}`, i, i),
		} {
			all = append(all, strings.Replace(lt.Event("@", len(all)+1, kind, data), "@", subject, 1))
		}
	}
	s.send(lt.Runtime, all...)
	run := s.runs["bot/"+strings.Repeat("\x01", 1024)]
	if size, subjects := len(run.Statements().Audit), run.Document().Status.Provenance.Subjects; size > 16<<10 || subjects != 1024 || len(run.Findings()) < 2048 {
		t.Errorf("the statement has %d bytes, for %d subjects and %d findings", size, subjects, len(run.Findings()))
	}
}
