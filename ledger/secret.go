package ledger

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"sync"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// secret makes salts and index digests. Without it, nothing that outlives an erasure confirms a guess at the content.
type secret struct {
	salts cipher.Block
	macs  sync.Pool
}

func newSecret(material []byte) (*secret, error) {
	if len(material) < 32 {
		return nil, errors.New("a ledger's secret needs at least 32 bytes")
	}
	keys, err := hkdf.Key(sha256.New, material, nil, "hbledger secret v1", 64)
	if err != nil {
		return nil, err
	}
	s := &secret{macs: sync.Pool{New: func() any { return hmac.New(sha256.New, keys[32:]) }}}
	s.salts, err = aes.NewCipher(keys[:32])
	return s, err
}

// salt sets the salt of a position: that block of the AES-CTR key stream.
func (s *secret) salt(into *record.Salt, position uint64) {
	*into = record.Salt{}
	binary.BigEndian.PutUint64(into[8:], position)
	s.salts.Encrypt(into[:], into[:])
}

// digest is a keyed digest. No sender can search for a collision, so 128 bits are enough.
type digest [16]byte

func (s *secret) digest(content []byte, names ...string) digest {
	mac := s.macs.Get().(hash.Hash)
	defer s.macs.Put(mac)
	prefix := append(make([]byte, 0, 160), byte(len(names)))
	for _, name := range names {
		prefix = append(binary.AppendUvarint(prefix, uint64(len(name))), name...)
	}
	mac.Reset()
	mac.Write(prefix)
	mac.Write(content)
	return digest(mac.Sum(prefix[:0]))
}

// check is stored, so that the wrong secret is noticed before it salts a record.
func (s *secret) check() digest { return s.digest(nil, "check") }

// IndexDigest returns a digest of text under the ledger's secret, for the keys of an index that is kept beside the
// ledger. Keys can outlive an erasure, and without the secret these confirm no guess at the text.
func (l *Ledger) IndexDigest(text string) [16]byte { return l.secret.digest([]byte(text), "index") }
