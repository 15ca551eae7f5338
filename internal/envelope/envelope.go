// Package envelope reads and writes DSSE envelopes, and the Sigstore bundles that carry them. It is pure.
package envelope

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
)

// StatementType is the payload type of an in-toto statement.
const StatementType = "application/vnd.in-toto+json"

const bundleType = "application/vnd.dev.sigstore.bundle.v0.3+json"

// Envelope is a DSSE envelope.
type Envelope struct {
	PayloadType string      `json:"payloadType"`
	Payload     string      `json:"payload"`
	Signatures  []Signature `json:"signatures"`
}

// Signature has no key id, because cosign refuses one that it did not make.
type Signature struct {
	Sig string `json:"sig"`
}

// Signer is a private key, wherever it is kept.
type Signer struct {
	Public crypto.PublicKey
	Sign   func(message []byte) ([]byte, error)
}

// NewSigner adapts the SignMessage method of one of sigstore's signers.
func NewSigner[Option any](public crypto.PublicKey, signMessage func(io.Reader, ...Option) ([]byte, error)) Signer {
	return Signer{public, func(message []byte) ([]byte, error) { return signMessage(bytes.NewReader(message)) }}
}

// message is DSSE's pre-authentication encoding.
func message(payloadType string, payload []byte) []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(payloadType), payloadType, len(payload), payload)
}

// Envelope signs a payload.
func (s Signer) Envelope(payloadType string, payload []byte) (Envelope, error) {
	signature, err := s.Sign(message(payloadType, payload))
	if err != nil {
		return Envelope{}, fmt.Errorf("signing: %w", err)
	}
	encode := base64.StdEncoding.EncodeToString
	return Envelope{payloadType, encode(payload), []Signature{{encode(signature)}}}, nil
}

type bundle struct {
	MediaType string `json:"mediaType"`
	Material  struct {
		PublicKey struct {
			Hint string `json:"hint"`
		} `json:"publicKey"`
	} `json:"verificationMaterial"`
	Envelope Envelope `json:"dsseEnvelope"`
}

// Bundle signs a statement, and returns a Sigstore bundle in JSON.
func (s Signer) Bundle(statement []byte) (_ []byte, err error) {
	b := bundle{MediaType: bundleType}
	b.Material.PublicKey.Hint = Hint(s.Public)
	if b.Envelope, err = s.Envelope(StatementType, statement); err != nil {
		return nil, err
	}
	return json.Marshal(&b)
}

// Hint names a public key as cosign does: by the SHA-256 of its PKIX form, in base64. It is empty for an unknown kind
// of key.
func Hint(public crypto.PublicKey) string {
	der, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return ""
	}
	digest := sha256.Sum256(der)
	return base64.StdEncoding.EncodeToString(digest[:])
}

// Signed is a statement with one signature, which has not been checked.
type Signed struct {
	Statement []byte
	// Hint is the signer's word on which key it used.
	Hint      string
	signature []byte
}

// ParseBundle reads a Sigstore bundle that holds an in-toto statement.
func ParseBundle(raw []byte) (*Signed, error) {
	var b bundle
	switch err := json.Unmarshal(raw, &b); {
	case err != nil || !strings.HasPrefix(b.MediaType, "application/vnd.dev.sigstore.bundle"):
		return nil, errors.New("is not a Sigstore bundle")
	case b.Envelope.PayloadType != StatementType:
		return nil, errors.New("holds no DSSE envelope of an in-toto statement")
	case len(b.Envelope.Signatures) != 1:
		return nil, fmt.Errorf("has %d signatures, and must have one", len(b.Envelope.Signatures))
	}
	return &Signed{Decode(b.Envelope.Payload), b.Material.PublicKey.Hint, Decode(b.Envelope.Signatures[0].Sig)}, nil
}

// By reports whether the signature is this key's.
func (s *Signed) By(public crypto.PublicKey) bool {
	return Verify(public, StatementType, s.Statement, s.signature)
}

// Verify reports whether signature is a key's over a DSSE payload.
func Verify(public crypto.PublicKey, payloadType string, payload, signature []byte) bool {
	signed := message(payloadType, payload)
	switch public := public.(type) {
	case ed25519.PublicKey:
		return len(public) == ed25519.PublicKeySize && ed25519.Verify(public, signed, signature)
	case *ecdsa.PublicKey:
		digest := sha256.Sum256(signed)
		return ecdsa.VerifyASN1(public, digest[:], signature)
	case *rsa.PublicKey:
		digest := sha256.Sum256(signed)
		return rsa.VerifyPKCS1v15(public, crypto.SHA256, digest[:], signature) == nil ||
			rsa.VerifyPSS(public, crypto.SHA256, digest[:], signature, nil) == nil
	}
	return false
}

var toRawStandard = strings.NewReplacer("-", "+", "_", "/", "=", "", " ", "", "\n", "", "\r", "")

// Decode reads base64 in either alphabet, as DSSE asks. It returns nil for other text.
func Decode(text string) []byte {
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		decoded, err = base64.RawStdEncoding.DecodeString(toRawStandard.Replace(text))
	}
	if err != nil {
		return nil
	}
	return decoded
}
