package sdk

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
)

const maxSubjectBytes = 1024

// A Run records the events of one run. It numbers them, so that the ledger can tell if any is missing. A program that
// continues a run after a restart needs to remember only its subject: no number is used twice or skipped.
type Run struct {
	client   *Client
	subject  string
	source   string
	envelope []byte // the part of an event's JSON that is the same for all

	mu          sync.Mutex // held while an event is numbered and spooled, so that the two orders agree
	seq         uint64
	checkpoints map[string]bool // the names requested
}

func newRun(client *Client, from count) *Run {
	return &Run{client: client, subject: from.Subject, source: from.Source, seq: from.Seq, envelope: encodeEnvelope(from.Source, from.Subject)}
}

// Start begins the run that this runtime calls subject, and says what it may do. The subject must be new.
func (c *Client) Start(subject string, start events.RunStarted) (*Run, error) {
	if err := cmp.Or(checkSubject(subject), redact.Data(&start)); err != nil {
		return nil, err
	}
	run := c.numbering.run(subject, true)
	if err := run.record(&start); err != nil {
		return nil, err
	}
	return run, nil
}

// Resume continues a run that was started earlier, by this process or another. It records nothing of its own.
func (c *Client) Resume(subject string) (*Run, error) {
	if err := checkSubject(subject); err != nil {
		return nil, err
	}
	// The process that had the run may have crashed since this one opened its spool. Without its last events, the run could
	// finish clean.
	if !c.numbering.remembers(subject) {
		damage, err := c.adoptAbandoned()
		for _, found := range damage {
			c.noteDamage(found)
		}
		if signal(c.appended); err != nil && !errors.Is(err, ErrClosed) {
			return nil, err
		}
	}
	return c.numbering.run(subject, false), nil
}

func checkSubject(subject string) error {
	if subject == "" || len(subject) > maxSubjectBytes || !utf8.ValidString(subject) {
		return &events.Error{Code: events.CodeInvalidField, Message: fmt.Sprintf("a run's subject must be 1 to %d bytes of UTF-8", maxSubjectBytes)}
	}
	if clean := redact.Text(subject); clean != subject { // masking it could make two runs one
		return &events.Error{Code: events.CodeInvalidField, Message: fmt.Sprintf("the run's subject %q looks as if it holds a secret", clean)}
	}
	return nil
}

// Effect records a side effect. Only its Type is required.
func (r *Run) Effect(effect events.Effect) error {
	if effect.Type == "" {
		return &events.Error{Code: events.CodeMissingField, Message: "an effect needs a Type"}
	}
	redact.Effect(&effect)
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = appendEffect(r.appendStart((*buffer)[:0], events.TypeEffectObserved), &effect)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.accept(buffer)
}

// Artifact records something that the run made. Name and Hash are required.
func (r *Run) Artifact(artifact events.ArtifactProduced) error {
	return r.maskAndRecord(&artifact)
}

// Condition reports a condition such as EvalFailed. Type is required.
func (r *Run) Condition(condition events.ConditionReported) error {
	return r.maskAndRecord(&condition)
}

// Finish ends the run as Completed, and waits up to [Options.FinishWait] for the receipts. If they do not come, the events
// stay in the spool, and that is no error of Finish's: [Options.OnError] or else the log hears of it.
func (r *Run) Finish() error { return r.finish("Completed") }

// Fail is [Run.Finish] for a run that has Failed.
func (r *Run) Fail() error { return r.finish("Failed") }

// Abort is [Run.Finish] for a run that was Aborted.
func (r *Run) Abort() error { return r.finish("Aborted") }

func (r *Run) finish(phase string) error {
	err := r.record(&events.RunFinished{Phase: phase})
	if err == nil {
		r.client.awaitFinish()
	}
	return err
}

func (r *Run) maskAndRecord(data events.Data) error {
	if err := redact.Data(data); err != nil {
		return err
	}
	return r.record(data)
}

func (r *Run) record(data events.Data) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.recordLocked(data)
}

// recordLocked takes the slow way for the rare events: it has the ledger's own parser check them.
func (r *Run) recordLocked(data events.Data) error {
	event, err := appendJSON(r.appendStart(nil, data.EventType()), data)
	if err != nil {
		return fmt.Errorf("encode %s: %w", data.EventType(), err)
	}
	if _, err := events.Parse(appendEnd(event, r.seq+1, time.Now())); err != nil {
		return fmt.Errorf("%s: %w", data.EventType(), err)
	}
	return r.accept(&event)
}

// accept numbers an event that is encoded up to its data, and spools it. The caller holds r.mu.
func (r *Run) accept(event *[]byte) error {
	*event = appendEnd(*event, r.seq+1, time.Now())
	if len(*event) > events.MaxEventBytes {
		return &events.Error{Code: events.CodeTooLarge, Message: fmt.Sprintf("the event has %d bytes, over the limit of 256 KiB", len(*event))}
	}
	if err := r.client.spool.Append(*event); err != nil {
		return err
	}
	r.seq++
	signal(r.client.appended)
	return nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}
