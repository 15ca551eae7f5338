package hookspool

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
)

// DigestKey returns this spool's secret for the digests of what is never recorded. If it is lost, a call that is tried again
// needs a new approval.
func (s Spool) DigestKey() ([]byte, error) {
	if err := s.Create(); err != nil {
		return nil, err
	}
	path, lock := s.path("digest-key"), s.Lock("digest-key-lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	if key, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key := []byte(rand.Text())
	return key, datadir.WriteFile(path, key)
}
