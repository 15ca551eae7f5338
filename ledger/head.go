package ledger

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

const headFile = "head"

// headStore is the newest signed head. It is kept in a file beside the store, so that a store that was rolled back
// or lost its log's tail is noticed.
//
// The file is overwritten in place: a head fits in one disk sector and never gets shorter. It is synced before a
// head is handed out, not at every commit, since a head that nobody has seen cannot be contradicted.
type headStore struct {
	mu       sync.Mutex
	signed   []byte
	file     vfs.File
	unsynced bool
	key      record.Key
	signer   signature.Signer
	// awaited are the heads that a restored store has yet to reach, or nil.
	awaited atomic.Pointer[[]record.Head]
}

// Head returns the newest signed head. Its size is at least what Size returned before the call, except in a
// ledger that is read-only or awaits a head, which gives the file as it found it.
func (l *Ledger) Head() ([]byte, error) { return l.checked(l.durableHead()) }

func (l *Ledger) checked(signed []byte, err error) ([]byte, error) {
	if err == nil && l.options.CheckHead != nil {
		err = l.options.CheckHead(signed)
	}
	if err != nil {
		return nil, err
	}
	return signed, nil
}

func (l *Ledger) durableHead() ([]byte, error) {
	l.head.mu.Lock()
	defer l.head.mu.Unlock()
	if len(l.head.signed) == 0 {
		return nil, fmt.Errorf("%w: its head file is missing or empty", ErrDamaged)
	}
	return l.head.signed, l.head.sync()
}

// Awaited returns the newest head that a restored store has yet to reach, if there is one.
func (l *Ledger) Awaited() (head record.Head, waiting bool) {
	if awaited := l.head.awaited.Load(); awaited != nil {
		return (*awaited)[len(*awaited)-1], true
	}
	return record.Head{}, false
}

// openHead opens the head file, and signs what a crash left unsigned.
func (l *Ledger) openHead() error {
	if err := l.head.open(l.options); err != nil {
		return fmt.Errorf("opening the head file: %w", err)
	}
	if s := l.committed.Load(); s.Tree.Size > 0 {
		return l.publish(s)
	}
	return nil
}

// publish shows a durable state to readers. Under the head's lock, so that none gets a head without its records or
// records without their head.
func (l *Ledger) publish(s *state) error {
	l.head.mu.Lock()
	defer l.head.mu.Unlock()
	l.committed.Store(s)
	if awaited := l.head.awaited.Load(); awaited != nil {
		if err := l.compareHeads(s, *awaited); err != nil {
			return withRecoveryHint(err)
		}
		if _, waiting := l.Awaited(); waiting {
			return nil
		}
	}
	return l.head.signAndWrite(l.options, s)
}

// checkHeads compares the store with its own tree, the kept head and the anchor. A head counts only with its signature,
// or whoever can write the files could have the next start sign another history.
func (l *Ledger) checkHeads(s *state) error {
	var heads []record.Head
	add := func(file string, signed []byte) error {
		head, err := record.ParseHead(signed)
		if err != nil {
			return fmt.Errorf("its %s file is missing or unreadable", file)
		}
		if _, err := record.OpenHead(signed, s.Key); err != nil { // an earlier key may have signed it
			if err := cmp.Or(l.recoverChains(s), l.CheckSignature(signed)); err != nil {
				return fmt.Errorf("its %s file is not as it was written: %w", file, err)
			}
		}
		heads = append(heads, head, s.head())
		return nil
	}
	// The first head is synced, so only a crash right after genesis leaves none.
	if len(l.head.signed) > 0 || s.Tree.Size > 1 && !l.options.Restored {
		if err := add("head", l.head.signed); err != nil {
			return err
		}
	}
	if l.options.Anchor != nil {
		if err := add("anchor", l.options.Anchor); err != nil {
			return err
		}
	}
	slices.SortFunc(heads, func(a, b record.Head) int { return cmp.Compare(a.Size, b.Size) })
	if err := l.compareHeads(s, heads); err != nil {
		return err
	}
	if awaited, waiting := l.Awaited(); waiting && !l.options.Restored {
		return fmt.Errorf("the store has %d records but a head was signed for %d, so the store was rolled back or cut", s.Tree.Size, awaited.Size)
	}
	return nil
}

// compareHeads checks the store against those of the heads, sorted by size, that it has reached, and awaits the rest.
func (l *Ledger) compareHeads(s *state, heads []record.Head) error {
	for i, head := range heads {
		if err := l.CheckConsistent(head); err != nil {
			return err
		}
		if head.Size > s.Tree.Size {
			l.head.awaited.Store(new(heads[i:]))
			return nil
		}
	}
	l.head.awaited.Store(nil)
	return nil
}

// CheckConsistent says why a head is of another ledger or history. One of more records than the ledger has cannot be told.
func (l *Ledger) CheckConsistent(head record.Head) error {
	if origin := l.Origin(); origin != "" && head.Origin != origin {
		return fmt.Errorf("the head is of the ledger %q, and this is %q", head.Origin, origin)
	}
	if head.Size > l.Size() {
		return nil
	}
	root, err := l.Root(head.Size)
	if err == nil && root != head.Root {
		return fmt.Errorf("its first %d records are not those of the head", head.Size)
	}
	return err
}

// CheckSignature says why a head was not signed by the ledger's key. One of more records than the ledger has passes if
// it names another key, which a later record may bring in.
func (l *Ledger) CheckSignature(signed []byte) error {
	head, err := record.ParseHead(signed)
	if err != nil {
		return err
	}
	var key record.Key
	for r, err := range l.DecodeRun(record.KeysChain()) {
		switch {
		case err != nil:
			return err
		case r.Act == nil || r.Position >= max(head.Size, 1):
		case r.Act.Genesis != nil:
			key = r.Act.Genesis.Key
		case r.Act.Rotation != nil:
			key = r.Act.Rotation.Key
		}
	}
	if _, err = record.OpenHead(signed, key); head.Size > l.Size() && !key.IsNamedIn(signed, l.Origin()) {
		return nil
	}
	return err
}

// SetHeadAside renames the head file of the ledger in dir. With [Options.Restored] the ledger then signs a new one.
func SetHeadAside(dir string) error {
	files := Options{}.files()
	err := files.Rename(files.PathJoin(dir, headFile), files.PathJoin(dir, headFile+".damaged"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, syncDir(files, dir))
}

// KeptHead returns the head file of the ledger in dir as it lies, without opening the store, which may be past that.
func KeptHead(dir string) ([]byte, error) {
	var h headStore
	err := h.read(Options{Dir: dir})
	return h.signed, err
}

func (h *headStore) read(options Options) error {
	file, err := options.files().Open(options.files().PathJoin(options.Dir, headFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	h.signed, err = io.ReadAll(io.LimitReader(file, 1<<16))
	return err
}

func (h *headStore) open(options Options) (err error) {
	if h.file, err = options.files().OpenReadWrite(options.files().PathJoin(options.Dir, headFile), vfs.WriteCategoryUnspecified); err != nil {
		return err
	}
	h.unsynced = true // the last process may have ended before it synced
	return syncDir(options.files(), options.Dir)
}

// signAndWrite signs the head of s, which must be durable, and writes it to the file.
func (h *headStore) signAndWrite(options Options, s *state) (err error) {
	if kept, err := record.ParseHead(h.signed); err == nil && kept == s.head() {
		return nil
	}
	if h.signer == nil || !h.key.Equal(s.Key) {
		if h.signer, err = options.Signer(s.Key); err != nil {
			return fmt.Errorf("loading the signing key: %w", err)
		}
		h.key = s.Key
	}
	signed, err := s.head().Sign(s.Key, func(message []byte) ([]byte, error) { return h.signer.SignMessage(bytes.NewReader(message)) })
	if err != nil {
		return fmt.Errorf("signing the head: %w", err)
	}
	if _, err := h.file.WriteAt(bytes.Clone(signed), 0); err != nil { // a vfs.File may alter what it is given
		return fmt.Errorf("writing the head: %w", err)
	}
	first := len(h.signed) == 0
	if h.signed, h.unsynced = signed, true; first {
		return h.sync()
	}
	return nil
}

func (h *headStore) sync() error {
	if h.unsynced {
		if err := h.file.Sync(); err != nil {
			return fmt.Errorf("syncing the head: %w", err)
		}
		h.unsynced = false
	}
	return nil
}

func (h *headStore) close() error {
	if h.file == nil {
		return nil
	}
	return errors.Join(h.sync(), h.file.Close())
}
