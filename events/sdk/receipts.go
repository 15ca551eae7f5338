package sdk

import (
	"bytes"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/events"
)

// readReceipts decodes an answer or a part of one. Nearly all have nothing but appended events, of which the SDK
// needs only the number, so those are counted and not decoded; their receipts have only a status.
func readReceipts(data []byte) (part events.Receipts, err error) {
	count, rest := countAppended(data)
	if err := json.Unmarshal(rest, &part); err != nil || count == 0 {
		return part, err
	}
	part.Receipts = make([]events.Receipt, count)
	for i := range part.Receipts {
		part.Receipts[i].Status = events.Appended
	}
	return part, nil
}

// countAppended takes the receipts out of an answer if they are all appended, have the SDK's numbers as ids, and are
// spelt as the service spells them. Otherwise it returns 0 and all of data.
func countAppended(data []byte) (count int, rest []byte) {
	const start = `{"receipts":[`
	rest, ok := bytes.CutPrefix(data, []byte(start))
	for ok {
		if rest, ok = bytes.CutPrefix(rest, []byte(`{"id":"`)); !ok {
			break
		}
		if rest, ok = bytes.CutPrefix(afterDigits(rest), []byte(`","position":`)); !ok {
			break
		}
		if rest, ok = bytes.CutPrefix(afterDigits(rest), []byte(`,"status":"appended"}`)); !ok {
			break
		}
		if count++; bytes.HasPrefix(rest, []byte("]")) {
			return count, append([]byte(start), rest...)
		}
		rest, ok = bytes.CutPrefix(rest, []byte(","))
	}
	return 0, data
}

// afterDigits returns nil if b starts with none.
func afterDigits(b []byte) []byte {
	n := 0
	for n < len(b) && '0' <= b[n] && b[n] <= '9' {
		n++
	}
	if n == 0 {
		return nil
	}
	return b[n:]
}
