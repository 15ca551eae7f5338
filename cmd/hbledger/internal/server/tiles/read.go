package tiles

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Leaves yields the first size leaves in a folder of tiles, several at a time, as a ledger's Leaves does. The folder
// may be of a later head. Only their form is checked: the caller holds them against a head that it trusts.
func Leaves(folder fs.FS, size uint64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for first := uint64(0); first < size; first += fullWidth {
			leaves, err := readLeaves(folder, Tile{Entries, first / fullWidth, min(size-first, fullWidth)})
			if !yield(leaves, err) || err != nil {
				return
			}
		}
	}
}

// readLeaves takes the narrowest tile that holds those wanted.
func readLeaves(folder fs.FS, wanted Tile) ([]byte, error) {
	for t := wanted; t.Width <= fullWidth; t.Width++ {
		content, err := readFile(folder, t.Path(), t.bytes())
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		leaves, err := t.leaves(content)
		if err != nil {
			return nil, err
		}
		return leaves[:wanted.Width*record.LeafSize], nil
	}
	return nil, fmt.Errorf("the folder has no %s, so it is incomplete or older than the head; `hbledger tiles --out FOLDER` writes one", wanted.Path())
}

// readFile stops one byte past the limit.
func readFile(folder fs.FS, path string, limit int) ([]byte, error) {
	file, err := folder.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(limit)+1))
}
