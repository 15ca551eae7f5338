package ledger

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2"
)

// Copy writes the store as it stood at one commit, while appending goes on, and returns a signed head that the copy
// covers.
//
// The copy is each key and its value, in order, each after its length as an unsigned LEB128. So it does not depend on
// Pebble's file formats, and holds nothing that was deleted.
func (l *Ledger) Copy(w io.Writer) (head []byte, err error) {
	l.appendMu.Lock() // or the iterator could see a commit that is not durable yet
	var entries *pebble.Iterator
	if head, err = l.durableHead(); errors.Join(err, l.failed) == nil {
		entries, err = l.db.NewIter(nil)
	}
	err = errors.Join(err, l.failed)
	l.appendMu.Unlock()
	if err != nil {
		return nil, err
	}
	defer entries.Close()
	var length []byte
	for valid := entries.First(); valid; valid = entries.Next() {
		value, err := entries.ValueAndErr()
		if err != nil {
			return nil, storeError(err)
		}
		for _, field := range [][]byte{entries.Key(), value} {
			length = binary.AppendUvarint(length[:0], uint64(len(field)))
			if _, err = w.Write(length); err == nil {
				_, err = w.Write(field)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return l.checked(head, storeError(entries.Error()))
}

// Load makes a ledger from what [Ledger.Copy] wrote and returned. It checks nothing but the form: open the ledger
// read-only, and verify it.
func Load(options Options, copied io.Reader, head []byte) (err error) {
	l, err := Create(options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	const batchBytes = 4 << 20
	entries, batch := bufio.NewReader(copied), l.db.NewBatch()
	for {
		key, err := readField(entries)
		if errors.Is(err, io.EOF) {
			break
		}
		var value []byte
		if err == nil {
			value, err = readField(entries)
		}
		if err != nil {
			return fmt.Errorf("reading the copy of the store: %w", err)
		}
		if err = batch.Set(key, value, nil); err == nil && batch.Len() > batchBytes {
			err, batch = commit(batch), l.db.NewBatch()
		}
		if err != nil {
			return err
		}
	}
	if err := commit(batch); err != nil {
		return err
	}
	_, err = l.head.file.WriteAt(append([]byte(nil), head...), 0) // Close syncs it
	return err
}

func readField(r *bufio.Reader) ([]byte, error) {
	const largest = 32 << 20 // twice a chunk
	length, err := binary.ReadUvarint(r)
	if err != nil {
		return nil, err
	} else if length > largest {
		return nil, fmt.Errorf("an entry claims %d bytes", length)
	}
	field := make([]byte, length)
	if _, err = io.ReadFull(r, field); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return field, err
}
