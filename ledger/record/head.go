package record

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// Head is the size and Merkle root of a ledger. Signed, it is a C2SP note in tlog-checkpoint form, whose key name
// is the origin.
type Head struct {
	Origin string
	Size   uint64
	Root   Hash
}

func (h Head) text() string {
	return fmt.Sprintf("%s\n%d\n%s\n", h.Origin, h.Size, base64.StdEncoding.EncodeToString(h.Root[:]))
}

// Sign returns the signed note. sign must make an Ed25519 signature under key.
func (h Head) Sign(key Key, sign func(message []byte) ([]byte, error)) ([]byte, error) {
	verifier, err := key.noteVerifier(h.Origin)
	if err != nil {
		return nil, err
	}
	return note.Sign(&note.Note{Text: h.text()}, noteSigner{verifier, sign})
}

type noteSigner struct {
	note.Verifier
	sign func([]byte) ([]byte, error)
}

func (s noteSigner) Sign(message []byte) ([]byte, error) { return s.sign(message) }

// NoteKey returns the key as transparency-log clients and witnesses are given it.
func (k Key) NoteKey(origin string) (string, error) {
	return note.NewEd25519VerifierKey(origin, k.Public)
}

// noteVerifier returns a verifier of the heads that k signs for origin.
func (k Key) noteVerifier(origin string) (note.Verifier, error) {
	text, err := k.NoteKey(origin)
	if err != nil {
		return nil, err
	}
	return note.NewVerifier(text)
}

// CheckOrigin reports an origin that could not name a note's key, or would make a head outgrow a disk sector.
func CheckOrigin(origin string) error {
	const maxOriginBytes = 128
	if origin == "" || len(origin) > maxOriginBytes || strings.ContainsFunc(origin, func(r rune) bool { return r <= ' ' || r == '+' || r > '~' }) {
		return fmt.Errorf("an origin, such as ledger.example.com/prod, has 1 to %d ASCII characters and no space or plus sign", maxOriginBytes)
	}
	return nil
}

// ParseHead reads a signed head without checking any signature.
func ParseHead(signed []byte) (Head, error) {
	text, _, _ := bytes.Cut(signed, []byte("\n\n"))
	if lines := strings.SplitN(string(text), "\n", 4); len(lines) == 3 {
		size, sizeErr := strconv.ParseUint(lines[1], 10, 62)
		root, rootErr := base64.StdEncoding.DecodeString(lines[2])
		if sizeErr == nil && rootErr == nil && len(root) == len(Hash{}) {
			if head := (Head{lines[0], size, Hash(root)}); bytes.HasPrefix(signed, []byte(head.text()+"\n")) {
				return head, nil
			}
		}
	}
	return Head{}, errors.New("not a signed head: want an origin, a size and a base64 root on three lines, a blank line, and a signature")
}

// OpenHead reads a signed head and checks its signature under key.
func OpenHead(signed []byte, key Key) (Head, error) {
	head, err := ParseHead(signed)
	if err != nil {
		return Head{}, err
	}
	verifier, err := key.noteVerifier(head.Origin)
	if err != nil {
		return Head{}, err
	}
	opened, err := note.Open(signed, note.VerifierList(verifier))
	if err != nil || opened.Text != head.text() {
		return Head{}, errors.New("the head is not signed by this key")
	}
	return head, nil
}

// IsNamedIn reports whether a signed head has a signature, valid or not, that claims to be k's for this origin.
func (k Key) IsNamedIn(signed []byte, origin string) bool {
	verifier, err := k.noteVerifier(origin)
	if err == nil {
		_, err = note.Open(signed, note.VerifierList(verifier))
	}
	_, invalid := errors.AsType[*note.InvalidSignatureError](err)
	return err == nil || invalid
}
