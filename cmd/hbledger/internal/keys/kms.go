package keys

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/options"
)

// kmsTimeout ends a plugin that hangs, which would otherwise hold up every commit.
const kmsTimeout = 20 * time.Second

// A scheme becomes part of a program's name, so it holds no path.
var kmsURI = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_+-]*://`)

// InKMS reports whether a reference is a KMS URI and not a path.
func InKMS(ref string) bool { return kmsURI.MatchString(ref) }

// Describe returns a reference as a message may show it: without the rest of a URI, which may hold a PIN.
func Describe(ref string) string {
	if InKMS(ref) {
		return kmsURI.FindString(ref) + "…"
	}
	return ref
}

// kmsSigner checks each signature, since a URI may come to name another key, and a plugin may sign in another way.
type kmsSigner struct {
	scheme   string
	plugin   signature.Signer
	verifier signature.Verifier
}

func loadKMS(uri string) (signature.Signer, error) {
	s := new(kmsSigner)
	s.scheme, _, _ = strings.Cut(uri, "://")
	err := s.call(func(ctx context.Context) (err error) {
		// The plugin would take a deadline given here for that of every later call.
		if s.plugin, err = kms.Get(context.WithoutCancel(ctx), uri, crypto.SHA256); err != nil {
			return err
		}
		public, err := s.plugin.PublicKey(options.WithContext(ctx))
		if err != nil {
			return err
		}
		if _, unhashed := public.(ed25519.PublicKey); unhashed {
			if s.plugin, err = kms.Get(context.WithoutCancel(ctx), uri, crypto.Hash(0)); err != nil {
				return err
			}
		}
		s.verifier, err = signature.LoadVerifier(public, crypto.SHA256)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *kmsSigner) PublicKey(...signature.PublicKeyOption) (crypto.PublicKey, error) {
	return s.verifier.PublicKey()
}

func (s *kmsSigner) SignMessage(message io.Reader, _ ...signature.SignOption) (signed []byte, err error) {
	content, err := io.ReadAll(message)
	if err != nil {
		return nil, err
	}
	err = s.call(func(ctx context.Context) error {
		if signed, err = s.plugin.SignMessage(bytes.NewReader(content), options.WithContext(ctx)); err != nil {
			return err
		}
		if s.verifier.VerifySignature(bytes.NewReader(signed), bytes.NewReader(content)) != nil {
			return errors.New("its signature does not verify under the public key that it gave")
		}
		return nil
	})
	return signed, err
}

// call runs the plugin.
func (s *kmsSigner) call(use func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), kmsTimeout)
	defer cancel()
	defer func() {
		if recover() != nil { // sigstore's client panics on an answer with neither result nor error
			err = fmt.Errorf("the plugin sigstore-kms-%s answered without a result", s.scheme)
		}
	}()
	err = use(ctx)
	if _, missing := errors.AsType[*kms.ProviderNotFoundError](err); missing {
		return fmt.Errorf("a %s:// key needs the plugin sigstore-kms-%[1]s, which is not on PATH", s.scheme)
	} else if err != nil {
		return fmt.Errorf("the plugin sigstore-kms-%s: %w", s.scheme, errors.Join(err, ctx.Err()))
	}
	return nil
}
