// Package decisions records what people decide about a run: a checkpoint's approval, a finding's acknowledgement and a
// signature. It also tells a runtime that waits when its checkpoint is decided.
package decisions

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/projector"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/quota"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Recorder records decisions, and tells those who wait for one.
type Recorder struct {
	Tasks     *task.Group
	Submitter *ingest.Submitter
	Projector *projector.Projector
	Runs      *query.Runs
	Quotas    *quota.Table
	// Announced is the first position whose decision nobody has been told of: at the start, the ledger's size. Only the
	// fold uses it.
	Announced uint64

	watchers watchers
	// deciding has, by run and checkpoint, a channel that is closed when the decision under way is over.
	deciding sync.Map
	// acknowledging is held from the look at the findings to their receipts, so that two presses of one button record once.
	acknowledging sync.Mutex
}

// Attach records a signature, and returns its slot as it then stands.
func (d *Recorder) Attach(ctx context.Context, sender events.Sender, run string, attached events.SignatureAttached) (slot projections.Signature, err error) {
	index := slices.Index(projections.Slots(), attached.Slot)
	if index < 0 {
		return slot, apiv1.Invalid("there is no slot %.64q; the slots are %q", attached.Slot, projections.Slots())
	}
	reader, err := d.Runs.Read(ctx, sender)
	if err != nil {
		return slot, err
	}
	if err := refuseErased(reader, run); err != nil {
		return slot, err
	}
	position, err := d.send(ctx, sender, run, &attached)
	if err == nil {
		err = d.Projector.WaitProjected(ctx)
	}
	if err == nil {
		err = reader.View(run, func(run *projections.Run) { slot = run.Signatures()[index] })
	}
	if err == nil && slot.Position < position {
		err = apiv1.Invalid("the signature is recorded at position %d, but is not verified, so the slot keeps the verified one of %q", position, slot.Key)
	}
	return slot, err
}

// refuseErased keeps a command from adding a record that would have no body and no force.
func refuseErased(r query.Reader, name string) error {
	erased := false
	err := r.View(name, func(run *projections.Run) { erased = run.Erasure() != nil })
	if erased {
		return apiv1.Invalid("the run %q is erased, and takes no more signatures or acknowledgements", name)
	}
	return err
}

// send records one event of a sender's in the run with this full name, and returns its position.
func (d *Recorder) send(ctx context.Context, sender events.Sender, run string, data events.Data) (uint64, error) {
	event := events.Event{ID: rand.Text(), Source: "hbledger", Subject: run, Data: data}
	if sender.Role == events.Runtime {
		event.Subject = strings.TrimPrefix(run, sender.Run(""))
	}
	raw, err := event.MarshalJSON()
	if err != nil {
		return 0, err
	}
	if rejection := record.Admit(sender, raw).Rejection; rejection != nil {
		return 0, apiv1.Invalid("%s", rejection.Message)
	}
	receipts, err := d.Submitter.Submit(ctx, sender, raw)
	if err != nil {
		return 0, err
	}
	if receipts[0].Status != events.Appended {
		return 0, apiv1.Invalid("the event is %s. %s", receipts[0].Status, receipts[0].Message)
	}
	return receipts[0].Position, nil
}
