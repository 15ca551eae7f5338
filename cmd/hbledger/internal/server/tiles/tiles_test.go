package tiles_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/tiles"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func ledgerOf(t testing.TB, size int, target string) *ledger.Ledger {
	stream := lt.NewStream()
	var writes []string
	for seq := 1; seq < size; seq++ {
		writes = append(writes, lt.Write("run", seq, target))
	}
	for message := range slices.Chunk(writes, 1000) {
		stream.Send(lt.Runtime, message...)
	}
	l := lt.Create(t, vfs.NewMem(), stream)
	t.Cleanup(func() { lt.Must(t, l.Close()) })
	return l
}

func headOf(t testing.TB, l *ledger.Ledger, size uint64) []byte {
	root, err := l.Root(size)
	lt.Must(t, err)
	signed, err := record.Head{Origin: lt.Origin, Size: size, Root: root}.Sign(lt.Key(0), func(message []byte) ([]byte, error) {
		return ed25519.Sign(lt.PrivateKey(0), message), nil
	})
	lt.Must(t, err)
	return signed
}

func from(l *ledger.Ledger) func(tiles.Tile) ([]byte, error) {
	return func(t tiles.Tile) ([]byte, error) { return tiles.Make(l, t) }
}

func collect(batches iter.Seq2[[]byte, error]) (all []byte, _ error) {
	for batch, err := range batches {
		if err != nil {
			return nil, err
		}
		all = append(all, batch...)
	}
	return all, nil
}

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	lt.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && path != ".lock" {
			var content []byte
			content, err = os.ReadFile(filepath.Join(dir, path))
			files[path] = string(content)
		}
		return err
	}))
	return files
}

// folderTiles lets x/mod's own client check a folder.
type folderTiles string

func (folderTiles) Height() int                     { return 8 }
func (folderTiles) SaveTiles([]tlog.Tile, [][]byte) {}

func (dir folderTiles) ReadTiles(wanted []tlog.Tile) (all [][]byte, err error) {
	for _, t := range wanted {
		content, err := os.ReadFile(filepath.Join(string(dir), strings.Replace(t.Path(), "tile/8/", "tile/", 1)))
		if err != nil {
			return nil, err
		}
		all = append(all, content)
	}
	return all, nil
}

func mustHold(t *testing.T, dir string, l *ledger.Ledger, size uint64) {
	t.Helper()
	signed, err := os.ReadFile(filepath.Join(dir, tiles.HeadPath))
	if lt.Must(t, err); !bytes.Equal(signed, headOf(t, l, size)) {
		t.Fatalf("want the head of %d, got %s", size, signed)
	}
	head, _ := record.ParseHead(signed)
	for _, part := range []uint64{1, size/2 + 1, size} {
		_, err := tlog.ProveRecord(int64(size), int64(part-1), tlog.TileHashReader(tlog.Tree{N: int64(size), Hash: tlog.Hash(head.Root)}, folderTiles(dir)))
		lt.Must(t, err)
		got, err := collect(tiles.Leaves(os.DirFS(dir), part))
		if want, _ := collect(l.Leaves(0, part)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("the first %d of %d leaves differ: %v", part, size, err)
		}
	}
}

func TestAFolderGrowsAcrossEveryKindOfBoundary(t *testing.T) {
	l, dir := ledgerOf(t, 66000, "a"), t.TempDir()
	for _, size := range []uint64{1, 2, 2, 255, 256, 257, 512, 1000, 65535, 65536, 65537, 66000} {
		written, err := tiles.Write(dir, headOf(t, l, size), from(l))
		lt.Must(t, err)
		if most := 4 + 2*(size/256-written.Before/256); written.Tiles > most || written.Before == size && written.Tiles > 0 {
			t.Errorf("wrote %d tiles to go from %d to %d", written.Tiles, written.Before, size)
		}
		mustHold(t, dir, l, size)
	}
	files := filesIn(t, dir)
	delete(files, tiles.HeadPath)
	for path, content := range files {
		tile, err := tiles.ParsePath(path)
		lt.Must(t, err)
		if served, err := tiles.Make(l, tile); err != nil || string(served) != content {
			t.Fatalf("%s is served otherwise than it is written: %v", path, err)
		}
		if full, _, partial := strings.Cut(path, ".p/"); partial && files[full] != "" {
			t.Errorf("%s outlived its full tile", path)
		}
	}
}

func TestAnInterruptedWriteLeavesTheOldHeadWhole(t *testing.T) {
	l, failed := ledgerOf(t, 900, "a"), errors.New("interrupted")
	for allowed := 0; ; allowed++ {
		dir, fetched := t.TempDir(), 0
		_, err := tiles.Write(dir, headOf(t, l, 300), from(l))
		lt.Must(t, err)
		_, err = tiles.Write(dir, headOf(t, l, 900), func(tile tiles.Tile) ([]byte, error) {
			if fetched++; fetched > allowed {
				return nil, failed
			}
			return tiles.Make(l, tile)
		})
		if err == nil && allowed > 0 {
			return
		} else if !errors.Is(err, failed) {
			t.Fatal(err)
		}
		mustHold(t, dir, l, 300)
		_, err = tiles.Write(dir, headOf(t, l, 900), from(l))
		lt.Must(t, err)
		mustHold(t, dir, l, 900)
	}
}

func TestAForkOrARollbackChangesNoFile(t *testing.T) {
	l, fork, dir := ledgerOf(t, 300, "a"), ledgerOf(t, 600, "b"), t.TempDir()
	_, err := tiles.Write(dir, headOf(t, l, 300), from(l))
	lt.Must(t, err)
	before := filesIn(t, dir)
	for size, source := range map[uint64]*ledger.Ledger{299: l, 300: fork, 600: fork} {
		if _, err := tiles.Write(dir, headOf(t, source, size), from(source)); !errors.Is(err, tiles.ErrForked) || !maps.Equal(before, filesIn(t, dir)) {
			t.Errorf("size %d: %v", size, err)
		}
	}
	if _, err := tiles.Write(t.TempDir(), headOf(t, l, 300), from(fork)); err == nil {
		t.Error("wrote a head over leaves that are not its own")
	}
}

func TestADamagedFolderIsNamed(t *testing.T) {
	l, dir := ledgerOf(t, 300, "a"), t.TempDir()
	_, err := tiles.Write(dir, headOf(t, l, 300), from(l))
	lt.Must(t, err)
	if _, err := collect(tiles.Leaves(os.DirFS(dir), 301)); err == nil || !strings.Contains(err.Error(), "older than the head") {
		t.Errorf("past the folder's head: %v", err)
	}
	whole := filesIn(t, dir)["tile/entries/000"]
	for _, content := range []string{"", whole[1:], whole + "x", "\x01" + whole[1:]} {
		lt.Must(t, os.WriteFile(filepath.Join(dir, "tile/entries/000"), []byte(content), 0o600))
		if _, err := collect(tiles.Leaves(os.DirFS(dir), 300)); err == nil || !strings.Contains(err.Error(), "tile/entries/000 is damaged") {
			t.Errorf("%d bytes: %v", len(content), err)
		}
	}
}

func TestOnlyTilesOfTheTreeAreMade(t *testing.T) {
	l := ledgerOf(t, 300, "a")
	for path, exists := range map[string]bool{
		"tile/0/000": true, "tile/0/001.p/44": true, "tile/1/000.p/1": true, "tile/entries/000.p/7": true,
		"tile/0/001": false, "tile/0/001.p/45": false, "tile/1/000.p/2": false, "tile/63/000.p/1": false, "tile/64/000": false,
		"tile/0/000.p/0": false, "tile/0/000.p/256": false, "tile/00/000": false, "tile/0/0": false, "tile/0/x000/000": false,
		"tile/-1/000": false, "tile/0/x072/x057/x594/x037/x927/936": false,
	} {
		tile, err := tiles.ParsePath(path)
		if err == nil {
			_, err = tiles.Make(l, tile)
		}
		if exists && err != nil || !exists && !errors.Is(err, tiles.ErrNoTile) {
			t.Errorf("%s: %v", path, err)
		}
	}
	if tile, _ := tiles.ParsePath("tile/2/x001/x234/067.p/9"); tile != (tiles.Tile{Level: 2, Index: 1234067, Width: 9}) {
		t.Errorf("got %+v", tile)
	}
}

func FuzzTilePath(f *testing.F) {
	f.Add("tile/entries/000.p/7")
	f.Add("tile/1/x001/000")
	l := ledgerOf(f, 300, "a")
	f.Fuzz(func(t *testing.T, path string) {
		if tile, err := tiles.ParsePath(path); err == nil {
			if _, err := tiles.Make(l, tile); err != nil && !errors.Is(err, tiles.ErrNoTile) || !fs.ValidPath(path) {
				t.Fatalf("%q: %v", path, err)
			}
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	const size = 100_000
	l := ledgerOf(b, size, "a")
	b.ReportAllocs()
	for b.Loop() {
		_, err := tiles.Write(b.TempDir(), headOf(b, l, size), from(l))
		lt.Must(b, err)
	}
	b.ReportMetric(float64(size*b.N)/b.Elapsed().Seconds(), "records/s")
}
