package objectsign_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/objectsign"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

var signer = envelope.Signer{Public: lt.PrivateKey(1).Public(), Sign: func(m []byte) ([]byte, error) { return ed25519.Sign(lt.PrivateKey(1), m), nil }}

func object(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: huoban.dev/v1alpha1, kind: %s, metadata: {name: %s, labels: {n: 1e3, d: 2026-06-23, y: 'no'}}, spec: {%s}}\n", kind, name, spec)
}

// Wherever an object's Trust stands, the signed file makes it trusted, also through YAML and when signed again.
func TestASignedFileIsTrusted(t *testing.T) {
	const remote = "source: {type: git}, "
	pem, err := cryptoutils.MarshalPublicKeyToPEM(signer.Public)
	lt.Must(t, err)
	key := object("Key", "k", fmt.Sprintf("objects: true, publicKey: %q", pem))
	for name, file := range map[string]string{
		"no Trust":    object("Adapter", "a", remote),
		"inline":      object("Adapter", "a", remote+"trust: {level: trusted, signatures: [{payload: stale}]}"),
		"by subject":  object("Trust", "t", "subjectRef: a, review: {required: true}") + object("Adapter", "a", remote),
		"by trustRef": object("Adapter", "a", remote+"trustRef: t") + object("Trust", "t", "signature: {status: verified}"),
		"a Skill":     object("Skill", "a", "capabilities: [x]"),
	} {
		for _, review := range []objectsign.Review{{Reviewer: "security", Version: "1.0"}, {}} {
			signed, _, err := objectsign.Sign(strings.NewReader(file), signer, review)
			lt.Must(t, err)
			var text strings.Builder
			lt.Must(t, report.YAML(&text, bytes.NewReader(bytes.Join(signed, nil))))
			file = text.String()
		}
		if trust := trustUnder(t, file+key); trust.Level != projections.Trusted || trust.Signature != "verified" || trust.Version != "1.0" {
			t.Errorf("%s: got %+v from\n%s", name, trust, file)
		}
	}
}

func trustUnder(t *testing.T, file string) projections.Trust {
	objects, err := projections.ReadRules(strings.NewReader(file))
	lt.Must(t, err)
	rules, err := projections.CompileObjects(objects)
	lt.Must(t, err)
	run := projections.NewRun(lt.Origin, rules)
	run.Apply(&record.Record{Leaf: record.Leaf{Kind: record.KindEvent}, Event: events.Event{Data: &events.Effect{Type: events.ReadFile, Uses: "a"}}})
	if findings := fmt.Sprint(run.Findings()); strings.Contains(findings, string(projections.TrustOverstated)) {
		t.Error(findings)
	}
	return run.Document().Status.Trust[0]
}

func TestFilesThatCannotBeSigned(t *testing.T) {
	for words, file := range map[string]string{
		"no Skill or Adapter": object("Policy", "p", ""),
		"line 2":              object("Skill", "a", "sideEffects: {declared: [writeFiles]}"),
		"shares its Trust":    object("Skill", "a", "trustRef: t") + object("Skill", "b", "trustRef: t") + object("Trust", "t", ""),
	} {
		if _, _, err := objectsign.Sign(strings.NewReader(file), signer, objectsign.Review{}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
