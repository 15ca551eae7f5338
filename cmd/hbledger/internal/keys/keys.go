// Package keys finds a signing key by its reference: the path of a PEM file, plain or encrypted as cosign does it,
// or the URI of a key in a KMS, which is reached through a sigstore-kms-<scheme> plugin on PATH. It also
// reads the heads and public keys that an auditor has saved.
package keys

import (
	"crypto"
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Load returns the signer of a key. An Ed25519 key signs the message itself, and any other its SHA-256. The password
// of an encrypted file is COSIGN_PASSWORD, or is asked for at the terminal.
func Load(ref string) (signature.Signer, error) {
	if InKMS(ref) {
		return loadKMS(ref)
	}
	content, err := readFile(ref)
	if err != nil {
		return nil, err
	}
	return parse(ref, content)
}

func parse(name string, content []byte) (signature.Signer, error) {
	block := findBlock(content, "PRIVATE KEY")
	switch {
	case block == nil && findBlock(content, "PUBLIC KEY") != nil:
		return nil, fmt.Errorf("%s is a public key; signing needs the private one", name)
	case block == nil:
		return nil, fmt.Errorf("%s holds no private key in PEM form; `hbledger key generate` makes one", name)
	case block.Type == "OPENSSH PRIVATE KEY":
		return nil, fmt.Errorf("%s is an OpenSSH key, and a PKCS #8 or cosign key is needed; `hbledger key generate` makes one", name)
	}
	var secret []byte
	if strings.HasPrefix(block.Type, "ENCRYPTED") || block.Headers["DEK-Info"] != "" {
		var err error
		if secret, err = Password(name, false); err != nil {
			return nil, err
		}
	}
	private, err := cryptoutils.UnmarshalPEMToPrivateKey(pem.EncodeToMemory(block), cryptoutils.StaticPasswordFunc(secret))
	if err != nil && secret != nil {
		return nil, fmt.Errorf("%s: the password is wrong, or the key is damaged: %w", name, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: the private key is damaged: %w", name, err)
	}
	signer, err := signature.LoadSigner(private, crypto.SHA256)
	if err != nil {
		return nil, fmt.Errorf("%s: want an Ed25519, ECDSA or RSA key: %w", name, err)
	}
	return signer, nil
}

// ID is the short name by which people tell a ledger's keys apart.
func ID(key record.Key) string {
	digest := sha256.Sum256(key.Public)
	return hex.EncodeToString(digest[:8])
}

// ErrPrivate says that a private key was given for a public one.
var ErrPrivate = errors.New("a private key")

// ReadPublic reads a public key from a PEM file, or asks a KMS for it.
func ReadPublic(path string) (crypto.PublicKey, error) {
	if InKMS(path) {
		signer, err := loadKMS(path)
		if err != nil {
			return nil, err
		}
		return signer.PublicKey()
	}
	content, err := readFile(path)
	if err != nil {
		return nil, err
	}
	block := findBlock(content, "PUBLIC KEY")
	switch {
	case block == nil && findBlock(content, "PRIVATE KEY") != nil:
		return nil, fmt.Errorf("%s is %w; give the public one, which `hbledger key show --key %[1]s` prints", path, ErrPrivate)
	case block == nil:
		return nil, fmt.Errorf("%s holds no key in PEM form; `hbledger key show` prints the ledger's public one", path)
	}
	public, err := cryptoutils.UnmarshalPEMToPublicKey(pem.EncodeToMemory(block))
	if err != nil {
		return nil, fmt.Errorf("%s: the public key is damaged: %w", path, err)
	}
	return public, nil
}

// findBlock skips blocks of other types, such as the curve's parameters that OpenSSL writes before a key.
func findBlock(content []byte, typeSuffix string) *pem.Block {
	for {
		var block *pem.Block
		if block, content = pem.Decode(content); block == nil || strings.HasSuffix(block.Type, typeSuffix) {
			return block
		}
	}
}

// maxFileBytes is several times the largest RSA key.
const maxFileBytes = 64 << 10

func readFile(path string) ([]byte, error) {
	content, err := textfile.Lines(path, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("reading a key: %w", err)
	}
	return content, nil
}

// PublicHalf takes a reference to either half of a key.
func PublicHalf(ref string) (crypto.PublicKey, error) {
	if public, err := ReadPublic(ref); !errors.Is(err, ErrPrivate) {
		return public, err
	}
	signer, err := Load(ref)
	if err != nil {
		return nil, err
	}
	return signer.PublicKey()
}
