package quota

import (
	"context"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/task"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

const (
	// timeShare is the inverse of the share of the pipeline's time that a sender gets while it keeps others waiting.
	timeShare = 3
	// freeDebt is the debt that nobody waits for, and maxDebt the most that is remembered.
	freeDebt = 20 * time.Millisecond
	maxDebt  = 10 * time.Second
	// rememberedDebt is what a sender keeps while it is alone, so that it still counts as heavy when another comes.
	rememberedDebt = 100 * time.Millisecond
	// lightLag is the lag of the alerts, in records, that light senders cause. Past maxLag a heavy sender waits even if it
	// is alone, or the next sender's alert would find a long queue. It waits only lagWait, since alerts may be failing.
	lightLag, maxLag = 1 << 10, 1 << 15
	lagWait          = time.Second
	checkEvery       = 20 * time.Millisecond
	// After a message or a read, a sender counts as active for twice as long as it has been coming back, within these
	// bounds. So the pipeline is kept clear for one that is likely to return, and a single request slows nobody for long.
	minActive, maxActive = 100 * time.Millisecond, 2 * time.Second
)

// StreamTime returns about how long a message of this size takes on its way through the stream, which no stage can measure.
func StreamTime(bytes int) time.Duration {
	return 300*time.Microsecond + time.Duration(bytes)*15*time.Nanosecond
}

// Touch notes that the sender waits for the pipeline now, with a message or a read.
func (q *Quota) Touch() {
	t, now := q.table, time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if q.paid.Sub(now) > freeDebt {
		return
	}
	if now.Sub(q.touched) >= maxActive {
		q.returning = now
	}
	if q.touched = now; t.active[0].quota != q {
		t.active[1] = t.active[0]
	}
	t.active[0] = activity{q, now.Add(min(max(2*now.Sub(q.returning), minActive), maxActive))}
}

// Charge notes that a stage has just spent this long on the sender's records.
func (q *Quota) Charge(spent time.Duration) {
	now := time.Now()
	q.table.mu.Lock()
	defer q.table.mu.Unlock()
	debt := max(q.paid.Sub(now), -spent)
	if !q.table.activeBesides(q, now) { // time that nobody else wanted is free, but for the last moments
		debt = min(debt, rememberedDebt)
	}
	if q.paid = now.Add(min(debt+timeShare*spent, maxDebt)); q.paid.Sub(now) > freeDebt {
		q.indebted = now
	}
}

// Busy reports whether a sender with no debt is active, whom background work would keep waiting.
func (t *Table) Busy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.activeBesides(nil, time.Now())
}

// Yield is for background work that has just taken this long. While the table is [Table.Busy] it waits, so that the
// work takes no more than a sender's share.
func (t *Table) Yield(ctx context.Context, spent time.Duration) error {
	if !t.Busy() {
		return nil
	}
	return task.Sleep(ctx, min((timeShare-1)*spent, maxActive))
}

func (t *Table) activeBesides(q *Quota, now time.Time) bool {
	for _, other := range t.active {
		if other.quota != nil && other.quota != q && other.quota.reader != q && now.Before(other.until) && other.quota.paid.Sub(now) <= freeDebt {
			return true
		}
	}
	return false
}

// heavy reports whether the sender has been in debt lately.
func (q *Quota) heavy() bool {
	q.table.mu.Lock()
	defer q.table.mu.Unlock()
	return !q.exempt && time.Since(q.indebted) < maxActive
}

// givingWay reports whether the sender has lately had to wait for another, who is still active.
func (q *Quota) givingWay() bool {
	now, at := time.Now(), q.heldBack.Load()
	if at == nil || now.Sub(*at) >= maxActive {
		return false
	}
	q.table.mu.Lock()
	defer q.table.mu.Unlock()
	return q.table.activeBesides(q, now)
}

// Debt returns how long the sender has to wait before its next message, which is 0 unless another is active.
func (q *Quota) Debt() time.Duration {
	now := time.Now()
	q.table.mu.Lock()
	defer q.table.mu.Unlock()
	if debt := q.paid.Sub(now); debt > freeDebt && !q.exempt && q.table.activeBesides(q, now) {
		return debt
	}
	return 0
}

// PayDebt waits until the sender has no [Quota.Debt], or for as long as the largest debt.
func (q *Quota) PayDebt(ctx context.Context) error {
	for debt, end := q.Debt(), time.Now().Add(maxDebt); debt > 0 && time.Now().Before(end); debt = q.Debt() {
		pause := min(debt, checkEvery)
		if err := task.Sleep(ctx, pause); err != nil {
			return err
		}
		if q.heldBack.Store(new(time.Now())); q.reader != nil && q.table.AlertLag() > lightLag {
			q.Charge(pause)
		}
	}
	return nil
}

// ChargeRecords divides the time that a stage has spent on records among their senders, by weight.
func (t *Table) ChargeRecords(records []*record.Record, spent time.Duration) {
	if spent < time.Millisecond {
		return
	}
	weights := map[events.Sender]int64{}
	for i := 0; i < len(records); {
		sender, weight := records[i].Sender, int64(0)
		for ; i < len(records) && records[i].Sender == sender; i++ {
			weight += Weight(len(records[i].Bytes), 1)
		}
		weights[sender] += weight
	}
	t.ChargeShares(weights, spent)
}

// ChargeShares divides the time that a stage has spent among senders, in proportion to their shares.
func (t *Table) ChargeShares(shares map[events.Sender]int64, spent time.Duration) {
	total := 0.0
	for _, share := range shares {
		total += float64(share)
	}
	for sender, share := range shares {
		t.Of(sender).Charge(time.Duration(float64(spent) * float64(share) / total))
	}
}
