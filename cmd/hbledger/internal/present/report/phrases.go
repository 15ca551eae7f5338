package report

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/projections"
)

// Phrases returns the wording of the terminal's reports as template functions, so that pages say the same. Their
// results are not yet inert.
func Phrases() map[string]any {
	return map[string]any{
		"happened":    func(m apiv1.Moment) string { return happened(m) },
		"judged":      func(v projections.Verdict) string { return judged(v, true) },
		"scope":       scope,
		"decider":     decider,
		"confinement": confinement,
		"origin":      Origin,
	}
}
