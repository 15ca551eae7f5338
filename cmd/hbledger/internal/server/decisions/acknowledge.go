package decisions

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Acknowledge records an auditor's acknowledgements, in one message, and returns each finding as it then stands. An error
// in the request records nothing. A finding that has changed so that its acknowledgement would have no force is refused
// alone, and one that has the same acknowledgement already is left as it is.
func (d *Recorder) Acknowledge(ctx context.Context, sender events.Sender, request apiv1.Acknowledgements) ([]apiv1.Acknowledged, error) {
	if request.Disposition != "" && !slices.Contains(apiv1.Dispositions(), request.Disposition) {
		return nil, apiv1.Invalid("the disposition must be one of %q", apiv1.Dispositions())
	} else if len(request.Findings) == 0 || len(request.Findings) > apiv1.MaxAcknowledgements {
		return nil, apiv1.Invalid("name from 1 to %d findings", apiv1.MaxAcknowledgements)
	}
	d.acknowledging.Lock()
	defer d.acknowledging.Unlock()
	reader, err := d.Runs.Read(ctx, sender)
	if err != nil {
		return nil, err
	}
	var results []apiv1.Acknowledged
	var message []byte
	var sent []int // the indexes in results of the message's events
	named := map[string]bool{}
	for _, seen := range request.Findings {
		if named[seen.Finding] {
			continue
		}
		named[seen.Finding] = true
		ack := events.FindingAcknowledged{Finding: seen.Finding, UpTo: seen.UpTo, Disposition: request.Disposition, Note: request.Note}
		result, needed, err := checkAcknowledgement(reader, sender, &ack)
		if err != nil {
			return nil, err
		}
		if results = append(results, result); !needed {
			continue
		}
		event := events.Event{ID: rand.Text(), Source: "hbledger", Subject: result.Run, Data: &ack}
		raw, err := event.MarshalJSON()
		if err != nil {
			return nil, err
		}
		message, sent = append(append(message, raw...), '\n'), append(sent, len(results)-1)
	}
	if sent == nil {
		return results, nil
	}
	receipts, err := d.Submitter.Submit(ctx, sender, message)
	if err == nil {
		err = d.Projector.WaitProjected(ctx)
	}
	if err != nil {
		return nil, err
	}
	for i, at := range sent {
		result, receipt := &results[at], receipts[min(i, len(receipts)-1)] // a message that is rejected whole has one
		before := result.Acknowledgement
		if result.Finding, err = reader.Finding(result.ID); err != nil {
			return nil, err
		}
		switch {
		case receipt.Status != events.Appended:
			result.Refused = fmt.Sprintf("the event is %s. %s", receipt.Status, receipt.Message)
		case result.Acknowledgement == nil || result.Acknowledgement.Position != receipt.Position:
			result.Refused = fmt.Sprintf("it changed in the same moment, so your acknowledgement at position %d has no force", receipt.Position)
		default:
			result.Replaced = before
		}
	}
	return results, nil
}

// checkAcknowledgement looks at a finding as the fold would, and reports whether ack is to be sent. It gives ack an
// upTo if it has none.
func checkAcknowledgement(reader query.Reader, sender events.Sender, ack *events.FindingAcknowledged) (result apiv1.Acknowledged, needed bool, err error) {
	if result.Finding, err = reader.Finding(ack.Finding); err == nil {
		err = refuseErased(reader, result.Run)
	}
	if err != nil {
		return result, false, err
	}
	var review projections.Review
	var logic uint64
	var noteBytes int
	if err := reader.View(result.Run, func(run *projections.Run) {
		result.Finding.Finding, _ = run.Finding(ack.Finding)
		review, logic, noteBytes = run.Review(ack.Finding), run.Logic(), run.MaxNoteBytes()
	}); err != nil {
		return result, false, err
	}
	if len(ack.Note) > noteBytes {
		return result, false, apiv1.Invalid("the note has %d bytes, and this run keeps %d, so nothing was recorded; shorten it", len(ack.Note), noteBytes)
	}
	// A position that lies ahead would cover what arrives before the acknowledgement does.
	upTo, earlier := min(*cmp.Or(ack.UpTo, &review.UpTo), review.UpTo), result.Acknowledgement
	ack.UpTo = &upTo
	same := earlier != nil && earlier.By == sender.Name && earlier.Disposition == ack.Disposition && earlier.Note == ack.Note
	switch {
	case result.State == projections.StateWithdrawn:
		result.Refused = "it is withdrawn, and needs no acknowledgement"
	case same && (earlier.Position > upTo || result.State == projections.StateAcknowledged):
	case earlier != nil && earlier.Position > upTo:
		result.Refused = "it was acknowledged since you saw it, by " + earlier.By
		if earlier.Disposition != "" {
			result.Refused += " as " + earlier.Disposition
		}
	case review.Raised > upTo:
		result.Refused = "it was raised after what you saw"
	case logic < 2 && review.UpTo > upTo: // that fold does not read upTo
		result.Refused = "it has a new target since you saw it"
	default:
		needed = true
	}
	return result, needed, nil
}
