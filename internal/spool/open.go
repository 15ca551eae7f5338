package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/huoban-ledger/hbledger/internal/fsync"
)

// Open takes the spool in dir for this process, creating it if need be, with the events that were left in it.
// It also returns the damage that is known, now or from earlier, each as an error that wraps [ErrDamaged].
func Open(dir string, limit int64, sync bool) (s *Spool, damage []error, err error) {
	if dir, err = filepath.Abs(dir); err != nil { // the program may change its working directory
		return nil, nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, fmt.Errorf("create the spool: %w", err)
	}
	s = &Spool{dir: dir, limit: limit, sync: sync, lock: flock.New(filepath.Join(dir, "lock"))}
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, nil, fmt.Errorf("lock the spool %s: %w", dir, err)
	}
	if !locked {
		return nil, nil, fmt.Errorf("%w: %s; give each process a spool folder of its own", ErrInUse, dir)
	}
	if err = s.recover(); err == nil {
		err = s.recoverHeld()
	}
	if err == nil {
		damage, err = s.knownDamage()
	}
	if err == nil && sync {
		err = fsync.Dir(filepath.Dir(dir))
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("open the spool: %w", err), s.closeActive(), s.lock.Unlock())
	}
	return s, damage, nil
}

// Abandoned reports whether the spool in dir holds events and no process has it open.
func Abandoned(dir string) bool {
	if !hasEvents(dir) {
		return false
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	defer lock.Close()
	free, _ := lock.TryLock()
	return free
}

func hasEvents(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return strings.HasSuffix(entry.Name(), suffix) || strings.HasPrefix(entry.Name(), heldPrefix)
	})
}

func (s *Spool) recover() error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	var names []int64
	for _, entry := range entries {
		digits, isSegment := strings.CutSuffix(entry.Name(), suffix)
		name, err := strconv.ParseUint(digits, 16, 62)
		if !isSegment || len(digits) != 16 || err != nil {
			continue
		}
		path := filepath.Join(s.dir, entry.Name())
		if err := checkVersion(path); err != nil {
			return err
		}
		names, s.segments = append(names, int64(name)), append(s.segments, &segment{path: path})
	}
	for i, segment := range s.segments {
		if i > 0 && names[i] > s.nextName {
			note := fmt.Sprintf("%d bytes of events are missing before %s\n", names[i]-s.nextName, filepath.Base(segment.path))
			if _, err := s.setAside([]byte(note)); err != nil {
				return err
			}
		}
		if i == len(s.segments)-1 {
			if err := mendTail(segment.path); err != nil {
				return err
			}
		}
		info, err := os.Stat(segment.path)
		if err != nil {
			return err
		}
		segment.start, segment.end = s.end, s.end+info.Size()
		s.end, s.nextName = segment.end, names[i]+info.Size()
	}
	// A segment that was cut off before its header ended would share its name with the next.
	if last := len(s.segments) - 1; last >= 0 && s.segments[last].start == s.end {
		path := s.segments[last].path
		s.segments = s.segments[:last]
		return os.Remove(path)
	}
	return nil
}

func checkVersion(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 64))
	if err != nil {
		return err
	}
	line, _, _ := strings.Cut(string(start), "\n")
	if version, err := strconv.Atoi(strings.TrimPrefix(line, magic)); err == nil && version > 1 && strings.HasPrefix(line, magic) {
		return fmt.Errorf("%s has format version %d, from a later release; send its events with that release", path, version)
	}
	return nil
}

// mendTail makes the last segment end with a whole line, so that only damage leaves any segment without one.
func mendTail(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	whole := bytes.LastIndexByte(content, '\n') + 1
	tail := content[whole:]
	if len(tail) == 0 {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	// Zeros are a mapped segment's unused room, or what a power loss kept from being written.
	tail = bytes.TrimRight(tail, "\x00")
	if len(tail) > 0 && eventIn(tail[:len(tail)-1]) != nil { // only the line feed is wrong
		tail = tail[:len(tail)-1]
	}
	if eventIn(tail) == nil && torn(tail) {
		err = file.Truncate(int64(whole))
	} else if err = file.Truncate(int64(whole + len(tail))); err == nil { // a whole event, or damage for Read to report
		_, err = file.WriteAt([]byte("\n"), int64(whole+len(tail)))
	}
	return errors.Join(err, file.Sync(), file.Close())
}
