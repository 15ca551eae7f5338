package record

import (
	"crypto/sha256"

	"golang.org/x/mod/sumdb/tlog"
)

// Tree is the right edge of an RFC 6962 tree: enough to add leaves and to give the root.
type Tree struct {
	Size uint64
	// Edge holds the root of one complete subtree for each bit set in Size, largest first.
	Edge []Hash
}

// Add adds a leaf's hash. It calls completed, if given, for each subtree of 2^level leaves that the leaf completes.
func (t *Tree) Add(hash Hash, completed func(level int, index uint64, root Hash)) {
	for level := 1; t.Size>>(level-1)&1 == 1; level++ {
		last := len(t.Edge) - 1
		hash, t.Edge = node(t.Edge[last], hash), t.Edge[:last]
		if completed != nil {
			completed(level, t.Size>>level, hash)
		}
	}
	t.Edge = append(t.Edge, hash)
	t.Size++
}

// Root returns the tree's root.
func (t *Tree) Root() Hash {
	if t.Size == 0 {
		return sha256.Sum256(nil)
	}
	root := t.Edge[len(t.Edge)-1]
	for i := len(t.Edge) - 2; i >= 0; i-- {
		root = node(t.Edge[i], root)
	}
	return root
}

func node(left, right Hash) Hash { return Hash(tlog.NodeHash(tlog.Hash(left), tlog.Hash(right))) }
