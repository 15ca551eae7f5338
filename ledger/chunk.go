package ledger

import (
	"encoding/binary"
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// A chunk is one stored value: a count, the leaves of that many consecutive records, and their length-prefixed
// bodies as one S2 block. An erased body has length 0. Leaves are mostly hashes and would not compress.
//
// A key per record would make Pebble the bottleneck, and a value per commit would make reading one run inflate
// everything committed beside it.
const (
	chunkRecords   = 64
	chunkBodyBytes = 48 << 10
)

type chunkWriter struct {
	count          int
	leaves, bodies []byte
	encoded        []byte
}

func (w *chunkWriter) add(leaf *record.Leaf, body []byte) {
	w.count++
	w.leaves = leaf.Append(w.leaves)
	w.bodies = append(binary.AppendUvarint(w.bodies, uint64(len(body))), body...)
}

func (w *chunkWriter) full() bool { return w.count == chunkRecords || len(w.bodies) >= chunkBodyBytes }

// finish empties w and returns the chunk, which is valid until the next call.
func (w *chunkWriter) finish() []byte {
	header := 1 + len(w.leaves)
	if size := header + s2.MaxEncodedLen(len(w.bodies)); cap(w.encoded) < size {
		w.encoded = make([]byte, size)
	}
	value := append(append(w.encoded[:0], byte(w.count)), w.leaves...)
	value = value[:header+len(s2.Encode(value[header:cap(value)], w.bodies))]
	w.count, w.leaves, w.bodies = 0, w.leaves[:0], w.bodies[:0]
	return value
}

var errChunk = fmt.Errorf("%w: a chunk of records is unreadable", ErrDamaged)

// chunkLeaves returns the leaves of a chunk, as a slice of it.
func chunkLeaves(value []byte) ([]byte, error) {
	if len(value) == 0 || value[0] == 0 || len(value) < 1+int(value[0])*record.LeafSize {
		return nil, errChunk
	}
	return value[1 : 1+int(value[0])*record.LeafSize], nil
}

// readChunk returns the records of the chunk that starts at position first. They share no memory with value.
func (l *Ledger) readChunk(first uint64, value []byte) ([]record.Raw, error) {
	leaves, err := chunkLeaves(value)
	if err != nil {
		return nil, err
	}
	block := value[1+len(leaves):]
	const largest = 16 << 20 // a full chunk and one more body of a whole message
	size, err := s2.DecodedLen(block)
	if err != nil || size > largest {
		return nil, errChunk
	}
	buffer := make([]byte, len(leaves)+size)
	leaves = buffer[:copy(buffer, leaves)]
	bodies, err := s2.Decode(buffer[len(leaves):], block)
	if err != nil {
		return nil, errChunk
	}
	records := make([]record.Raw, len(leaves)/record.LeafSize)
	for i := range records {
		length, n := binary.Uvarint(bodies)
		if n <= 0 || length > uint64(len(bodies)-n) {
			return nil, errChunk
		}
		end := n + int(length)
		records[i].Leaf, leaves = leaves[:record.LeafSize:record.LeafSize], leaves[record.LeafSize:]
		if length > 0 {
			records[i].Body = bodies[n:end:end]
			l.secret.salt(&records[i].Salt, first+uint64(i))
		}
		bodies = bodies[end:]
	}
	return records, nil
}
