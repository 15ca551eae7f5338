package datadir

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/keys"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// The directory holds either a private key or a reference to one that lies elsewhere.
const (
	privateSuffix   = ".key"
	referenceSuffix = ".ref"
)

// keyPath names a file after its public key, so that the ledger alone says which one is in force, and a rotation
// replaces no file.
func (d Dir) keyPath(key record.Key, suffix string) string {
	return d.Path(keysDir, keys.ID(key)+suffix)
}

// GenerateKey makes a signing key and keeps it in the directory.
func (d Dir) GenerateKey() (record.Key, error) {
	public, pem, err := keys.Generate(nil)
	if err != nil {
		return record.Key{}, err
	}
	key := record.NewKey(public)
	return key, WriteFile(d.keyPath(key, privateSuffix), pem)
}

// AddKey notes where a signing key is found, so that the ledger can use it once it names it. The key stays where it is.
func (d Dir) AddKey(ref string) (_ record.Key, err error) {
	if !keys.InKMS(ref) {
		if ref, err = filepath.Abs(ref); err != nil {
			return record.Key{}, err
		}
		if info, err := os.Stat(ref); err == nil && !info.Mode().IsRegular() {
			return record.Key{}, fmt.Errorf("%s is not a regular file, and the ledger reads its key at every start", ref)
		}
	}
	key, signer, err := loadKey(ref)
	if err != nil {
		return record.Key{}, err
	}
	unlocked.Store(unlockedKey{ref, string(key.Public)}, signer)
	if err := os.MkdirAll(d.Path(keysDir), 0o700); err != nil {
		return record.Key{}, err
	}
	return key, WriteFile(d.keyPath(key, referenceSuffix), []byte(ref+"\n"))
}

// unlocked holds the signers of keys that lie elsewhere, so that a process asks for a password once.
var unlocked sync.Map

type unlockedKey struct{ ref, public string }

const addKeyHint = "give its file or KMS URI to `hbledger key add`"

// Signer returns the signer for one of the ledger's keys.
func (d Dir) Signer(key record.Key) (signature.Signer, error) {
	ref := d.keyPath(key, privateSuffix)
	if content, err := os.ReadFile(d.keyPath(key, referenceSuffix)); err == nil {
		ref = strings.TrimRight(string(content), "\r\n")
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if signer, found := unlocked.Load(unlockedKey{ref, string(key.Public)}); found {
		return signer.(signature.Signer), nil
	}
	found, signer, err := loadKey(ref)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, missingKey(key, ref)
	case err != nil:
		return nil, err
	case !found.Equal(key):
		return nil, fmt.Errorf("%s is now the key %s, and the ledger needs %s; %s", keys.Describe(ref), keys.ID(found), keys.ID(key), addKeyHint)
	}
	if ref != d.keyPath(key, privateSuffix) {
		unlocked.Store(unlockedKey{ref, string(key.Public)}, signer)
	}
	return signer, nil
}

func loadKey(ref string) (record.Key, signature.Signer, error) {
	signer, err := keys.Load(ref)
	if err != nil {
		return record.Key{}, nil, err
	}
	public, err := signer.PublicKey()
	if err != nil {
		return record.Key{}, nil, err
	}
	if public, ok := public.(ed25519.PublicKey); ok {
		return record.NewKey(public), signer, nil
	}
	return record.Key{}, nil, fmt.Errorf("%s is not an Ed25519 key, which signed heads need; `hbledger key generate` makes one", keys.Describe(ref))
}

// checkPrivateKey fails unless the file holds the key that it is named after.
func (d Dir) checkPrivateKey(name string) error {
	// The operator may keep keys of their own here, and nobody is asked for a password for a check.
	content, err := os.ReadFile(d.Path(name))
	if err != nil || bytes.Contains(content, []byte("ENCRYPTED")) || !regexp.MustCompile(`/[0-9a-f]{16}\.`).MatchString(name) {
		return err
	}
	if key, _, err := loadKey(d.Path(name)); err != nil || d.keyPath(key, privateSuffix) != d.Path(name) {
		return fmt.Errorf("%s %w: it does not hold the key that it is named after. Put it back from a backup", d.Path(name), ErrDamaged)
	}
	return nil
}

// CheckHasKey fails if the directory has neither this key nor a reference to it. Unlike [Dir.Signer] it asks no KMS, and
// for no password.
func (d Dir) CheckHasKey(key record.Key) error {
	path := d.keyPath(key, privateSuffix)
	if content, err := os.ReadFile(d.keyPath(key, referenceSuffix)); err == nil {
		path = strings.TrimRight(string(content), "\r\n")
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && !keys.InKMS(path) {
		return missingKey(key, path)
	}
	return nil
}

func missingKey(key record.Key, ref string) error {
	return fmt.Errorf("the signing key %s is not at %s; %s", keys.ID(key), ref, addKeyHint)
}
