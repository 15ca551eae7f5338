package ledger_test

import (
	"fmt"
	"strings"
	"testing"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// The fixture's Close fails if a reader that was left early has left an iterator open.
func TestALongRunIsReadInOrderHoweverFarItIsRead(t *testing.T) {
	f := newFixture(t)
	const records = 3000
	var elements []string
	for seq := 1; seq <= records; seq++ {
		target := fmt.Sprint(seq, ":")
		if seq > 1000 && seq <= 1005 { // more than is read ahead
			target += strings.Repeat("x", 100<<10)
		}
		elements = append(elements, lt.Write("long", seq, target), lt.Write("other", seq, "y"))
	}
	f.take(f.stream.Send(lt.Runtime, elements...))
	for _, want := range []int{1, 200, 1004, records} {
		read := 0
		for raw, err := range f.RunRecords(record.RunKey(lt.Runtime.Run("long")), 0) {
			lt.Must(t, err)
			if read++; !strings.Contains(string(raw.Body), fmt.Sprintf(`"target":"%d:`, read)) {
				t.Fatalf("record %d is %.300q", read, raw.Body)
			}
			if read == want {
				break
			}
		}
		if read != want {
			t.Errorf("read %d records, want %d", read, want)
		}
	}
}
