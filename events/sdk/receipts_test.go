package sdk

import (
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/events"
)

func TestTheServicesSpellingIsCounted(t *testing.T) {
	receipt := events.Receipt{ID: "12", Position: 7, Status: events.Appended}
	data, err := json.Marshal(events.Receipts{Receipts: []events.Receipt{receipt, receipt}, Request: "r", Total: 2})
	must(t, err)
	if count, rest := countAppended(data); count != 2 || string(rest) != `{"receipts":[],"request":"r","total":2}` {
		t.Errorf("got %d, %s", count, rest)
	}
}

func FuzzCountingAgreesWithDecoding(f *testing.F) {
	const appended = `{"id":"1","position":1,"status":"appended"}`
	f.Add([]byte(`{"receipts":[` + appended + `,` + appended + `],"request":"r","offset":3,"total":9}`))
	f.Add([]byte(`{"receipts":[` + appended + `,{"id":"2","position":2,"status":"rejected","code":"conflicting"}]}`))
	f.Add([]byte(`{"receipts":[` + appended + `],"receipts":[]}`))
	f.Add([]byte(`{"receipts":[` + appended))
	f.Fuzz(func(t *testing.T, data []byte) {
		var want events.Receipts
		got, err := readReceipts(data)
		if json.Unmarshal(data, &want) != nil {
			if count, _ := countAppended(data); err == nil && count == 0 { // counting does not read the numbers
				t.Fatalf("accepted as %+v", got)
			}
			return
		}
		sameStatus := func(a, b events.Receipt) bool { return a.Status == b.Status && a.Code == b.Code }
		if err != nil || !slices.EqualFunc(got.Receipts, want.Receipts, sameStatus) || got.Request != want.Request || got.Offset != want.Offset || got.Total != want.Total {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	})
}
