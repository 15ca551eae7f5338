// Package tiles gives a ledger's tree the form of C2SP tlog-tiles: it makes tiles, keeps a folder of them up to date,
// and reads the leaves back from one. An entry is a leaf, so no tile holds content.
package tiles

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// HeadPath is where the signed head lies. C2SP calls it the checkpoint.
const HeadPath = "checkpoint"

const (
	height    = 8
	fullWidth = 1 << height
	// Entries is the level of the tiles that hold leaves and not hashes, which C2SP calls entry bundles.
	Entries    = -1
	entryBytes = 2 + record.LeafSize
	hashBytes  = len(record.Hash{})
)

// Tile names the first Width items of the tile with this Index on its Level.
type Tile struct {
	Level int
	Index uint64
	Width uint64
}

// First returns the index, on its level, of the tile's first item.
func (t Tile) First() uint64 { return t.Index * fullWidth }

// Path returns the tile's path, such as tile/0/x001/234.p/7.
func (t Tile) Path() string {
	level := "entries"
	if t.Level != Entries {
		level = strconv.Itoa(t.Level)
	}
	path := fmt.Sprintf("%03d", t.Index%1000)
	for n := t.Index / 1000; n > 0; n /= 1000 {
		path = fmt.Sprintf("x%03d/%s", n%1000, path)
	}
	if t.Width < fullWidth {
		path += ".p/" + strconv.FormatUint(t.Width, 10)
	}
	return "tile/" + level + "/" + path
}

// ErrNoTile says that a path names no tile, or one that the tree does not have yet.
var ErrNoTile = errors.New("there is no such tile")

// ParsePath reads only what [Tile.Path] writes.
func ParsePath(path string) (Tile, error) {
	level, rest, _ := strings.Cut(strings.TrimPrefix(path, "tile/"), "/")
	index, width, partial := strings.Cut(rest, ".p/")
	// What is not a number in range gives a tile with another path.
	number := func(text string, bits int) uint64 {
		n, _ := strconv.ParseUint(text, 10, bits)
		return n
	}
	t := Tile{Entries, number(strings.NewReplacer("x", "", "/", "").Replace(index), 63-height), fullWidth}
	if level != "entries" {
		t.Level = int(number(level, 6))
	}
	if partial {
		t.Width = number(width, height)
	}
	if t.Width == 0 || t.Path() != path {
		return Tile{}, ErrNoTile
	}
	return t, nil
}

// edge returns the partial tile on a level of the tree of this size. Its width is 0 if there is none.
func edge(level int, size uint64) Tile {
	items := size >> (height * max(level, 0))
	return Tile{level, items / fullWidth, items % fullWidth}
}

// Tree is what tiles are made from. A ledger is one.
type Tree interface {
	Size() uint64
	Leaves(from, to uint64) iter.Seq2[[]byte, error]
	Node(level int, index uint64) (record.Hash, error)
}

// Make returns a tile's content. Every partial tile is made, since a head is signed for nearly every size.
func Make(tree Tree, t Tile) ([]byte, error) {
	first := t.First()
	if first+t.Width > tree.Size()>>(height*max(t.Level, 0)) {
		return nil, ErrNoTile
	}
	content := make([]byte, 0, t.bytes())
	if t.Level > 0 {
		for i := range t.Width {
			hash, err := tree.Node(height*t.Level, first+i)
			if err != nil {
				return nil, err
			}
			content = append(content, hash[:]...)
		}
		return content, nil
	}
	for leaves, err := range tree.Leaves(first, first+t.Width) {
		if err != nil {
			return nil, err
		}
		for ; len(leaves) > 0; leaves = leaves[record.LeafSize:] {
			if leaf := leaves[:record.LeafSize]; t.Level == Entries {
				content = append(binary.BigEndian.AppendUint16(content, record.LeafSize), leaf...)
			} else {
				hash := tlog.RecordHash(leaf)
				content = append(content, hash[:]...)
			}
		}
	}
	return content, t.check(content)
}

func (t Tile) bytes() int {
	if t.Level == Entries {
		return int(t.Width) * entryBytes
	}
	return int(t.Width) * hashBytes
}

func (t Tile) check(content []byte) error {
	if len(content) != t.bytes() {
		return fmt.Errorf("%s is damaged: it should have %d bytes", t.Path(), t.bytes())
	}
	return nil
}

// leaves returns the leaves in a tile of entries, one after another.
func (t Tile) leaves(content []byte) ([]byte, error) {
	if err := t.check(content); err != nil {
		return nil, err
	}
	leaves := make([]byte, 0, len(content))
	for ; len(content) > 0; content = content[entryBytes:] {
		if binary.BigEndian.Uint16(content) != record.LeafSize {
			return nil, fmt.Errorf("%s is damaged: its entry %d is not a leaf", t.Path(), len(leaves)/record.LeafSize)
		}
		leaves = append(leaves, content[2:entryBytes]...)
	}
	return leaves, nil
}
