package crashtest

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/events"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/internal/pebbledb"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

var (
	points = flag.Int("points", 25, "how many faults must strike")
	from   = flag.Uint64("from", 1, "the first seed")
	seed   = flag.Uint64("seed", 0, "run this seed alone")
)

const projectionsDir = "projections"

func TestCrashes(t *testing.T) {
	// On one thread, and with no collection at times of its own, goroutines take their turns in the same order.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	struck, total, seeds := map[fault]int{}, 0, uint64(0)
	for total < *points && !t.Failed() && (*seed == 0 || seeds == 0) {
		n := cmp.Or(*seed, *from+seeds)
		seeds++
		t.Run(fmt.Sprint("seed=", n), func(t *testing.T) {
			for _, f := range simulate(t, n) {
				struck[f]++
				total++
			}
		})
	}
	t.Logf("%d crash points in %d seeds: %v", total, seeds, struck)
}

// world is what outlives the process: the stream, and what senders and auditors have been told.
type world struct {
	stream *lt.Stream
	// reference took the same stream without a fault.
	reference *ledger.Ledger

	mu       sync.Mutex
	receipts map[uint64][]events.Receipt // by stream sequence
	heads    [][]byte
}

func simulate(t *testing.T, seed uint64) (struck []fault) {
	random := rand.New(rand.NewPCG(seed, 0))
	w := &world{stream: lt.NewStream(), receipts: map[uint64][]events.Receipt{}}
	mem := vfs.NewCrashableMem()
	lt.Must(t, lt.Create(t, mem, w.stream).Close())
	fill(w.stream, random)
	w.reference = lt.Create(t, vfs.NewMem(), w.stream)
	defer w.reference.Close()

	for life := 0; ; life++ {
		// Opening both stores takes some 50 writes, so about a third of the faults strike a recovery.
		d := newDisk(mem, faults[random.IntN(len(faults))], random.IntN(140), random.Uint64())
		ended := make(chan error, 1)
		runtime.GC()
		go func() {
			defer func() {
				if cause := recover(); cause != nil {
					ended <- fmt.Errorf("panic: %v", cause)
				}
			}()
			ended <- w.live(d, rand.New(rand.NewPCG(d.seed, 1)))
		}()
		var err error
		select {
		case <-d.dead:
		case err = <-ended:
		}
		f, write, remains := d.end()
		if mem = remains; write == "" {
			lt.Must(t, err)
			if size := w.audit(t, mem); size != w.reference.Size() {
				t.Fatalf("the whole stream gave %d records, and %d without faults", size, w.reference.Size())
			}
			return struck
		}
		t.Logf("life %d: %s at %s (%q)", life, f, write, fmt.Sprint(err))
		struck = append(struck, f)
		w.audit(t, mem)
	}
}

// fill adds runs that interleave, with all that a receipt can say, and a change of rules.
func fill(stream *lt.Stream, random *rand.Rand) {
	var sent []string
	seqs := map[string]int{}
	for range 150 {
		var message []string
		for range 1 + random.IntN(4) {
			run := fmt.Sprint("run-", random.IntN(6))
			seqs[run]++
			event := lt.Write(run, seqs[run], fmt.Sprint("src/", random.IntN(30)))
			switch choice := random.IntN(20); {
			case seqs[run] == 1:
				event = lt.Event(run, 1, "run.started", `{"declared":[{"type":"writeFile","targets":["src/1*"]}]}`)
			case choice == 0:
				event = lt.Event(run, seqs[run], "checkpoint.requested", fmt.Sprintf(`{"name":"c%d","reason":"r"}`, seqs[run]))
			case choice == 1:
				event = lt.Event(run, seqs[run], "effect.observed", `{}`)
			case choice == 2:
				event = sent[random.IntN(len(sent))]
			case choice == 3: // spans blocks of the log, and makes Pebble begin new logs
				noise := make([]byte, random.IntN(30<<10))
				for i := range noise {
					noise[i] = byte(random.Uint32())
				}
				event = lt.Event(run, seqs[run], "note", fmt.Sprintf(`{"text":%q}`, hex.EncodeToString(noise)))
			}
			message, sent = append(message, event), append(sent, event)
		}
		if stream.Send(lt.Runtime, message...); random.IntN(50) == 0 {
			stream.Act(record.Act{ID: fmt.Sprint(len(sent)), Rules: &record.Rules{}})
		}
	}
}

// live does what the service does, from its start until the stream ends or a write fails.
func (w *world) live(d *disk, random *rand.Rand) error {
	l, err := ledger.Open(lt.Options(d))
	if err != nil {
		return err
	}
	settle()
	projections, err := store.Open(l, store.Options{Dir: projectionsDir, Disk: pebbledb.On(d)})
	if err != nil {
		return errors.Join(err, l.Close())
	}
	d.opened.Store(true)
	for all := w.stream.Messages; err == nil && int(l.Cursor().Sequence) < len(all); {
		if settle(); d.isDead() {
			break
		}
		next := int(l.Cursor().Sequence)
		redelivered := min(random.IntN(3), next)
		batch := all[next-redelivered : min(next+1+random.IntN(3), len(all))]
		var commit ledger.Commit
		if commit, err = l.Append(batch); err != nil {
			break
		}
		var head []byte
		if random.IntN(4) == 0 {
			if head, err = l.Head(); err != nil {
				head = nil
			}
		}
		w.tell(d, batch, commit, head)
		if err = errors.Join(err, projections.Apply(context.Background(), commit.Records)); err == nil && random.IntN(3) == 0 {
			err = projections.Flush()
		}
	}
	return errors.Join(err, projections.Close(), l.Close())
}

// settle gives Pebble's background work its turns, so that it does not race with the next step.
func settle() {
	for range 200 {
		runtime.Gosched()
	}
}

func (w *world) tell(d *disk, batch []ledger.Message, commit ledger.Commit, head []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if d.isDead() {
		return
	}
	for i, receipts := range commit.Receipts {
		if receipts != nil {
			w.receipts[batch[i].Sequence] = receipts
		}
	}
	if head != nil {
		w.heads = append(w.heads, slices.Clone(head))
	}
}
