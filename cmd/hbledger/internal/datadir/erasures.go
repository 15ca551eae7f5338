package datadir

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"

	"github.com/huoban-ledger/hbledger/internal/fsync"
)

// LogErasures appends JSON objects to the log of erasures. It lies outside the ledger's folder so that a restore can
// apply them again even if that folder is unreadable.
func (d Dir) LogErasures(objects [][]byte) error {
	lines := []byte("\n") // which ends a line that a crash has cut
	for _, object := range objects {
		lines = append(append(lines, AddChecksum(object)...), '\n')
	}
	file, err := os.OpenFile(d.Path(erasuresFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Sync(), file.Close(), fsync.Dir(string(d)))
}

// LogsErasures reports whether the directory has such a log. Version 1.0.0 kept none.
func (d Dir) LogsErasures() bool { return d.has(erasuresFile) }

// LoggedErasures yields what [Dir.LogErasures] was given, some of it more than once. It goes on after a damaged line.
func (d Dir) LoggedErasures() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		file, err := os.Open(d.Path(erasuresFile))
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				yield(nil, err)
			}
			return
		}
		defer file.Close()
		lines := bufio.NewScanner(file)
		lines.Buffer(nil, 16<<20) // twice the largest act
		for number := 1; lines.Scan(); number++ {
			if len(lines.Bytes()) == 0 {
				continue
			}
			object, err := RemoveChecksum(lines.Bytes())
			if err != nil {
				err = fmt.Errorf("line %d of %s %w: %w", number, file.Name(), ErrDamaged, err)
			}
			if !yield(object, err) {
				return
			}
		}
		if lines.Err() != nil {
			yield(nil, lines.Err())
		}
	}
}

// notErasedFile is in a copy of the ledger from which erased content could not be removed, and says why.
const notErasedFile = "not-erased"

// MarkNotErased has [Dir.NotErased] of the directory around this copy report it, until the copy is deleted.
func (d Dir) MarkNotErased(cause error) error {
	return WriteFile(d.Path(notErasedFile), []byte(cause.Error()+"\n"))
}

// NotErased says which copies of the ledger may still hold erased content.
func (d Dir) NotErased() (problems []error) {
	copies, _ := d.AllCopies()
	for _, dir := range copies {
		if cause, err := os.ReadFile(dir.Path(notErasedFile)); err == nil {
			problems = append(problems, errors.New(string(bytes.TrimSpace(cause))))
		}
	}
	return problems
}
