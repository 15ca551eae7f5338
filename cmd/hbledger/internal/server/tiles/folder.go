package tiles

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/huoban-ledger/hbledger/internal/fsync"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

const (
	lockFile = ".lock"
	// partFile is each file before its rename. There is one, so a crash leaves no litter that the next write misses.
	partFile = ".part"
	// maxHeadBytes leaves room for a hundred cosignatures.
	maxHeadBytes = 1 << 20
)

// ErrForked says that the ledger contradicts the head in the folder.
var ErrForked = errors.New("the ledger does not extend the head in the folder")

// Written says what [Write] did.
type Written struct {
	Origin string `json:"origin"`
	// Before and Records are the sizes of the folder's old head and its new one.
	Before  uint64 `json:"before"`
	Records uint64 `json:"records"`
	Tiles   uint64 `json:"tiles"`
}

// Write brings a folder up to a signed head. fetch returns a tile of that head's tree.
//
// Only new tiles are written, and the head comes last, once they are durable and give its root. So readers, and a
// restart after a crash, find a head whose tiles are all there.
func Write(dir string, signed []byte, fetch func(Tile) ([]byte, error)) (Written, error) {
	head, err := record.ParseHead(signed)
	if err != nil {
		return Written{}, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return Written{}, err
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return Written{}, err
	} else if !locked {
		return Written{}, fmt.Errorf("another process is writing tiles to %s", dir)
	}
	defer lock.Close()

	w := &writer{dir: dir, fetch: fetch, unsynced: map[string]bool{}}
	if err := w.resume(head); err != nil {
		return Written{}, err
	}
	before := w.tree.Size
	if err := w.extend(head); err != nil {
		return Written{}, err
	}
	written := Written{head.Origin, before, head.Size, w.files}
	if before == head.Size && len(signed) < len(w.signed) && bytes.HasPrefix(w.signed, signed) {
		return written, nil // the folder's copy has more cosignatures
	}
	if err := w.sync(); err != nil {
		return Written{}, err
	}
	if err := w.put(HeadPath, signed); err != nil {
		return Written{}, err
	}
	return written, errors.Join(w.sync(), w.prune(before, head.Size))
}

type writer struct {
	dir    string
	fetch  func(Tile) ([]byte, error)
	signed []byte // the folder's old head
	tree   record.Tree
	// partial holds, for each level, the hashes that do not fill a tile yet.
	partial  [64 / height][]byte
	files    uint64
	unsynced map[string]bool // folders
}

// resume takes the ledger's right edge as of the folder's head. It gives that head's root only if there is no fork.
func (w *writer) resume(head record.Head) (err error) {
	path := filepath.Join(w.dir, HeadPath)
	if w.signed, err = readFile(os.DirFS(w.dir), HeadPath, maxHeadBytes); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", w.dir, err)
	}
	old, err := record.ParseHead(w.signed)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	case old.Origin != head.Origin:
		return fmt.Errorf("%s holds the tiles of the ledger %q, and this is %q; give another folder", w.dir, old.Origin, head.Origin)
	case old.Size > head.Size:
		return fmt.Errorf("%w: %s covers %d records, and the ledger has %d. Keep that file as evidence", ErrForked, path, old.Size, head.Size)
	}
	for level := len(w.partial) - 1; level >= 0; level-- {
		t := edge(level, old.Size)
		if t.Width == 0 {
			continue
		}
		if w.partial[level], err = w.fetch(t); err != nil {
			return err
		}
		if err := t.check(w.partial[level]); err != nil {
			return err
		}
		var within record.Tree
		for hashes := w.partial[level]; len(hashes) > 0; hashes = hashes[hashBytes:] {
			within.Add(record.Hash(hashes), nil)
		}
		w.tree.Edge = append(w.tree.Edge, within.Edge...)
	}
	if w.tree.Size = old.Size; w.tree.Root() != old.Root {
		return fmt.Errorf("%w: its first %d records are not those of %s. Keep that file as evidence", ErrForked, old.Size, path)
	}
	return nil
}

// extend fetches the new leaves, and computes the tiles of hashes from them.
func (w *writer) extend(head record.Head) error {
	before := w.tree.Size
	for w.tree.Size < head.Size {
		t := edge(Entries, w.tree.Size)
		held := t.Width
		t.Width = min(head.Size-t.First(), fullWidth)
		if err := w.addEntries(t, held); err != nil {
			return err
		}
	}
	if w.tree.Root() != head.Root {
		return errors.New("the ledger's leaves do not give the root of its head; run `hbledger verify`")
	}
	for level, hashes := range w.partial {
		if t := edge(level, head.Size); t.Width > 0 && t != edge(level, before) {
			if err := w.put(t.Path(), hashes); err != nil {
				return err
			}
		}
	}
	return nil
}

// addEntries writes a tile of entries, of which the tree has the first held already, and each tile that it fills.
func (w *writer) addEntries(t Tile, held uint64) error {
	content, err := w.fetch(t)
	if err != nil {
		return err
	}
	leaves, err := t.leaves(content)
	if err != nil {
		return err
	}
	for i := range t.Width {
		hash := record.Hash(tlog.RecordHash(leaves[i*record.LeafSize:][:record.LeafSize]))
		if i < held {
			if hash != record.Hash(w.partial[0][int(i)*hashBytes:]) {
				return fmt.Errorf("%w: the leaf at position %d has changed; run `hbledger verify`", ErrForked, t.First()+i)
			}
			continue
		}
		w.partial[0] = append(w.partial[0], hash[:]...)
		w.tree.Add(hash, func(level int, _ uint64, root record.Hash) {
			if level%height == 0 {
				w.partial[level/height] = append(w.partial[level/height], root[:]...)
			}
		})
	}
	for level, hashes := range w.partial {
		if len(hashes) == fullWidth*hashBytes {
			if err := w.put(Tile{level, edge(level, w.tree.Size).Index - 1, fullWidth}.Path(), hashes); err != nil {
				return err
			}
			w.partial[level] = hashes[:0]
		}
	}
	return w.put(t.Path(), content)
}

// put replaces a file, which anyone may read, in one step.
func (w *writer) put(name string, content []byte) error {
	path, part := filepath.Join(w.dir, filepath.FromSlash(name)), filepath.Join(w.dir, partFile)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(part, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	for folder := name; folder != "."; {
		folder = filepath.Dir(folder)
		w.unsynced[folder] = true
	}
	w.files++
	return os.Rename(part, path)
}

func (w *writer) sync() (err error) {
	for name := range w.unsynced {
		err = errors.Join(err, fsync.Dir(filepath.Join(w.dir, name)))
	}
	clear(w.unsynced)
	return err
}

// prune removes the partial forms of the tiles that have become full.
func (w *writer) prune(before, size uint64) (err error) {
	for level := Entries; level < len(w.partial); level++ {
		if t := edge(level, before); t.Index < edge(level, size).Index {
			t.Width = fullWidth
			err = errors.Join(err, os.RemoveAll(filepath.Join(w.dir, filepath.FromSlash(t.Path())+".p")))
		}
	}
	return err
}
