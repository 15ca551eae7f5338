package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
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

func TestAFindingsNewestTargetIsNamed(t *testing.T) {
	for _, count := range []int{12, 20, 26} {
		var targets []string
		for i := range count {
			targets = append(targets, fmt.Sprintf("reports/quarter-%d.csv", i+1))
		}
		listed := min(count, 20)
		f := projections.Finding{ID: "a", Reason: "NotDeclared", Severity: projections.Medium, Targets: targets[:listed], LaterTargets: targets[listed:]}
		run := &projections.Document{Status: projections.Status{Findings: []projections.Finding{f}}}
		for command, write := range map[string]func(*Printer){
			"findings": func(p *Printer) { Findings(p, []apiv1.Finding{{Finding: f}}, false, false) },
			"show": func(p *Printer) {
				NewRows(run, []apiv1.FlaggedCall{{Findings: []string{f.ID}, Similar: uint64(count - 10)}}, false).Print(p, WithIDs)
			},
		} {
			var text strings.Builder
			p := NewPrinter(&text)
			write(p)
			if err := p.Flush(); err != nil || !strings.Contains(text.String(), targets[count-1]) {
				t.Errorf("%s lacks the last of %d targets (%v):\n%s", command, count, err, &text)
			}
		}
	}
}
