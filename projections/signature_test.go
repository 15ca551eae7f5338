package projections

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/dsse"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
)

const remoteSkill = "{kind: Skill, name: s, spec: {sideEffects: {declared: [readFile]}}}"

// signed returns sigstore's envelope over an object.
func signed(key crypto.Signer, object string) (envelope short) {
	signer := dsse.WrapSigner(must(signature.LoadSigner(key, crypto.SHA256)), huoban.PayloadType)
	encoded := must(signer.SignMessage(bytes.NewReader(must(huoban.Payload(fullObject(parseShort(object)))))))
	if err := json.Unmarshal(encoded, &envelope); err != nil {
		panic(err)
	}
	return envelope
}

func keyObject(key crypto.Signer, objects bool) short {
	return short{"kind": "Key", "name": "k", "spec": short{"publicKey": string(must(cryptoutils.MarshalPublicKeyToPEM(key.Public()))), "objects": objects}}
}

func TestSignatures(t *testing.T) {
	key, stranger := ed25519.NewKeyFromSeed(make([]byte, 32)), ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, 32))
	p256, rsaKey := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must(rsa.GenerateKey(rand.Reader, 2048))
	good := signed(key, remoteSkill)
	const invalid, overstated, untrusted = "medium TrustOverstated/SignatureInvalid", "medium TrustOverstated/LevelNotSupported", "medium CheckpointBypassed/AdapterUntrusted/readFile"
	fails := []string{invalid, overstated, untrusted}
	for name, c := range map[string]struct {
		key   short
		trust short
		level Level
		want  []string
	}{
		"Ed25519":                   {keyObject(key, true), short{"signature": good}, Trusted, nil},
		"ECDSA":                     {keyObject(p256, true), short{"signature": signed(p256, remoteSkill)}, Trusted, nil},
		"RSA":                       {keyObject(rsaKey, true), short{"signature": signed(rsaKey, remoteSkill)}, Trusted, nil},
		"in a list":                 {keyObject(key, true), short{"signatures": []short{{"status": "verified"}, {"envelope": good}}}, Trusted, nil},
		"in a Sigstore bundle":      {keyObject(key, true), short{"signature": short{"bundle": short{"dsseEnvelope": good}}}, Trusted, nil},
		"claiming less":             {keyObject(key, true), short{"signature": good, "level": "reviewed"}, Reviewed, nil},
		"without a version":         {keyObject(key, true), short{"signature": good, "version": nil}, Reviewed, []string{overstated}},
		"without a reviewer":        {keyObject(key, true), short{"signature": good, "review": short{"reviewedBy": " "}}, Untrusted, fails[1:]},
		"beside one that fails":     {keyObject(key, true), short{"signatures": []short{signed(stranger, remoteSkill), good}}, Trusted, fails[:1]},
		"by a stranger":             {keyObject(key, true), short{"signature": signed(stranger, remoteSkill)}, Untrusted, fails},
		"by a key for slots":        {keyObject(key, false), short{"signature": good}, Untrusted, fails},
		"over another declaration":  {keyObject(key, true), short{"signature": signed(key, strings.Replace(remoteSkill, "readFile", "", 1))}, Untrusted, fails},
		"with another payload type": {keyObject(key, true), short{"signature": short{"payloadType": "x", "payload": good["payload"], "signatures": good["signatures"]}}, Untrusted, fails},
	} {
		t.Run(name, func(t *testing.T) {
			trust := parseShort("{source: {type: git}, version: 1.2, review: {reviewedBy: alice}, level: trusted}")
			for field, value := range c.trust {
				trust[field] = value
			}
			skill := parseShort(remoteSkill)
			skill["spec"].(short)["trust"] = trust
			f := newFeeder(rulesOf(t, c.key))
			// The runtime's own Key never counts.
			f.feed(&events.RunStarted{Objects: []json.RawMessage{fullObject(skill), fullObject(keyObject(stranger, true))}})
			f.feed(&events.Effect{Type: events.ReadFile, Uses: "s"})
			wantFindings(t, f.run, c.want...)
			if got := f.run.Document().Status.Trust; len(got) != 1 || got[0].Level != c.level {
				t.Errorf("got %+v, want the level %s", got, c.level)
			}
		})
	}
}
