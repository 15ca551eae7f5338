package keys_test

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/elliptic"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"golang.org/x/text/encoding/unicode"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/keys"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func file(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "a key")
	lt.Must(t, os.WriteFile(path, content, 0o600))
	return path
}

func mustSign(t *testing.T, ref string, public crypto.PublicKey) {
	t.Helper()
	signer, err := keys.Load(ref)
	lt.Must(t, err)
	signed, err := signer.SignMessage(strings.NewReader("message"))
	lt.Must(t, err)
	verifier, err := signature.LoadVerifier(public, crypto.SHA256)
	lt.Must(t, err)
	lt.Must(t, verifier.VerifySignature(bytes.NewReader(signed), strings.NewReader("message")))
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestKeyFilesReadHoweverTheyWereSaved(t *testing.T) {
	public, private, err := keys.Generate(nil)
	lt.Must(t, err)
	publicPEM, err := cryptoutils.MarshalPublicKeyToPEM(public)
	lt.Must(t, err)
	for name, save := range map[string]func(string) string{
		"clean":       func(s string) string { return s },
		"BOM":         func(s string) string { return "\xef\xbb\xbf" + s },
		"CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":          func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"indented":    func(s string) string { return "a comment\n\n  " + strings.ReplaceAll(s, "\n", " \n\n  ") },
		"no last end": strings.TrimSpace,
		"UTF-16": func(s string) string {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return wide
		},
	} {
		t.Run(name, func(t *testing.T) {
			mustSign(t, file(t, []byte(save(string(private)))), public)
			if got, err := keys.ReadPublic(file(t, []byte(save(string(publicPEM))))); err != nil || !public.Equal(got) {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
}

func TestAnEncryptedKeyNeedsItsPassword(t *testing.T) {
	public, private, err := keys.Generate([]byte("right"))
	lt.Must(t, err)
	path := file(t, private)
	t.Setenv(keys.PasswordVariable, "right")
	mustSign(t, path, public)
	t.Setenv(keys.PasswordVariable, "")
	_, err = keys.Load(path)
	wantError(t, err, "the password is wrong")
}

func TestAnECDSAKeySignsButCannotBeTheLedgers(t *testing.T) {
	private, publicPEM, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), nil)
	lt.Must(t, err)
	public, err := keys.ReadPublic(file(t, publicPEM))
	lt.Must(t, err)
	path := file(t, append(cryptoutils.PEMEncode("EC PARAMETERS", []byte{1}), private...))
	mustSign(t, path, public)
	_, err = newDir(t).AddKey(path)
	wantError(t, err, "not an Ed25519 key")
}

func TestAWrongFileIsNamedWithItsCause(t *testing.T) {
	_, private, err := keys.Generate(nil)
	lt.Must(t, err)
	public, err := cryptoutils.MarshalPublicKeyToPEM(ed25519.PublicKey(lt.Key(0).Public))
	lt.Must(t, err)
	for content, cause := range map[string]string{
		string(public):             "is a public key",
		"":                         "holds no private key",
		string(private[:60]):       "holds no private key",
		strings.Repeat("x", 1<<17): "too large",
		string(cryptoutils.PEMEncode("PRIVATE KEY", []byte("x"))):         "damaged",
		string(cryptoutils.PEMEncode("OPENSSH PRIVATE KEY", []byte("x"))): "OpenSSH",
	} {
		_, err := keys.Load(file(t, []byte(content)))
		wantError(t, err, cause)
		wantError(t, err, "a key")
	}
	_, err = keys.ReadPublic(file(t, private))
	wantError(t, err, "is a private key")
}
