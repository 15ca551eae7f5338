package keys

import (
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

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
