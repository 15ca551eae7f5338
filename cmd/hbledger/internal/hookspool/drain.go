package hookspool

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

// Ledger is where a spool drains to.
type Ledger struct {
	// Recorded asks which of the IDs a session's run has, or with none, for all that it has.
	Recorded func(session *transcript.Session, ids []string) (apiv1.Recorded, error)
	// Submit returns once every event of a message has its receipt.
	Submit func(message []byte) error
	// Damaged hears of a file that was set aside.
	Damaged func(path string)
}

const (
	batchEntries  = 1024
	messageBytes  = 1 << 20
	damagedSuffix = ".damaged"
)

// Unidentified stands for the runtime and the session of a loss that nothing else is known of.
const Unidentified = "unidentified"

// Lock returns one of the spool's locks, by its purpose. The spool's folder must exist.
func (s Spool) Lock(purpose string) *flock.Flock {
	return flock.New(s.path(purpose), flock.SetPermissions(0o600))
}

const drainLock = "lock"

// Drain moves the entries into the ledger, unless another process holds the spool. That one then does.
func (s Spool) Drain(to Ledger) error {
	for {
		// Looking again after the unlock finds the entry of a hook that found the spool held.
		if names, err := entriesIn(string(s)); len(names) == 0 || err != nil {
			return err
		}
		lock := s.Lock(drainLock)
		if locked, err := lock.TryLock(); !locked {
			return err
		}
		if err := errors.Join(s.drain(to), lock.Unlock()); err != nil {
			return err
		}
	}
}

// Flush waits for the spool, and drains it.
func (s Spool) Flush(ctx context.Context, to Ledger) error {
	return s.Hold(ctx, to, func() error { return nil })
}

// Hold waits for the spool, drains it, and calls work while nobody else can add to the runs of coding agents.
func (s Spool) Hold(ctx context.Context, to Ledger, work func() error) error {
	if err := s.Create(); err != nil {
		return err
	}
	lock := s.Lock(drainLock)
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	err := s.drain(to)
	if err == nil {
		err = work()
	}
	if err == nil { // only now, since work may have known their outcomes
		err = s.ReleaseAbandoned()
	}
	if err := errors.Join(err, lock.Unlock()); err != nil {
		return err
	}
	return s.Drain(to)
}

// drain removes a file only after its receipts. After a crash between the two, the run has the calls and they are skipped.
func (s Spool) drain(to Ledger) error {
	names, err := entriesIn(string(s))
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(names, batchEntries) {
		runs, err := s.gather(batch)
		if err != nil {
			return err
		}
		for _, run := range runs {
			erased, err := run.send(to)
			if err == nil && erased {
				run.read, run.damaged = append(run.read, run.damaged...), nil
				err = s.forget(run.Session.ID)
			}
			if err == nil {
				err = run.removeFiles(to)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// runEntries are the entries of one run, joined into the first.
type runEntries struct {
	*Entry
	// read and damaged are the paths of their files.
	read, damaged []string
}

// gather stops at an entry of a later release, which waits with those behind it for that release.
func (s Spool) gather(names []string) (runs []*runEntries, err error) {
	byRun := map[[2]string]*runEntries{}
	for _, name := range names {
		entry, err := readEntry(s.path(name))
		damaged := errors.Is(err, errDamaged)
		switch {
		case damaged:
			entry = s.lossOf(name)
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, err
		case entry.Attempt != nil:
			call := entry.Session.Calls[0]
			call.Outcome = cmp.Or(call.Outcome, events.OutcomeUnknown)
		}
		key := [2]string{entry.Session.Runtime, entry.Session.ID}
		run := byRun[key]
		// A call that only its key can pair is looked for in the ledger, so the entries before it must go first.
		if run == nil || slices.ContainsFunc(entry.Session.Calls, (*transcript.Call).NeedsAllIDs) {
			run = &runEntries{Entry: entry}
			byRun[key], runs = run, append(runs, run)
		} else {
			run.Session.Append(entry.Session)
			run.Declaration = cmp.Or(run.Declaration, entry.Declaration)
		}
		if damaged {
			run.damaged = append(run.damaged, s.path(name))
		} else {
			run.read = append(run.read, s.path(name))
		}
	}
	return runs, nil
}

// entryStart finds the session even in an entry that is cut short.
var entryStart = regexp.MustCompile(`"session":\{(?:"runtime":"([^"]*)",)?"id":"([^"]+)"`)

// ownerOfFile goes by the name, or else by the content.
func (s Spool) ownerOfFile(name string) (runtime, session string) {
	if runtime, session = ownerOf(name); session == "" {
		content, _ := os.ReadFile(s.path(name))
		if found := entryStart.FindSubmatch(content); found != nil {
			return string(found[1]), string(found[2])
		}
	}
	return runtime, session
}

// lossOf returns the entry that stands for a damaged file.
func (s Spool) lossOf(name string) *Entry {
	runtime, id := s.ownerOfFile(name)
	entry := &Entry{Session: &transcript.Session{Runtime: cmp.Or(runtime, Unidentified), ID: cmp.Or(id, Unidentified)}}
	if state := s.State(id); state.Session != nil {
		entry.Session, entry.Declaration = state.Session, state.Declaration
	}
	at := time.Now().UTC()
	if nanoseconds, err := strconv.ParseInt(name[:min(len(name), 19)], 10, 64); err == nil {
		at = time.Unix(0, nanoseconds).UTC()
	}
	lost := entry.Session
	lost.Start, lost.End, lost.Open = cmp.Or(lost.Start, at), at, true
	lost.Lose("spool-"+digest(name), "A hook's report was lost in the spool, as by a full disk or a power cut.", at)
	return entry
}

func (r *runEntries) send(to Ledger) (erased bool, err error) {
	session := r.Session
	recorded, err := session.Lookup(func(ids []string) (apiv1.Recorded, error) { return to.Recorded(session, ids) })
	if err != nil || recorded.Erased {
		return recorded.Erased, err
	}
	if begins := len(recorded.IDs) == 0; begins && !session.MakesRun() {
		return false, nil
	} else if begins && r.Declaration == nil && r.DeclarationError != "" {
		// The default would be wider than what the user declared.
		r.Declaration = &events.RunStarted{Declared: events.Declarations{}}
		session.Lose("declaration", "The run declares nothing, because the hook could not read its declaration: "+r.DeclarationError+".", session.Start)
	}
	var message []byte
	for event := range session.Events(r.Declaration, recorded) {
		raw, err := event.MarshalJSON()
		if err != nil {
			return false, err
		}
		message = append(append(message, raw...), '\n')
		if len(message) >= messageBytes {
			if err := to.Submit(message); err != nil {
				return false, err
			}
			message = nil
		}
	}
	if message == nil {
		return false, nil
	}
	return false, to.Submit(message)
}

// removeFiles sets the damaged ones aside, if anything is left of them.
func (r *runEntries) removeFiles(to Ledger) (err error) {
	for _, path := range r.damaged {
		if info, statErr := os.Stat(path); statErr != nil || info.Size() == 0 {
			r.read = append(r.read, path)
		} else if err = os.Rename(path, path+damagedSuffix); err != nil {
			return err
		} else {
			to.Damaged(path + damagedSuffix)
		}
	}
	for _, path := range r.read {
		err = errors.Join(err, remove(path))
	}
	return err
}
