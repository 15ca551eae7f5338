package status

import (
	"context"
	"fmt"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
)

// fileProblems says what is wrong with the files that lie outside the stores.
func (r *Reporter) fileProblems() []error {
	problems := append(r.Dir.Problems(), r.Dir.NotErased()...)
	if key, _ := r.Ledger.Key(); r.Ledger.Size() > 0 && !r.Dir.Restored() { // a backup may have been made without keys
		if err := r.Dir.CheckHasKey(key); err != nil {
			problems = append(problems, err)
		}
	}
	return problems
}

// checkRecorded fails while the ledger lacks the records of erasures that a restore has applied again.
func (r *Reporter) checkRecorded() error {
	unrecorded, err := r.Ledger.Unrecorded()
	if len(unrecorded) > 0 {
		return fmt.Errorf("the restore has applied later erasures again (%d). Until ingest continues and no hold stands against them, they have no records here, so `hbledger verify` finds bodies missing", len(unrecorded))
	}
	return err
}

// WatchFiles raises a fault for each file outside the stores that is damaged or gone: now, and then every minute.
func (r *Reporter) WatchFiles(tasks *task.Group) {
	_ = r.Dir.UpdateInventory() // a full disk must not keep the service from starting
	raised := map[string]bool{}
	check := func(context.Context) error {
		now := map[string]bool{}
		for _, problem := range r.Dir.Problems() {
			if now[problem.Error()] = true; !raised[problem.Error()] {
				tasks.Fault("damagedFile", problem.Error())
			}
		}
		raised = now
		return nil
	}
	_ = check(tasks.Context())
	tasks.Repeat(time.Minute, "", check)
}
