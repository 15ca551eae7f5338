package crashtest

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

type fault string

const (
	powerCut   fault = "power cut"                   // all that is unsynced is lost
	tornCut    fault = "power cut that tears writes" // some of it is
	killed     fault = "kill"                        // it stays, and stays unsynced
	failBefore fault = "write fails"
	failAfter  fault = "write lands and fails"
)

var faults = []fault{powerCut, tornCut, killed, failBefore, failAfter}

// disk is the file system as one life of the process sees it.
type disk struct {
	vfs.FS
	mem  *vfs.MemFS
	seed uint64
	// dead is closed when the process is gone. What it does from then on does not count.
	dead chan struct{}
	// opened is set once both stores are.
	opened atomic.Bool

	mu      sync.Mutex
	fault   fault
	left    int    // writes before the fault
	struck  string // the write that the fault struck
	pending string // the file whose write under way is to report an error
	frozen  bool
	remains *vfs.MemFS // what the next life finds
}

func newDisk(mem *vfs.MemFS, f fault, write int, seed uint64) *disk {
	d := &disk{mem: mem, remains: mem, fault: f, left: write, seed: seed, dead: make(chan struct{})}
	d.FS = errorfs.Wrap(mem, errorfs.InjectorFunc(d.before))
	return d
}

func (d *disk) before(op errorfs.Op) error {
	d.mu.Lock()
	err := d.strike(op)
	frozen := d.frozen
	d.mu.Unlock()
	if frozen {
		select {} // as a killed process does nothing more
	}
	return err
}

func (d *disk) strike(op errorfs.Op) error {
	if op.Kind.ReadOrWrite() != errorfs.OpIsWrite || op.Kind == errorfs.OpFileClose || op.Kind == errorfs.OpFilePreallocate {
		return nil
	}
	if d.left--; d.left != -1 {
		return nil
	}
	d.struck = fmt.Sprintf("operation %d on %s", op.Kind, op.Path)
	if d.endsProcess(op.Path) && (d.fault == failBefore || d.fault == failAfter) {
		d.fault = killed
	}
	switch d.fault {
	case powerCut:
		d.remains = d.mem.CrashClone(vfs.CrashCloneCfg{})
	case tornCut:
		d.remains = tear(d.mem, rand.New(rand.NewPCG(d.seed, 0)))
	case killed:
		d.frozen = true
	case failAfter:
		if slices.Contains([]errorfs.OpKind{errorfs.OpFileWrite, errorfs.OpFileWriteAt, errorfs.OpFileSync, errorfs.OpFileSyncData}, op.Kind) {
			d.pending = op.Path
			return nil
		}
		d.fault = failBefore
		return errorfs.ErrInjected
	case failBefore:
		return errorfs.ErrInjected
	}
	close(d.dead)
	return nil
}

// endsProcess reports whether Pebble may answer a failed write by a panic on a goroutine of its own, which a test
// cannot recover from. It does for its manifest and its folder, and when Open fails with a compaction under way. The
// projections' log is not synced, so a failure may show only when Pebble begins the next log, which is fatal too.
func (d *disk) endsProcess(path string) bool {
	if strings.HasSuffix(path, ".log") {
		return !d.opened.Load() || strings.HasPrefix(path, projectionsDir)
	}
	return !strings.HasSuffix(path, ".sst") && !strings.HasSuffix(path, "head")
}

func (d *disk) after(path string, err error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pending == path {
		d.pending, err = "", errorfs.ErrInjected
	}
	return err
}

func (d *disk) isDead() bool {
	select {
	case <-d.dead:
		return true
	default:
		return false
	}
}

// end stops whatever the process still does, and says what struck it.
func (d *disk) end() (f fault, write string, remains *vfs.MemFS) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.frozen, d.left = d.remains == d.mem, -1
	return d.fault, d.struck, d.remains
}

// Lock takes none: the operating system would drop that of a killed process.
func (d *disk) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := d.FS.Create(name, category)
	return d.wrap(name, f, err)
}

func (d *disk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := d.FS.ReuseForWrite(old, name, category)
	return d.wrap(name, f, err)
}

func (d *disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	f, err := d.FS.OpenReadWrite(name, category, options...)
	return d.wrap(name, f, err)
}

func (d *disk) wrap(name string, f vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return &file{f, d, name}, nil
}

// file can fail a write after it has landed, which errorfs cannot.
type file struct {
	vfs.File
	disk *disk
	name string
}

func (f *file) Write(b []byte) (int, error) {
	n, err := f.File.Write(b)
	return n, f.disk.after(f.name, err)
}

func (f *file) WriteAt(b []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(b, offset)
	return n, f.disk.after(f.name, err)
}

func (f *file) Sync() error     { return f.disk.after(f.name, f.File.Sync()) }
func (f *file) SyncData() error { return f.disk.after(f.name, f.File.SyncData()) }

// whole returns a copy with all that is unsynced.
func whole(mem *vfs.MemFS) *vfs.MemFS {
	return mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
}

// tear returns a copy in which each unsynced file and block is there or not, by chance. CrashClone can do that too,
// but draws in the order of a map, which no seed repeats.
func tear(mem *vfs.MemFS, random *rand.Rand) *vfs.MemFS {
	const block = 4096
	synced, torn := mem.CrashClone(vfs.CrashCloneCfg{}), whole(mem)
	for _, dir := range []string{"ledger", "ledger/store", projectionsDir} {
		names, _ := torn.List(dir) // a folder may not be there yet
		slices.Sort(names)
		for _, name := range names {
			path := torn.PathJoin(dir, name)
			written, isFile := read(torn, path)
			kept, entrySynced := read(synced, path)
			if !isFile {
				continue
			} else if !entrySynced {
				// How much of such a file was synced is not known, so it stays whole or goes.
				if random.IntN(2) == 0 {
					must(torn.Remove(path))
				}
				continue
			}
			for at := 0; at < len(written); at += block {
				if end := min(at+block, len(written)); random.IntN(2) == 0 {
					kept = append(kept, make([]byte, max(end-len(kept), 0))...)
					copy(kept[at:], written[at:end])
				}
			}
			f, err := torn.Create(path, vfs.WriteCategoryUnspecified)
			must(err)
			_, err = f.Write(kept)
			must(err)
			must(f.Close())
		}
		if folder, err := torn.OpenDir(dir); err == nil {
			must(folder.Sync())
		}
	}
	return whole(torn)
}

func read(fs vfs.FS, path string) (content []byte, isFile bool) {
	if info, err := fs.Stat(path); err != nil || info.IsDir() {
		return nil, false
	}
	f, err := fs.Open(path)
	must(err)
	defer f.Close()
	content, err = io.ReadAll(f)
	must(err)
	return content, true
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
