package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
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
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder, and journals renames
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
