package verify

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	formats "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// The signature types of C2SP signed-note.
const (
	noteEd25519     = 0x01
	noteCosignature = 0x04
	noteMLDSA       = 0x06
)

// Witness is the public key of a C2SP witness, which cosigns a head only if it extends all that it cosigned before.
type Witness struct {
	name   string
	public [ed25519.PublicKeySize]byte
}

// ParseWitness reads a witness's verifier key, <name>+<id>+<base64>. Witnesses publish the same Ed25519 key under the
// type of a cosignature or that of a plain signature, and both are taken.
func ParseWitness(text string) (Witness, error) {
	name, rest, _ := strings.Cut(strings.TrimSpace(text), "+")
	id, encoded, _ := strings.Cut(rest, "+")
	key, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case name == "PRIVATE":
		return Witness{}, errors.New("that is a witness's private key; give its public one")
	case err != nil || len(key) == 0 || name == "" || strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }):
		return Witness{}, fmt.Errorf("%.80q is not a witness's key, which looks like witness.example.com+1a2b3c4d+BFn…", text)
	case key[0] == noteMLDSA:
		return Witness{}, fmt.Errorf("the key of %s is ML-DSA-44, which this release cannot check; use its Ed25519 key", name)
	case key[0] != noteCosignature && key[0] != noteEd25519 || len(key) != 1+ed25519.PublicKeySize:
		return Witness{}, fmt.Errorf("the key of %s is not an Ed25519 key", name)
	}
	w := Witness{name, [ed25519.PublicKeySize]byte(key[1:])}
	if !strings.EqualFold(id, fmt.Sprintf("%08x", w.id(key[0]))) {
		return Witness{}, fmt.Errorf("the key of %s does not match its id, so part of it was mistyped", name)
	}
	return w, nil
}

// Name is what the witness calls itself.
func (w Witness) Name() string { return w.name }

// String returns the verifier key.
func (w Witness) String() string {
	key := append([]byte{noteCosignature}, w.public[:]...)
	return fmt.Sprintf("%s+%08x+%s", w.name, w.id(noteCosignature), base64.StdEncoding.EncodeToString(key))
}

func (w Witness) id(signatureType byte) uint32 {
	digest := sha256.Sum256(slices.Concat([]byte(w.name), []byte{'\n', signatureType}, w.public[:]))
	return binary.BigEndian.Uint32(digest[:])
}

// Cosignature is a witness's word that, at Time, a head was the largest that it had seen of the ledger.
type Cosignature struct {
	Witness string    `json:"witness"`
	Time    time.Time `json:"time"`
	// Line is the signature as a signed head carries it.
	Line string `json:"-"`
}

// ErrNotWitnessed says that a head lacks a cosignature that was asked for.
var ErrNotWitnessed = errors.New("the head is not witnessed")

// Cosignature returns the witness's cosignature on a signed head. The ledger's own signature is not checked.
func (w Witness) Cosignature(head []byte) (Cosignature, error) {
	verifier, err := formats.NewVerifierForCosignatureV1(w.String())
	if err != nil {
		return Cosignature{}, fmt.Errorf("the key of %s: %w", w.name, err)
	}
	invalid := fmt.Errorf("the cosignature of %s is not valid for it", w.name)
	opened, err := note.Open(head, note.VerifierList(verifier))
	if _, forged := errors.AsType[*note.InvalidSignatureError](err); forged {
		return Cosignature{}, invalid
	} else if err != nil {
		return Cosignature{}, fmt.Errorf("it has no cosignature of %s", w.name)
	}
	const lastWritable = 253402300799 // 9999-12-31T23:59:59Z
	at, err := formats.CoSigV1Timestamp(opened.Sigs[0])
	if err != nil || at.Unix() < 0 || at.Unix() > lastWritable {
		return Cosignature{}, invalid
	}
	return Cosignature{w.name, at.UTC(), "— " + w.name + " " + opened.Sigs[0].Base64 + "\n"}, nil
}

// Witnessed returns the cosignatures that a signed head has of these witnesses. If they are fewer than quorum, the
// error is [ErrNotWitnessed]. A quorum of 0 means all. A key counts once, under however many names it is given.
func Witnessed(head []byte, witnesses []Witness, quorum int) ([]Cosignature, error) {
	var found []Cosignature
	var lacking []string
	cosigned := map[[ed25519.PublicKeySize]byte]bool{}
	for _, w := range witnesses {
		if cosigned[w.public] {
			continue
		}
		cosignature, err := w.Cosignature(head)
		if cosigned[w.public] = err == nil; err == nil {
			found = append(found, cosignature)
		} else {
			lacking = append(lacking, err.Error())
		}
	}
	if quorum == 0 {
		quorum = len(cosigned)
	}
	switch {
	case quorum < 0 || quorum > len(cosigned):
		return nil, fmt.Errorf("a quorum of %d cannot be met by %d witnesses", quorum, len(cosigned))
	case len(found) < quorum:
		return nil, fmt.Errorf("%w (%d of %d needed): %s", ErrNotWitnessed, len(found), quorum, strings.Join(lacking, "; "))
	}
	return found, nil
}
