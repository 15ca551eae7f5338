package backup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts/webhook"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// Unpack makes a data directory of the backup in dir, which must not exist, verifies it, and marks it as restored.
// given are signed heads from outside, and found are heads from files that may be damaged.
func (b *Backup) Unpack(ctx context.Context, dir datadir.Dir, given, found [][]byte) (apiv1.Restored, error) {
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
	restored, err := adopt(dir, given, found, func(l *ledger.Ledger) error {
		if _, err := verify.Ledger(l.Records(0, l.Size()), verify.LedgerOptions{Head: []byte(b.Head)}); err != nil {
			return fmt.Errorf("the backup does not verify: %w", err)
		}
		return nil
	})
	if err != nil {
		return apiv1.Restored{}, err
	}
	restored.RevocationsUnread = dir.HasIdentities()
	return restored, dir.MarkRestored()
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

// Restore puts the backup into dir, whose lock the caller holds. A ledger that is there is set aside, the heads that it
// knew of count as known, and what it had erased is erased again before the backup takes its place. The stream stays, and
// so do identities and witnesses, which are newer.
func (b *Backup) Restore(ctx context.Context, dir datadir.Dir, known [][]byte) (restored apiv1.Restored, err error) {
	staged, err := dir.Stage()
	if err != nil {
		return apiv1.Restored{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(string(staged))) }()
	if restored, err = b.Unpack(ctx, staged, known, knownIn(dir)); err != nil {
		return apiv1.Restored{}, err
	}
	if err := EraseAgain(ctx, dir, staged, &restored); err != nil {
		return apiv1.Restored{}, err
	}
	for _, d := range []datadir.Dir{dir, staged} { // either's webhooks may be the ones that stay
		if err := webhook.File(d.Webhooks()).Rewind(restored.Records); err != nil {
			return apiv1.Restored{}, err
		}
	}
	restored.RevocationsUnread = restored.RevocationsUnread && !dir.HasIdentities()
	restored.SetAside, restored.Replaced, err = dir.TakeOver(staged)
	return restored, err
}

// Adopt marks the ledger in dir as restored, for one that was put back by other means, such as a snapshot of the disk.
// That is also the operator's word for a ledger whose head or anchor is damaged, and those are set aside.
func Adopt(ctx context.Context, dir datadir.Dir, known [][]byte) (apiv1.Restored, error) {
	var headDamaged bool
	restored, err := adopt(dir, known, knownIn(dir), func(l *ledger.Ledger) error {
		head, _ := l.Head()
		headDamaged = l.CheckSignature(head) != nil
		if anchor, _ := dir.Anchor(); anchor != nil && l.CheckSignature(anchor) != nil {
			return dir.RemoveAnchor()
		}
		return nil
	})
	if err == nil && headDamaged {
		err = ledger.SetHeadAside(dir.Ledger())
	}
	if err == nil {
		err = errors.Join(EraseAgain(ctx, dir, dir, &restored), webhook.File(dir.Webhooks()).Rewind(restored.Records))
	}
	if err != nil {
		return apiv1.Restored{}, err
	}
	// A snapshot puts the log of erasures and the senders back too.
	restored.ErasuresUnread, restored.RevocationsUnread = true, dir.HasIdentities()
	return restored, dir.MarkRestored()
}

// EraseAgain applies to the ledger in target every erasure that dir still tells of: in its log, in its ledger, and in
// those that were set aside, as by a restore that was killed.
func EraseAgain(ctx context.Context, dir, target datadir.Dir, restored *apiv1.Restored) error {
	copies, err := dir.Copies()
	if err != nil {
		return err
	}
	secret, err := target.Secret()
	if err != nil {
		return err
	}
	var logErr, storeErr error
	stores := 0
	erasures := func(yield func(*ledger.PortableErasure) bool) {
		for line, err := range dir.LoggedErasures() {
			e := new(ledger.PortableErasure)
			if err == nil {
				err = json.Unmarshal(line, e)
			}
			if logErr = cmp.Or(logErr, err); err == nil && !yield(e) {
				return
			}
		}
		for _, name := range append(copies, "") {
			from := datadir.Dir(dir.Path(name))
			if from.Ledger() == target.Ledger() || from == dir.Earlier() || !from.HasStore() {
				continue
			}
			more, err := yieldErasures(from, secret, yield)
			if stores, storeErr = stores+1, cmp.Or(storeErr, err); !more {
				return
			}
		}
	}
	applied, err := ledger.EraseInCopy(ctx, ledger.Options{Dir: target.Ledger(), Secret: secret, Restored: true}, restored.Origin, erasures)
	if err != nil {
		return fmt.Errorf("erasing again what was erased after the backup: %w", err)
	}
	for _, e := range applied {
		restored.ErasedAgain = append(restored.ErasedAgain, cmp.Or(e.Run, apiv1.Strays))
	}
	restored.ErasuresUnread = (stores == 0 || storeErr != nil) && (logErr != nil || !dir.LogsErasures())
	if len(applied) == 0 {
		return nil
	}
	return os.RemoveAll(target.Projections())
}

func yieldErasures(dir datadir.Dir, secret []byte, yield func(*ledger.PortableErasure) bool) (more bool, err error) {
	l, err := ledger.Open(ledger.Options{Dir: dir.Ledger(), Secret: secret, ReadOnly: true})
	if err != nil {
		return true, err
	}
	defer func() { err = cmp.Or(err, l.Close()) }()
	for e, readErr := range l.Erasures() {
		if err = cmp.Or(err, readErr); readErr == nil && !yield(e) {
			return false, err
		}
	}
	return true, err
}

// adopt holds the ledger in dir against the known heads, and makes the newest of those its anchor if it is behind that.
func adopt(dir datadir.Dir, given, found [][]byte, check func(*ledger.Ledger) error) (restored apiv1.Restored, err error) {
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
	// A damaged head would be awaited for ever. One of another ledger says that the backup does not belong here.
	found = slices.DeleteFunc(found, func(signed []byte) bool {
		return l.CheckSignature(signed) != nil && bytes.Contains(signed, []byte("\n— "+l.Origin()+" "))
	})
	for _, signed := range append(found, given...) {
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
		err = dir.SetAnchor(newest)
	}
	return restored, err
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
