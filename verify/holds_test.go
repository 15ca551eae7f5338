package verify

import (
	"errors"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func TestAnErasureFailsOnlyUnderAHoldThatCoversIt(t *testing.T) {
	hold := func(run string) record.Act { return record.Act{Hold: &record.Hold{Run: run}} }
	release := func(run string) record.Act { return record.Act{Release: &record.Hold{Run: run}} }
	for _, c := range []struct {
		name   string
		before []record.Act
		erased string
		fails  bool
	}{
		{"its own hold", []record.Act{hold("bot/a")}, "bot/a", true},
		{"another run's", []record.Act{hold("bot/b")}, "bot/a", false},
		{"a released one", []record.Act{hold("bot/a"), release("bot/a")}, "bot/a", false},
		{"the ledger's", []record.Act{hold(""), hold("bot/a"), release("bot/a")}, "bot/a", true},
		{"its own, after the ledger's", []record.Act{hold(""), hold("bot/a"), release("")}, "bot/a", true},
		{"strays under the ledger's", []record.Act{hold("")}, "", true},
		{"strays under a run's", []record.Act{hold("bot/a")}, "", false},
	} {
		h := holds{}
		var err error
		for position, act := range append(c.before, record.Act{Run: c.erased, Erasure: &record.Erasure{}}) {
			err = errors.Join(err, h.next(uint64(position), &act))
		}
		if (err != nil) != c.fails {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}

func TestRecordsMustAgreeWithTheRevocations(t *testing.T) {
	revocation := &record.Revocation{Sender: "bot"}
	revoke, reinstate := checked{act: &record.Act{Revocation: revocation}}, checked{act: &record.Act{Reinstatement: revocation}}
	taken, refused := checked{sender: "bot"}, checked{sender: "bot", code: events.CodeRevoked}
	for name, c := range map[string]struct {
		records []checked
		fails   bool
	}{
		"rejected in between":     {[]checked{taken, revoke, refused, {sender: "other"}, reinstate, taken}, false},
		"taken in spite of it":    {[]checked{revoke, taken}, true},
		"rejected without one":    {[]checked{refused}, true},
		"rejected after it ended": {[]checked{revoke, reinstate, refused}, true},
	} {
		var err error
		revoked := revocations{}
		for position := range c.records {
			err = errors.Join(err, revoked.next(uint64(position), &c.records[position]))
		}
		if (err != nil) != c.fails {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
