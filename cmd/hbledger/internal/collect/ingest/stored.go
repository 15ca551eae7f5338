package ingest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"iter"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/input"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/sender"
	"github.com/huoban-ledger/hbledger/events/redact"
)

// storedRuns holds what the ledger had of each run when the job first met it, by subject. A new run's entry is nil.
//
// The ledger may have a file's event unmasked, or masked as an earlier release did. It would take today's mask of it for
// a conflict, so that event is sent again as it is stored, and gets its first receipt.
type storedRuns map[string]*storedRun

type storedRun struct {
	digests map[string]bool
	masked  map[identity][][]byte
}

// identity is an event's within its run.
type identity struct{ source, seqOrID string }

func identityOf(event []byte) identity {
	fields := gjson.GetManyBytes(event, "source", "seq", "id")
	return identity{fields[0].Str, cmp.Or(fields[1].Raw, fields[2].Raw)}
}

// substitute puts the stored form of events in place of their masked one.
func (runs *storedRuns) substitute(ctx context.Context, s sender.Sender, messages iter.Seq2[message, error]) iter.Seq2[message, error] {
	return func(yield func(message, error) bool) {
		for m, err := range messages {
			changed := false
			if err == nil {
				changed, err = runs.substituteIn(ctx, s, m.items)
			}
			if !changed {
				if !yield(m, err) {
					return
				}
				continue
			}
			// The stored events may be much larger.
			for part := range pack(each(m.items)) {
				if !yield(part, nil) {
					return
				}
			}
		}
	}
}

func each(items []input.Item) iter.Seq2[input.Item, error] {
	return func(yield func(input.Item, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

func (runs *storedRuns) substituteIn(ctx context.Context, s sender.Sender, items []input.Item) (changed bool, err error) {
	if *runs == nil {
		*runs = storedRuns{}
	}
	subjects := make([]string, len(items))
	var unmet apiv1.Subjects
	for i, item := range items {
		subjects[i] = strings.ToValidUTF8(gjson.GetBytes(item.Unmasked, "subject").Str, "")
		if _, met := (*runs)[subjects[i]]; !met && subjects[i] != "" {
			(*runs)[subjects[i]], unmet.Subjects = nil, append(unmet.Subjects, subjects[i])
		}
	}
	if len(unmet.Subjects) > 0 {
		var answer apiv1.List[apiv1.StoredEvents]
		if err := s.Call(ctx, http.MethodPost, client.Path(nil, "events", "stored"), unmet, &answer); err != nil {
			return false, err
		}
		for _, stored := range answer.Items {
			(*runs)[stored.Subject] = newStoredRun(stored)
		}
	}
	for i, item := range items {
		if run := (*runs)[subjects[i]]; run != nil {
			items[i].Bytes = run.formOf(item)
			changed = changed || !bytes.Equal(items[i].Bytes, item.Bytes)
		}
	}
	return changed, nil
}

func newStoredRun(stored apiv1.StoredEvents) *storedRun {
	run := &storedRun{make(map[string]bool, len(stored.Digests)), map[identity][][]byte{}}
	for _, digest := range stored.Digests {
		run.digests[string(digest)] = true
	}
	for _, event := range stored.Masked {
		id := identityOf(event)
		run.masked[id] = append(run.masked[id], event)
	}
	return run
}

// formOf returns the bytes under which the run has an event, or else its masked ones.
func (run *storedRun) formOf(item input.Item) []byte {
	for _, form := range [...][]byte{item.Bytes, item.Unmasked} {
		if digest := sha256.Sum256(form); run.digests[string(digest[:])] {
			return form
		}
	}
	for _, stored := range run.masked[identityOf(item.Unmasked)] {
		if redact.IsMaskOf(stored, item.Unmasked) {
			return stored
		}
	}
	return item.Bytes
}
