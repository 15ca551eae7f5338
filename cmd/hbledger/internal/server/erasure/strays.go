package erasure

import (
	"context"
	"fmt"
	"regexp"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// subjectPattern finds subjects in bytes that need not be JSON.
var subjectPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"subject"\s*:\s*("(?:[^"\\]|\\.)*")`) })

// namesRun reports whether a stray names this run as a subject, and whether it names another.
func namesRun(stray *record.Record, run string) (this, other bool) {
	for _, match := range subjectPattern().FindAllSubmatch(stray.Bytes, -1) {
		var subject string
		if json.Unmarshal(match[1], &subject) == nil && (subject == run || stray.Sender.Role == events.Runtime && stray.Sender.Run(subject) == run) {
			this = true
		} else {
			other = true
		}
	}
	return this, other
}

// straysOfRun are the strays that were meant for a run, and so hold its content.
type straysOfRun struct {
	count uint64
	// Strays are erased from the start of their chain. leading is how many of these come before any other that has
	// content, and records is the length of the chain up to the last of those.
	leading, records uint64
}

func (s *Eraser) straysOf(run string) (found straysOfRun, _ error) {
	type stray struct {
		index       uint64
		this, other bool
	}
	var intact []stray
	for r, err := range s.Ledger.DecodeRun(record.StrayChain()) {
		if err != nil {
			return found, err
		} else if r.Act != nil {
			for len(intact) > 0 && intact[0].index < r.Act.Erasure.Records {
				intact = intact[1:]
			}
		} else if !r.Erased {
			this, other := namesRun(r, run)
			intact = append(intact, stray{r.Index, this, other})
		}
	}
	for i, stray := range intact {
		if stray.this {
			found.count++
		}
		if stray.this && !stray.other && found.leading == uint64(i) {
			found.records, found.leading = stray.index+1, found.leading+1
		}
	}
	return found, nil
}

// eraseStraysOf erases the strays that name a run, as far as no other stray goes with them, and returns the position of
// that erasure or 0.
func (s *Eraser) eraseStraysOf(ctx context.Context, sender events.Sender, run, reason string) (uint64, error) {
	strays, err := s.straysOf(run)
	if err != nil || strays.leading == 0 {
		return 0, err
	}
	if hold, err := s.holdAgainst(""); hold != nil || err != nil {
		return 0, err
	}
	return s.Submitter.Act(ctx, sender, record.Act{Erasure: &record.Erasure{Reason: reason, Records: strays.records}})
}

// checkStrays notes the strays that still name the run.
func (s *Eraser) checkStrays(e *apiv1.Erasure) error {
	if e.Run == "" {
		return nil
	}
	strays, err := s.straysOf(e.Run)
	if e.Strays = strays.count; e.Scrubbed && e.Strays > 0 {
		e.Scrubbed, e.Waiting = false, fmt.Sprintf("rejected records of no run name it (%d), and can go only with the others of their kind: see `hbledger erase --strays`", e.Strays)
	}
	return err
}
