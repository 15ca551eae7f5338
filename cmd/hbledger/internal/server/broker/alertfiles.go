package broker

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/minio/highwayhash"
	"github.com/nats-io/nats-server/v2/server"
)

// This file is all that hbledger knows of the embedded server's files, and it is needed because the server's API lacks
// three things. It passes over a damaged message in silence. It keeps the bytes of a message that a limit has removed.
// And it overwrites a deleted message only by writing its whole block again, once for each message.
//
// A stream's messages lie in blocks named N.blk. A block is a row of entries, with numbers in little-endian order:
//
//	4  length of the entry; the top bit says that the message has headers
//	8  sequence; the top bit marks an erased message, and the next a tombstone, which says that an earlier one is deleted
//	8  time
//	2  length of the subject
//	   subject, length of the headers in 4 bytes if there are any, headers, data
//	8  HighwayHash of all but the lengths, under a key made from the stream's name and N
//
// No entry is overwritten unless its checksum comes out here as the server made it, so a server with another format
// fails the tests and harms no file.
const (
	entryHeaderBytes = 22
	checksumBytes    = 8
	headersBit       = 1 << 31
	erasedBit        = 1 << 63
	tombstoneBit     = 1 << 62
)

func (e *Embedded) alertsPath(names ...string) string {
	return filepath.Join(e.dir, server.JetStreamStoreDir, alertsAccount, "streams", AlertsStream, filepath.Join(names...))
}

func (e *Embedded) blockPath(number int) string {
	return e.alertsPath("msgs", fmt.Sprint(number, ".blk"))
}

func (e *Embedded) hasAlertFiles() bool {
	_, err := os.Stat(e.alertsPath())
	return err == nil
}

// RemoveAlerts removes the stream of alerts from the folder of an embedded server that is not running.
func RemoveAlerts(dir string) error { return os.RemoveAll((&Embedded{dir: dir}).alertsPath()) }

// removeHalfWritten removes the copies of blocks that a kill has left. The server would keep them for ever.
func removeHalfWritten(dir, account string) (err error) {
	for _, pattern := range []string{"*.tmp", "*.new"} {
		names, _ := fs.Glob(os.DirFS(dir), path.Join(server.JetStreamStoreDir, account, "streams/*/msgs", pattern)) // the pattern is valid
		for _, name := range names {
			err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}

// whileAlertsClosed closes the stream of alerts, changes its files, and reads them again. Clients stay connected.
func (e *Embedded) whileAlertsClosed(change func() error) error {
	account := e.accounts.alerts
	if account.JetStreamEnabled() {
		if err := account.DisableJetStream(); err != nil {
			return err
		}
	}
	return errors.Join(change(), account.EnableJetStream(nil, nil))
}

func (e *Embedded) removeAlerts() error {
	return e.whileAlertsClosed(func() error { return RemoveAlerts(e.dir) })
}

// emptyAlerts replaces all blocks by a tombstone for the last sequence, which is how the server itself keeps that.
func (e *Embedded) emptyAlerts(last uint64) error {
	return e.whileAlertsClosed(func() error {
		if err := errors.Join(os.RemoveAll(e.alertsPath("msgs")), os.Mkdir(e.alertsPath("msgs"), 0o700)); err != nil || last == 0 {
			return err
		}
		tombstone := make(blockEntry, entryHeaderBytes+checksumBytes)
		tombstone.blank(blockHash(1), last|tombstoneBit, time.Now().UnixNano())
		return os.WriteFile(e.blockPath(1), tombstone, 0o600)
	})
}

func blockHash(number int) hash.Hash {
	key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", AlertsStream, number))
	digest, _ := highwayhash.New64(key[:]) // which fails only for a key of another length
	return digest
}

type blockEntry []byte

func (e blockEntry) sequence() uint64 { return binary.LittleEndian.Uint64(e[4:]) }

// checksum returns what the entry must end with, or nil if its lengths do not fit.
func (e blockEntry) checksum(digest hash.Hash) []byte {
	subjectEnd, end := entryHeaderBytes+int(binary.LittleEndian.Uint16(e[20:])), len(e)-checksumBytes
	rest := subjectEnd
	if binary.LittleEndian.Uint32(e)&headersBit != 0 {
		rest += 4
	}
	if rest > end {
		return nil
	}
	digest.Reset()
	digest.Write(e[4:20])
	digest.Write(e[entryHeaderBytes:subjectEnd])
	digest.Write(e[rest:end])
	return digest.Sum(nil)
}

// intact also checks the length of the headers, which the checksum leaves out.
func (e blockEntry) intact(digest hash.Hash) bool {
	if !bytes.Equal(e.checksum(digest), e[len(e)-checksumBytes:]) {
		return false
	} else if binary.LittleEndian.Uint32(e)&headersBit == 0 {
		return true
	}
	rest := e[entryHeaderBytes+int(binary.LittleEndian.Uint16(e[20:])):]
	return uint64(binary.LittleEndian.Uint32(rest)) == uint64(bytes.Index(rest[4:], []byte("\r\n\r\n"))+4)
}

// blank makes it an entry without content.
func (e blockEntry) blank(digest hash.Hash, sequence uint64, time int64) {
	clear(e)
	binary.LittleEndian.PutUint32(e, uint32(len(e)))
	binary.LittleEndian.PutUint64(e[4:], sequence)
	binary.LittleEndian.PutUint64(e[12:], uint64(time))
	copy(e[len(e)-checksumBytes:], e.checksum(digest))
}

// ErrAlertsDamaged says that the stream of alerts has lost some, or cannot read them.
var ErrAlertsDamaged = errors.New("the stream of alerts is damaged")

// CheckFiles reads all files of the embedded server's stream, and overwrites what they still hold of alerts that are
// gone from it. It returns the sequences of the others, in order, up to last. Alerts may be added meanwhile, but not deleted.
func (a *Alerts) CheckFiles(ctx context.Context) (held []uint64, last uint64, err error) {
	// Twice, since a batch may be counted a moment before it is written.
	for range 2 {
		if held, last, err = a.checkFilesOnce(ctx); !errors.Is(err, ErrAlertsDamaged) {
			break
		}
	}
	return held, last, err
}

func (a *Alerts) checkFilesOnce(ctx context.Context) ([]uint64, uint64, error) {
	before, err := a.State(ctx)
	if err != nil {
		return nil, 0, err
	}
	files, err := os.ReadDir(a.options.Broker.alertsPath("msgs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	var numbers []int
	for _, file := range files {
		if number, err := strconv.Atoi(strings.TrimSuffix(file.Name(), ".blk")); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	sweep := blockSweep{state: before, deleted: map[uint64]bool{}}
	for i, number := range slices.Backward(numbers) { // a tombstone comes after its message
		if err := cmp.Or(sweep.block(a.options.Broker.blockPath(number), blockHash(number), i == len(numbers)-1), context.Cause(ctx)); err != nil {
			return nil, 0, err
		}
	}
	after, err := a.State(ctx)
	if err != nil {
		return nil, 0, err
	}
	held := slices.DeleteFunc(sweep.held, func(sequence uint64) bool { return sequence < after.First })
	if want := after.Held - min(after.Held, after.Last-before.Last); uint64(len(held)) != want {
		return nil, 0, fmt.Errorf("%w: its files hold %d alerts, and it counts %d", ErrAlertsDamaged, len(held), want)
	}
	slices.Reverse(held)
	return held, before.Last, nil
}

// blockSweep goes through blocks, and through each one's entries, from the newest to the oldest.
type blockSweep struct {
	state   AlertsState
	deleted map[uint64]bool
	held    []uint64
	buffer  bytes.Buffer
}

func (s *blockSweep) block(path string, digest hash.Hash, growing bool) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) { // it has made room meanwhile
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	s.buffer.Reset()
	if _, err := s.buffer.ReadFrom(file); err != nil {
		return err
	}
	content := s.buffer.Bytes()
	var entries []blockEntry
	for rest := content; len(rest) > 0; {
		length := entryHeaderBytes + checksumBytes
		if len(rest) >= length {
			length = max(length, int(binary.LittleEndian.Uint32(rest)&^headersBit))
		}
		if length > len(rest) && growing {
			break
		} else if length > len(rest) || !blockEntry(rest[:length]).intact(digest) {
			return fmt.Errorf("%w: %s is not as it was written, at byte %d", ErrAlertsDamaged, path, len(content)-len(rest))
		}
		entries, rest = append(entries, rest[:length]), rest[length:]
	}
	var blanked []blockEntry
	for _, entry := range slices.Backward(entries) {
		switch sequence := entry.sequence(); {
		case sequence&tombstoneBit != 0:
			s.deleted[sequence&^tombstoneBit] = true
		case sequence&erasedBit != 0, sequence > s.state.Last:
		case sequence < s.state.First, s.deleted[sequence]:
			entry.blank(digest, sequence|erasedBit, 0)
			blanked = append(blanked, entry)
		default:
			s.held = append(s.held, sequence)
		}
	}
	if len(blanked) == 0 {
		return nil
	}
	return overwrite(file, content, blanked)
}

// overwrite writes some entries of a block's content to their places. The server may add to the file meanwhile, and
// reads none of these entries. If it has replaced the file since it was opened, the new one is compacted and has none of them.
func overwrite(file *os.File, content []byte, entries []blockEntry) error {
	for _, entry := range entries {
		if _, err := file.WriteAt(entry, int64(cap(content)-cap(entry))); err != nil {
			return err
		}
	}
	return file.Sync()
}
