package keys_test

import (
	"crypto/ed25519"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/common"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/handler"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/keys"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

const (
	plugin = "sigstore-kms-mock"
	// misbehave is the environment variable that tells the plugin how to fail.
	misbehave = "MOCK_KMS"
)

// TestMain lets the test binary be a KMS plugin too. mock://N is the Nth test key.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != plugin {
		os.Exit(m.Run())
	}
	response, err := answer()
	if err != nil {
		response.ErrorMessage = err.Error()
	}
	_ = handler.WriteResponse(os.Stdout, &response)
}

func answer() (response common.PluginResp, err error) {
	args, err := handler.GetPluginArgs(os.Args)
	if err != nil {
		return response, err
	}
	private := lt.PrivateKey(args.InitOptions.KeyResourceID[0] - '0')
	if args.MethodName == common.PublicKeyMethodName {
		pem, err := cryptoutils.MarshalPublicKeyToPEM(private.Public())
		return common.PluginResp{PublicKey: &common.PublicKeyResp{PublicKeyPEM: pem}}, err
	}
	message, err := io.ReadAll(os.Stdin)
	switch how := os.Getenv(misbehave); {
	case how == "silent":
		return response, nil
	case how == "another key":
		private = lt.PrivateKey(9)
	case how == "down", how == "down for heads" && strings.HasPrefix(string(message), lt.Origin):
		return response, errors.New("the KMS is down")
	case args.InitOptions.HashFunc != 0:
		return response, errors.New("an Ed25519 key takes no hash")
	}
	return common.PluginResp{SignMessage: &common.SignMessageResp{Signature: ed25519.Sign(private, message)}}, err
}

func installPlugin(t *testing.T) {
	self, err := os.Executable()
	lt.Must(t, err)
	dir := t.TempDir()
	lt.Must(t, os.Symlink(self, filepath.Join(dir, plugin)))
	t.Setenv("PATH", dir)
}

func TestAKMSKeySignsThroughItsPlugin(t *testing.T) {
	installPlugin(t)
	public, err := keys.ReadPublic("mock://3")
	if lt.Must(t, err); !ed25519.PublicKey(lt.Key(3).Public).Equal(public) {
		t.Fatalf("got the public key %v", public)
	}
	mustSign(t, "mock://3", public)

	signer, err := keys.Load("mock://3?pin=secret")
	lt.Must(t, err)
	for how, cause := range map[string]string{"down": "the KMS is down", "silent": "without a result", "another key": "does not verify"} {
		t.Setenv(misbehave, how)
		_, err := signer.SignMessage(strings.NewReader("message"))
		if wantError(t, err, cause); err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("the PIN is in %q", err)
		}
	}
	_, err = keys.Load("absent://3")
	wantError(t, err, "sigstore-kms-absent, which is not on PATH")
}
