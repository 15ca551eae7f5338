package quota

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
)

var (
	heavy = events.Sender{Name: "heavy", Role: events.Runtime}
	light = events.Sender{Name: "light", Role: events.Runtime}
)

// admitted counts how many times ask gets room at once, and returns what gives the first back.
func admitted(t *testing.T, ask func(context.Context) (func(), error)) (count int, release func()) {
	for ; ; count++ {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		got, err := ask(ctx)
		if cancel(); err != nil {
			if !errors.Is(err, apiv1.ErrUnavailable) && !errors.Is(err, apiv1.ErrRateLimited) {
				t.Fatalf("a sender that has to come again is told %v", err)
			}
			return count, release
		} else if release == nil {
			release = got
		}
	}
}

func TestWhatOneSenderHoldsLeavesAnotherItsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		ask  func(context.Context, *Quota) (func(), error)
		want int
	}{
		"requests":       {func(_ context.Context, q *Quota) (func(), error) { return q.Request() }, maxRequests},
		"large bodies":   {func(ctx context.Context, q *Quota) (func(), error) { return q.Body(ctx, events.MaxMessageBytes) }, 2},
		"small messages": {func(ctx context.Context, q *Quota) (func(), error) { return q.Message(ctx, 1) }, maxMessages},
		"many tiny events": {func(ctx context.Context, q *Quota) (func(), error) {
			return q.Message(ctx, WeightOf([]byte("["+strings.Repeat("1,", 60_000)+"1]")))
		}, 1},
		"reads": {func(ctx context.Context, q *Quota) (func(), error) { return q.Read(ctx) }, maxReads},
	} {
		synctest.Test(t, func(t *testing.T) {
			table := NewTable()
			for _, sender := range []events.Sender{heavy, light} {
				ask := func(ctx context.Context) (func(), error) { return c.ask(ctx, table.Of(sender)) }
				count, release := admitted(t, ask)
				release()
				if again, _ := admitted(t, ask); count != c.want || again != 1 {
					t.Errorf("%s: %s got %d and after a release %d, want %d and 1", name, sender.Name, count, again, c.want)
				}
			}
		})
	}
}

func TestAFleetSharesOneBudgetThatSmallRequestsPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, n := NewTable(), 0
		count, _ := admitted(t, func(ctx context.Context) (func(), error) {
			n++
			return table.Of(events.Sender{Name: strconv.Itoa(n)}).Body(ctx, events.MaxMessageBytes)
		})
		if _, err := table.Of(light).Body(t.Context(), smallBodyBytes); count*events.MaxMessageBytes != maxAllBodyBytes || err != nil {
			t.Errorf("%d large bodies were let in, and a small one got %v", count, err)
		}
	})
}

func TestAHeavySenderGivesWayOnlyToALightOne(t *testing.T) {
	const cost, rounds = 100 * time.Millisecond, 50
	for name, c := range map[string]struct {
		sender    events.Sender
		meanwhile func(other *Quota)
		slowdown  time.Duration
	}{
		"alone":                {heavy, func(*Quota) {}, 1},
		"beside a light one":   {heavy, (*Quota).Touch, timeShare},
		"beside a heavy one":   {heavy, func(q *Quota) { q.Charge(cost); q.Touch() }, 1},
		"the directory's user": {apiv1.Local, (*Quota).Touch, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			table := NewTable()
			for range 10 { // the other is a regular
				c.meanwhile(table.Of(light))
				time.Sleep(cost)
			}
			for q, began := table.Of(c.sender), time.Now(); time.Since(began) < rounds*cost*c.slowdown; {
				time.Sleep(cost)
				c.meanwhile(table.Of(light))
				q.Charge(cost)
				q.Touch()
				before := time.Now()
				if err := q.PayDebt(t.Context()); err != nil || (time.Since(before)-(c.slowdown-1)*cost).Abs() > freeDebt {
					t.Fatalf("%s: it waited %s after %s of work (%v)", name, time.Since(before), cost, err)
				}
			}
		})
	}
}

func TestOthersGiveWayForAsLongAsASenderIsLikelyToReturn(t *testing.T) {
	for requests, want := range map[int]time.Duration{1: minActive, 2: time.Second, 9: maxActive} {
		synctest.Test(t, func(t *testing.T) {
			table := NewTable()
			for range requests {
				time.Sleep(500 * time.Millisecond)
				table.Of(light).Touch()
			}
			q, began := table.Of(heavy), time.Now()
			q.Charge(maxDebt)
			if err := q.PayDebt(t.Context()); err != nil || time.Since(began) != want {
				t.Errorf("after %d requests of another it waited %s, want %s (%v)", requests, time.Since(began), want, err)
			}
			inFlight, _ := admitted(t, func(ctx context.Context) (func(), error) { return q.Message(ctx, 1) })
			if inFlight != maxMessages {
				t.Errorf("once it is alone it may have %d messages under way, want %d", inFlight, maxMessages)
			}
		})
	}
}

func TestRoomOverNATSComesBackWithAReceiptOrByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began := NewTable().Of(heavy), time.Now()
		for _, want := range []time.Duration{0, publishTimeout} {
			if err := q.Publish(t.Context(), maxWeight); err != nil || time.Since(began) != want {
				t.Fatalf("a message got in after %s, want %s (%v)", time.Since(began), want, err)
			}
		}
		q.Published()
		if err := q.Publish(t.Context(), maxWeight); err != nil || time.Since(began) != publishTimeout {
			t.Errorf("after a receipt the next message waited until %s (%v)", time.Since(began), err)
		}
	})
}

func TestSlowReadsDelayOnlyTheirSendersReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := NewTable()
		q, waited := table.Of(heavy), time.Duration(0)
		for range 5 {
			table.Of(light).Touch()
			before := time.Now()
			release, err := q.Work(t.Context())
			if waited += time.Since(before); err != nil {
				t.Fatal(err)
			}
			time.Sleep(200 * time.Millisecond)
			release()
		}
		if waited == 0 || q.Debt() != 0 {
			t.Errorf("its reads waited %s, and its next message would wait %s", waited, q.Debt())
		}
	})
}

func TestAHeavySenderAloneWaitsALittleForTheAlerts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := NewTable()
		table.AlertLag = func() uint64 { return maxLag + 1 }
		table.Of(heavy).Charge(time.Second)
		for sender, want := range map[events.Sender]time.Duration{light: 0, heavy: lagWait} {
			before := time.Now()
			if _, err := table.Of(sender).Message(t.Context(), 1); err != nil || time.Since(before) != want {
				t.Errorf("%s waited %s, want %s (%v)", sender.Name, time.Since(before), want, err)
			}
		}
	})
}
