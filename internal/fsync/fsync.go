// Package fsync makes a folder's entries durable.
package fsync

import (
	"errors"
	"os"
	"runtime"
)

// Dir syncs a folder, so that the files made, renamed or removed in it stay so after a crash.
func Dir(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder; NTFS journals its entries
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
