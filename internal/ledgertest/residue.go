package ledgertest

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/klauspost/compress/s2"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Residue returns the files under dir that hold any of the markers, as they lie or compressed: in a table's blocks,
// shadowed values included, in a chunk in a table or a log, be the log live or left over, or in an S2 stream.
// A marker that repeats itself never lies plain in a compressed block, and so shows that the search sees into those.
func Residue(t T, disk vfs.FS, dir string, markers ...string) (files []string) {
	t.Helper()
	names, err := disk.List(dir)
	if errors.Is(err, fs.ErrNotExist) { // deleted meanwhile
		return nil
	}
	Must(t, err)
	slices.Sort(names)
	for _, name := range names {
		path := disk.PathJoin(dir, name)
		if info, err := disk.Stat(path); err == nil && info.IsDir() {
			files = append(files, Residue(t, disk, path, markers...)...)
			continue
		}
		file, err := disk.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		Must(t, err)
		content, err := io.ReadAll(file)
		Must(t, errors.Join(err, file.Close()))
		if slices.ContainsFunc(inflate(name, content), func(text []byte) bool {
			return slices.ContainsFunc(markers, func(marker string) bool { return bytes.Contains(text, []byte(marker)) })
		}) {
			files = append(files, path)
		}
	}
	return files
}

func inflate(name string, content []byte) [][]byte {
	texts := [][]byte{content}
	switch {
	case strings.HasSuffix(name, ".sst"):
		for _, value := range tableValues(content) {
			texts = append(texts, value, chunkBodies(value))
		}
	case strings.HasSuffix(name, ".log"):
		batches := logPayloads(content)
		texts = append(texts, batches)
		setChunk := []byte{1, 9, 'z'} // a batch's Set, the key's length and its prefix
		for _, rest, found := bytes.Cut(batches, setChunk); found && len(rest) > 8; _, rest, found = bytes.Cut(rest, setChunk) {
			if length, n := binary.Uvarint(rest[8:]); n > 0 && length <= uint64(len(rest)-8-n) {
				texts = append(texts, chunkBodies(rest[8+n:][:length]))
			}
		}
	case bytes.HasPrefix(content, []byte("\xff\x06\x00\x00")):
		text, _ := io.ReadAll(s2.NewReader(bytes.NewReader(content))) // as far as it can be read
		texts = append(texts, text)
	}
	return texts
}

// tableValues returns none for a table that is still being written.
func tableValues(content []byte) (values [][]byte) {
	readable, err := sstable.NewSimpleReadable(vfs.NewMemFile(content))
	if err != nil {
		return nil
	}
	table, err := sstable.NewReader(context.Background(), readable, sstable.ReaderOptions{})
	if err != nil {
		return nil
	}
	defer table.Close()
	entries, err := table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return nil
	}
	defer entries.Close()
	for entry := entries.First(); entry != nil; entry = entries.Next() {
		value, _, _ := entry.Value(nil)
		values = append(values, slices.Clone(entry.K.UserKey), slices.Clone(value))
	}
	return values
}

// logPayloads joins the fragments of every block. Pebble's own reader stops where an earlier use of the file begins.
func logPayloads(content []byte) (joined []byte) {
	for block := range slices.Chunk(content, 32<<10) {
		for len(block) > 7 && 1 <= block[6] && block[6] <= 12 {
			header := []int{7, 11, 19}[(block[6]-1)/4] // by the fragment's type
			end := header + int(binary.LittleEndian.Uint16(block[4:]))
			if end > len(block) {
				break
			}
			joined, block = append(joined, block[header:end]...), block[end:]
		}
	}
	return joined
}

func chunkBodies(value []byte) []byte {
	if len(value) == 0 || len(value) <= 1+int(value[0])*record.LeafSize {
		return nil
	}
	block := value[1+int(value[0])*record.LeafSize:]
	if size, err := s2.DecodedLen(block); err != nil || size > 16<<20 {
		return nil
	}
	bodies, _ := s2.Decode(nil, block) // most values are no chunks
	return bodies
}

// Markers returns two texts for a run to hold: one that compression leaves as it is, and one that it does not.
func Markers() []string { return []string{"kX9vQ2mZ7rT4wB8n", strings.Repeat("hush-", 16)} }
