package report

import (
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/projections"
)

func TestErasedFindingsKeepTheirSeverityAndSayItOnce(t *testing.T) {
	erased := func(id string, severity projections.Severity) projections.Finding {
		return projections.Finding{ID: id, Type: projections.UndeclaredSideEffectObserved, Severity: severity, Count: 2, Message: "It is erased."}
	}
	var text strings.Builder
	p := NewPrinter(&text)
	NewRows([]projections.Finding{erased("a", projections.High), erased("b", projections.Medium), erased("c", projections.Medium)}, false).Print(p, WithIDs)
	if err := p.Flush(); err != nil {
		t.Fatal(err)
	}
	const want = `  high      UndeclaredSideEffectObserved: content erased ×2
  medium    UndeclaredSideEffectObserved: content erased ×4
`
	if text.String() != want {
		t.Errorf("got\n%swant\n%s", &text, want)
	}
}
