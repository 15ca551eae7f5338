package ledger

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

func nodeKey(level int, index uint64) []byte { return key(prefixNode, []byte{byte(level)}, index) }

// Root returns the root of the tree over the first size records.
func (l *Ledger) Root(size uint64) (record.Hash, error) {
	if err := l.checkSize(size); err != nil {
		return record.Hash{}, err
	}
	root, err := tlog.TreeHash(int64(size), tlog.HashReaderFunc(l.readHashes))
	return record.Hash(root), err
}

// ProveInclusion returns the RFC 6962 proof that the leaf at position is in the tree of this size.
func (l *Ledger) ProveInclusion(position, size uint64) ([]record.Hash, error) {
	if err := l.checkSize(size); err != nil {
		return nil, err
	}
	return hashes(tlog.ProveRecord(int64(size), int64(position), tlog.HashReaderFunc(l.readHashes)))
}

// ProveConsistency returns the RFC 6962 proof that the tree of size newer extends that of size older.
func (l *Ledger) ProveConsistency(older, newer uint64) ([]record.Hash, error) {
	if err := l.checkSize(newer); err != nil {
		return nil, err
	}
	return hashes(tlog.ProveTree(int64(newer), int64(older), tlog.HashReaderFunc(l.readHashes)))
}

// Node returns the root of the complete subtree of 2^level leaves that has this index on its level.
func (l *Ledger) Node(level int, index uint64) (record.Hash, error) {
	if level < 0 || level > 62 || index >= l.Size()>>level {
		return record.Hash{}, fmt.Errorf("the tree has no complete node %d on level %d", index, level)
	}
	if level >= storedLevel {
		value, _, err := get(l.db, nodeKey(level, index))
		if err != nil {
			return record.Hash{}, err
		}
		return hashOf(value)
	}
	var subtree record.Tree
	err := l.eachLeaves(index<<level, (index+1)<<level, func(leaves []byte) bool {
		for ; len(leaves) > 0; leaves = leaves[record.LeafSize:] {
			subtree.Add(record.Hash(tlog.RecordHash(leaves[:record.LeafSize])), nil)
		}
		return true
	})
	if err == nil && subtree.Size != 1<<level {
		err = fmt.Errorf("%w: records from position %d on are missing", ErrDamaged, index<<level)
	}
	return subtree.Root(), err
}

func (l *Ledger) checkSize(size uint64) error {
	if have := l.Size(); size > have {
		return fmt.Errorf("the ledger has %d records, not %d", have, size)
	}
	return nil
}

func (l *Ledger) readHashes(indexes []int64) ([]tlog.Hash, error) {
	found := make([]tlog.Hash, len(indexes))
	for i, stored := range indexes {
		level, index := tlog.SplitStoredHashIndex(stored)
		hash, err := l.Node(level, uint64(index))
		if err != nil {
			return nil, err
		}
		found[i] = tlog.Hash(hash)
	}
	return found, nil
}

func hashes[Proof ~[]tlog.Hash](proof Proof, err error) ([]record.Hash, error) {
	converted := make([]record.Hash, len(proof))
	for i, hash := range proof {
		converted[i] = record.Hash(hash)
	}
	return converted, err
}
