package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/huoban-ledger/hbledger/internal/fsync"
)

// WriteFile replaces a file that only its owner may read. A crash leaves the old content or the new.
func WriteFile(path string, content []byte) error {
	return WriteWith(path, func(file *os.File) error {
		_, err := file.Write(content)
		return err
	})
}

// WriteWith is [WriteFile] for content that write makes. If that fails, the old content stays.
func WriteWith(path string, write func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	if err = errors.Join(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return fsync.Dir(filepath.Dir(path))
}

// Size returns how many bytes the files under a folder of the directory have. They may come and go meanwhile.
func Size(folder string) (size uint64) {
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += uint64(info.Size())
			}
		}
		return nil
	})
	return size
}
