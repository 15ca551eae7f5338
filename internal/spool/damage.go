package spool

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"github.com/huoban-ledger/hbledger/internal/fsync"
)

const damagedPrefix = "damaged-"

// setAside keeps damaged bytes, or a note on missing ones, in a file that outlives their segment. The file is named
// by its content, so finding the same damage again adds none.
func (s *Spool) setAside(content []byte) (path string, err error) {
	path = filepath.Join(s.dir, fmt.Sprintf("%s%08x", damagedPrefix, crc32.ChecksumIEEE(content)))
	if err = os.MkdirAll(s.dir, 0o700); err != nil {
		return "", fmt.Errorf("keep damaged spool data: %w", err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		_, err = file.Write(content)
		err = errors.Join(err, file.Sync(), file.Close(), fsync.Dir(s.dir))
	}
	if err != nil {
		return "", fmt.Errorf("keep damaged spool data: %w", err)
	}
	return path, nil
}

func (s *Spool) knownDamage() ([]error, error) {
	entries, err := os.ReadDir(s.dir)
	var damage []error
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), damagedPrefix) {
			damage = append(damage, damageIn(filepath.Join(s.dir, entry.Name())))
		}
	}
	return damage, err
}

func damageIn(path string) error {
	return fmt.Errorf("%w, and some events cannot be sent: see %s, and move that file away to end this report", ErrDamaged, path)
}
