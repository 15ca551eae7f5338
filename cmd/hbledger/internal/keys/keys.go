// Package keys finds a signing key by its reference: the path of a PEM file, plain or encrypted as cosign does it,
// or the URI of a key in a KMS, which is reached through a sigstore-kms-<scheme> plugin on PATH. It also
// reads the heads and public keys that an auditor has saved.
package keys

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"golang.org/x/term"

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

// Generate makes an Ed25519 key and returns it as PEM: encrypted as cosign does it, unless password is nil.
func Generate(password []byte) (ed25519.PublicKey, []byte, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	if password == nil {
		der, err := x509.MarshalPKCS8PrivateKey(private)
		return public, cryptoutils.PEMEncode(cryptoutils.PrivateKeyPEMType, der), err
	}
	der, err := cryptoutils.MarshalPrivateKeyToEncryptedDER(private, cryptoutils.StaticPasswordFunc(password))
	return public, cryptoutils.PEMEncode(cryptoutils.EncryptedSigstorePrivateKeyPEMType, der), err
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

// Pair names the files of a key's two halves.
type Pair struct {
	Private string `json:"privateKeyFile"`
	Public  string `json:"publicKeyFile"`
}

// WritePair makes a key in NAME.key and NAME.pub, and overwrites no file. Unless plain is set, it asks for a password.
func WritePair(name string, plain bool) (files Pair, err error) {
	if InKMS(name) {
		return files, errors.New("make a key in a KMS with that KMS's own tools; `hbledger key show --key URI` then prints its public half")
	}
	name = strings.TrimSuffix(name, ".key")
	files = Pair{name + ".key", name + ".pub"}
	for _, path := range []string{files.Private, files.Public} {
		if _, err := os.Lstat(path); err == nil {
			return files, fmt.Errorf("%s exists, and a key is never overwritten; choose another name", path)
		}
	}
	var password []byte
	if !plain {
		if password, err = Password(files.Private, true); err != nil {
			return files, fmt.Errorf("%w. To leave the key unencrypted, give --no-password", err)
		}
	}
	public, private, err := Generate(password)
	if err != nil {
		return files, err
	}
	publicPEM, err := cryptoutils.MarshalPublicKeyToPEM(public)
	if err != nil {
		return files, err
	}
	if err := createFile(files.Private, private, 0o600); err != nil {
		return files, err
	}
	if err := createFile(files.Public, publicPEM, 0o644); err != nil {
		return files, errors.Join(err, os.Remove(files.Private))
	}
	return files, nil
}

func createFile(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// PasswordVariable is the environment variable that cosign takes a key's password from.
const PasswordVariable = "COSIGN_PASSWORD"

// Password returns the password of the named key, which may be empty but is never nil. Piped input is not read for
// it, since that may hold a command's events.
func Password(name string, confirm bool) ([]byte, error) {
	if password, set := os.LookupEnv(PasswordVariable); set {
		return []byte(password), nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return nil, fmt.Errorf("%s needs a password, and there is no terminal to ask at; set %s", name, PasswordVariable)
	}
	password, err := prompt(fmt.Sprintf("Password for %s: ", name))
	if err != nil || !confirm {
		return password, err
	}
	again, err := prompt("The same again: ")
	if err == nil && !bytes.Equal(password, again) {
		err = errors.New("the two passwords differ")
	}
	return password, err
}

func prompt(question string) ([]byte, error) {
	fmt.Fprint(os.Stderr, question)
	defer fmt.Fprintln(os.Stderr)
	password, err := term.ReadPassword(int(os.Stdin.Fd()))
	return append([]byte{}, password...), err
}
