package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// PortableErasure is an erasure in terms that hold for any copy of the ledger, such as an older backup.
type PortableErasure struct {
	// Run is a full name. Without one, the erasure is of the strays that were received up to Until.
	Run   string `json:"run,omitempty"`
	Until int64  `json:"until,omitzero"`
	record.Erasure
}

// ErasureOf returns the erasure of the run with this full name, or with no name that of the most strays, or else nil.
func (l *Ledger) ErasureOf(run string) (*PortableErasure, error) {
	if run == "" {
		return l.erasureOfStrays()
	}
	runKey := record.RunKey(run)
	position, err := l.erasedAt(runKey)
	if err != nil || position == 0 || position >= l.Size() {
		return nil, err
	}
	return l.erasureAt(position)
}

func (l *Ledger) erasureAt(position uint64) (*PortableErasure, error) {
	raw, err := l.At(position)
	if err != nil {
		return nil, err
	}
	r, err := record.Decode(raw)
	if err != nil || r.Act == nil || r.Act.Erasure == nil {
		return nil, fmt.Errorf("%w: the erasure at position %d is unreadable; run `hbledger verify`", ErrDamaged, position)
	}
	return &PortableErasure{Run: r.Run, Erasure: *r.Act.Erasure}, nil
}

func (l *Ledger) erasureOfStrays() (widest *PortableErasure, _ error) {
	var latest []int64 // for each index, the latest time at which a stray up to it was received
	until := int64(math.MinInt64)
	for r, err := range l.strays() {
		if err != nil {
			return nil, err
		}
		if r.Act == nil {
			until = max(until, r.Received)
		} else if records := min(r.Act.Erasure.Records, r.Index); records > 0 && (widest == nil || latest[records-1] > widest.Until) {
			widest = &PortableErasure{Until: latest[records-1], Erasure: *r.Act.Erasure}
		}
		latest = append(latest, until)
	}
	return widest, nil
}

// strays yields the chain of strays. Unlike [Ledger.DecodeRun] it needs no salts, and so not the ledger's own secret.
func (l *Ledger) strays() iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		err := l.eachOfRun(record.StrayChain(), 0, l.Size(), func(_ uint64, raw record.Raw) (bool, error) {
			r, err := record.Decode(raw)
			return err == nil && yield(r, nil), err
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// Erasures yields every erasure that the ledger knows of, in no order. It goes on after an error as far as it can.
func (l *Ledger) Erasures() iter.Seq2[*PortableErasure, error] {
	return func(yield func(*PortableErasure, error) bool) {
		unrecorded, err := l.Unrecorded()
		strays, straysErr := l.erasureOfStrays()
		for _, e := range append(unrecorded, strays) {
			if e != nil && !yield(e, nil) {
				return
			}
		}
		more := true
		chainsErr := l.eachEntry(prefixChain, func(name, _ []byte) bool {
			position, err := l.erasedAt(record.Hash(name))
			if err != nil {
				more = yield(nil, err)
			} else if position != 0 {
				more = yield(l.erasureAt(position))
			}
			return more
		})
		if err = cmp.Or(err, straysErr, chainsErr); more && err != nil {
			yield(nil, err)
		}
	}
}

// Unrecorded returns the erasures that [EraseInCopy] has applied here, and of which the ledger has no record yet.
func (l *Ledger) Unrecorded() (erasures []*PortableErasure, err error) {
	readErr := l.eachEntry(prefixUnrecorded, func(_, value []byte) bool {
		e := new(PortableErasure)
		if err = json.Unmarshal(value, e); err == nil {
			erasures = append(erasures, e)
		}
		return err == nil
	})
	return erasures, cmp.Or(err, readErr)
}

// errHeld says that a legal hold in a copy of the ledger stops an erasure there.
var errHeld = errors.New("a legal hold in it stops the erasure")

// EraseInCopy removes what these erasures cover from a ledger that is not open, and returns those that concerned it.
// Such a copy can sign no record of that, so the erasures stay listed in [Ledger.Unrecorded]. Every leaf stays, and so
// does every other body. After a crash it can be called again.
//
// The legal holds of a copy count only if its origin is not the given one, as the erasures had to pass that ledger's.
// A store that has lost records is left as it is, since opening it for writing would drop what remains of them.
func EraseInCopy(ctx context.Context, options Options, origin string, erasures iter.Seq[*PortableErasure]) (applied []*PortableErasure, err error) {
	options.ReadOnly = true
	l, err := Open(options)
	if err != nil {
		return nil, err
	}
	defer func() {
		if l.db != nil {
			err = errors.Join(err, l.db.Close())
		}
	}()
	if head, err := record.ParseHead(l.head.signed); err == nil && head.Size > l.Size() && !options.Restored {
		return nil, fmt.Errorf("%w: its store has %d records, and its head covers %d", ErrDamaged, l.Size(), head.Size)
	}
	if err := l.checkStamps(); err != nil {
		return nil, err
	}
	due, applied, held, err := l.planInCopy(origin, erasures)
	if err != nil || len(due) == 0 {
		return nil, cmp.Or(err, held)
	}
	if err, l.db = l.db.Close(), nil; err != nil {
		return nil, err
	}
	l.options.ReadOnly = false
	if l.db, err = openStore(l.options, false, nil); err != nil {
		return nil, err
	}
	err = l.write(func(batch *pebble.Batch) (err error) {
		for _, e := range applied {
			chain := erasureChain(e.Run)
			value, encodeErr := json.Marshal(e)
			err = errors.Join(err, encodeErr, batch.Set(key(prefixUnrecorded, chain[:]), value, nil))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	gone, err := l.Scrub(ctx, due)
	if err == nil {
		err = gone(ctx)
	}
	return applied, cmp.Or(err, held)
}

// planInCopy returns what to scrub, which is also what the copy has recorded and not scrubbed itself, and those of the
// erasures that it has no record of.
func (l *Ledger) planInCopy(origin string, erasures iter.Seq[*PortableErasure]) (due []Erasure, unrecorded []*PortableErasure, held, err error) {
	if due, err = l.Unscrubbed(math.MaxInt); cmp.Or(l.failed, err) != nil {
		return nil, nil, nil, cmp.Or(l.failed, err)
	}
	byRun := map[string]PortableErasure{}
	for e := range erasures {
		c, cached := l.chains.cached[erasureChain(e.Run)]
		if !cached {
			if c, err = loadChain(l.db, erasureChain(e.Run)); err != nil {
				return nil, nil, nil, err
			}
		}
		if other, known := byRun[e.Run]; c.count > 0 && c.erasedAt == 0 && (!known || e.Until > other.Until) {
			byRun[e.Run] = *e
		}
	}
	for run, e := range byRun {
		records, err := l.coveredBy(&e)
		if err != nil {
			return nil, nil, nil, err
		} else if records == 0 {
			continue
		}
		if _, isHeld, err := l.HoldAgainst(run); err != nil {
			return nil, nil, nil, err
		} else if isHeld && l.Origin() != origin {
			held = errHeld
			continue
		}
		e.Records, e.Exact = records, false
		due, unrecorded = append(due, Erasure{Run: run, records: records}), append(unrecorded, &e)
	}
	slices.SortFunc(unrecorded, func(a, b *PortableErasure) int { return cmp.Compare(a.Run, b.Run) })
	return due, unrecorded, held, nil
}

// coveredBy returns how many of a chain's first records an erasure from elsewhere covers, or 0 if the ledger's own cover them.
func (l *Ledger) coveredBy(e *PortableErasure) (records uint64, err error) {
	if e.Run != "" {
		c, err := l.chain(record.RunKey(e.Run))
		if err != nil {
			return 0, err
		}
		return c.count, nil
	}
	later := false
	for r, err := range l.strays() {
		if err != nil {
			return 0, err
		}
		if r.Act != nil && r.Act.Erasure.Records >= records {
			records = 0
		} else if later = later || r.Act == nil && r.Received > e.Until; !later && r.Act == nil {
			records = r.Index + 1
		}
	}
	return records, nil
}
