package projections

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/internal/huoban"
)

// maxSignatures bounds the work that one Trust can ask for.
const maxSignatures = 16

// rulesKey is a public key that the operator's rules name.
type rulesKey struct {
	Name string
	// Objects says that the key may sign Skills and Adapters.
	Objects bool
	// Slots lists the signature slots that the key may fill.
	Slots  []string
	Public crypto.PublicKey
}

func parseKey(name string, spec *huoban.KeySpec) (*rulesKey, error) {
	block, _ := pem.Decode([]byte(strings.TrimSpace(spec.PublicKey)))
	if block == nil {
		return nil, errors.New("publicKey must be a key in PEM, from -----BEGIN PUBLIC KEY----- on, with its line breaks")
	}
	if strings.Contains(block.Type, "PRIVATE") {
		return nil, errors.New("publicKey holds a private key, which must never go into the ledger; give the public half")
	}
	public, err := x509.ParsePKIXPublicKey(block.Bytes)
	if block.Type == "RSA PUBLIC KEY" {
		public, err = x509.ParsePKCS1PublicKey(block.Bytes)
	}
	if err != nil {
		return nil, fmt.Errorf("publicKey is not a public key: %w", err)
	}
	usable := false
	switch key := public.(type) {
	case ed25519.PublicKey:
		usable = true
	case *ecdsa.PublicKey:
		usable = key.Curve == elliptic.P256()
	case *rsa.PublicKey:
		usable = 2048 <= key.N.BitLen() && key.N.BitLen() <= 8192
	}
	if !usable {
		return nil, errors.New("publicKey must be Ed25519, ECDSA P-256, or RSA of 2048 to 8192 bits")
	}
	return &rulesKey{name, spec.Objects, spec.Slots, public}, nil
}

// envelopesIn finds the DSSE envelopes in a Trust's signature or signatures: by themselves, in a list, under a key such
// as envelope, or in a Sigstore bundle. One that cannot be read is returned empty, and so fails.
func envelopesIn(raw jsontext.Value, depth int, found []envelope.Envelope) []envelope.Envelope {
	var list []jsontext.Value
	var members map[string]jsontext.Value
	switch {
	case depth > 3 || len(found) >= maxSignatures:
	case raw.Kind() == '[' && json.Unmarshal(raw, &list) == nil:
		for _, member := range list {
			found = envelopesIn(member, depth+1, found)
		}
	case raw.Kind() != '{' || json.Unmarshal(raw, &members) != nil:
	case members["payload"] != nil || members["payloadType"] != nil:
		var e envelope.Envelope
		if json.Unmarshal(raw, &e) != nil {
			e = envelope.Envelope{}
		}
		found = append(found, e)
	default:
		for _, key := range []string{"envelope", "dsseEnvelope", "dsse", "bundle"} {
			found = envelopesIn(members[key], depth+1, found)
		}
	}
	return found
}

// verifyObject returns the name of a key under which one of a Trust's envelopes verifies, and what is wrong with the
// first that does not.
func verifyObject(object []byte, trust *huoban.TrustSpec, keys []*rulesKey) (signedBy, fault string) {
	envelopes := envelopesIn(jsontext.Value(trust.Signatures), 0, envelopesIn(jsontext.Value(trust.Signature), 0, nil))
	if envelopes == nil {
		return "", ""
	}
	payload, err := huoban.Payload(object)
	if err != nil {
		return "", "cannot be checked, because the object has no RFC 8785 form"
	}
	for _, e := range envelopes {
		switch key, problem := objectSigner(&e, payload, keys); {
		case key != nil && signedBy == "":
			signedBy = key.Name
		case key == nil && fault == "":
			fault = problem
		}
	}
	return signedBy, fault
}

func objectSigner(e *envelope.Envelope, payload []byte, keys []*rulesKey) (signer *rulesKey, problem string) {
	signed := envelope.Decode(e.Payload)
	switch {
	case len(signed) == 0 || len(e.Signatures) == 0:
		return nil, "is not a whole DSSE envelope"
	case !bytes.Equal(signed, payload):
		return nil, "is over other content: the object has changed since it was signed, or another was signed"
	}
	for _, signature := range e.Signatures[:min(len(e.Signatures), maxSignatures)] {
		for _, key := range keys {
			if key.Objects && envelope.Verify(key.Public, e.PayloadType, payload, envelope.Decode(signature.Sig)) {
				return key, ""
			}
		}
	}
	return nil, "verifies under no Key in the rules that has objects: true"
}
