package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// Unpack makes a data directory of the backup in dir, which must not exist, verifies it, and marks it as restored.
// known are signed heads from outside.
func (b *Backup) Unpack(ctx context.Context, dir datadir.Dir, known [][]byte) (apiv1.Restored, error) {
	if err := os.Mkdir(string(dir), 0o700); err != nil {
		return apiv1.Restored{}, err
	}
	for _, file := range b.Files {
		content, err := b.read(filesPrefix + file.Name)
		if err != nil {
			return apiv1.Restored{}, fmt.Errorf("the backup is damaged: %w", err)
		}
		path := dir.Path(file.Name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), datadir.WriteFile(path, content)); err != nil {
			return apiv1.Restored{}, err
		}
	}
	secret, err := dir.Secret()
	if err != nil {
		return apiv1.Restored{}, err
	}
	store, err := b.archive.Open(storeEntry)
	if err != nil {
		return apiv1.Restored{}, fmt.Errorf("the backup is damaged: %w", err)
	}
	defer store.Close()
	if err := checkRoom(dir, store); err != nil {
		return apiv1.Restored{}, err
	}
	if err := ledger.Load(ledger.Options{Dir: dir.Ledger(), Secret: secret}, interruptible{ctx, store}, []byte(b.Head)); err != nil {
		return apiv1.Restored{}, err
	}
	return adopt(dir, known, func(l *ledger.Ledger) error {
		if _, err := verify.Ledger(l.Records(0, l.Size()), verify.LedgerOptions{Head: []byte(b.Head)}); err != nil {
			return fmt.Errorf("the backup does not verify: %w", err)
		}
		return nil
	})
}

// checkRoom comes first because Pebble does not give up on a full disk.
func checkRoom(dir datadir.Dir, store fs.File) error {
	const logs = 128 << 20 // the most that is on disk twice
	info, err := store.Stat()
	if err != nil {
		return err
	}
	needed := uint64(info.Size()) + min(uint64(info.Size()), logs)
	if usage, err := vfs.Default.GetDiskUsage(string(dir)); err == nil && usage.TotalBytes > 0 && usage.AvailBytes < needed {
		return fmt.Errorf("the restore needs %d MiB, and the disk has %d free", needed>>20+1, usage.AvailBytes>>20)
	}
	return nil
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(b []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.Reader.Read(b)
}

// Restore puts the backup into dir, whose lock the caller holds. A ledger that is there is set aside, and the heads
// that it knew of count as known. The stream stays, and so do identities and witnesses, which are newer.
func (b *Backup) Restore(ctx context.Context, dir datadir.Dir, known [][]byte) (restored apiv1.Restored, err error) {
	staged, err := dir.Stage()
	if err != nil {
		return apiv1.Restored{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(string(staged))) }()
	if restored, err = b.Unpack(ctx, staged, append(knownIn(dir), known...)); err != nil {
		return apiv1.Restored{}, err
	}
	restored.SetAside, err = dir.TakeOver(staged)
	return restored, err
}

// Adopt marks the ledger in dir as restored, for one that was put back by other means, such as a snapshot of the disk.
func Adopt(dir datadir.Dir, known [][]byte) (apiv1.Restored, error) {
	return adopt(dir, append(knownIn(dir), known...), func(*ledger.Ledger) error { return nil })
}

func adopt(dir datadir.Dir, known [][]byte, check func(*ledger.Ledger) error) (restored apiv1.Restored, err error) {
	secret, err := dir.Secret()
	if err != nil {
		return apiv1.Restored{}, err
	}
	l, err := ledger.Open(ledger.Options{Dir: dir.Ledger(), Secret: secret, ReadOnly: true})
	if err != nil {
		return apiv1.Restored{}, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	if err := check(l); err != nil {
		return apiv1.Restored{}, err
	}
	restored = apiv1.Restored{Origin: l.Origin(), Records: l.Size()}
	var newest []byte
	for _, signed := range known {
		head, err := record.ParseHead(signed)
		if err == nil {
			err = l.CheckConsistent(head)
		}
		if err != nil {
			return apiv1.Restored{}, fmt.Errorf("the copy is not of the history that is known: %w", err)
		}
		if head.Size > max(restored.Awaited, restored.Records) {
			newest, restored.Awaited = signed, head.Size
		}
	}
	if newest != nil {
		if err := dir.SetAnchor(newest); err != nil {
			return apiv1.Restored{}, err
		}
	}
	return restored, dir.MarkRestored()
}

// knownIn returns the heads that a data directory holds. It is read after a disaster, so what is unreadable is left out.
func knownIn(dir datadir.Dir) (heads [][]byte) {
	anchor, _ := dir.Anchor()
	kept, _ := ledger.KeptHead(dir.Ledger())
	found := [][]byte{anchor, kept}
	if witnesses, err := witness.Open(witness.Options{Path: dir.Witnesses()}); err == nil {
		for _, w := range witnesses.List() {
			found = append(found, []byte(w.Head))
		}
	}
	for _, signed := range found {
		if _, err := record.ParseHead(signed); err == nil {
			heads = append(heads, signed)
		}
	}
	return heads
}
