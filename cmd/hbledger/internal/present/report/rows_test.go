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
	NewRows(&projections.Document{Status: projections.Status{Findings: []projections.Finding{erased("a", projections.High), erased("b", projections.Medium), erased("c", projections.Medium)}}}, nil, false).Print(p, WithIDs)
	if err := p.Flush(); err != nil {
		t.Fatal(err)
	}
	const want = `  high      A finding whose content was erased
            UndeclaredSideEffectObserved ×2
  medium    A finding whose content was erased
            UndeclaredSideEffectObserved ×4
`
	if text.String() != want {
		t.Errorf("got\n%swant\n%s", &text, want)
	}
}

func TestALongCommandIsShownFromThePartThatMatters(t *testing.T) {
	command := "cd /srv/shop && npm test -- --runInBand && git push --force origin main && gh run watch --exit-status"
	if got, want := excerpt(command, "Force-pushed to main", 40), "… git push --force origin main && gh ru…"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
