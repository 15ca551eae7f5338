package report

import (
	"fmt"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

func erased(e apiv1.Erasure) string {
	if e.Run == "" {
		return Count(e.Records, "rejected record") + " of no run"
	}
	return Count(e.Records, "record") + " of " + e.Run
}

// PlannedErasure says what an erasure would remove, what would stay, and what it cannot reach.
func PlannedErasure(p *Printer, e apiv1.Erasure) {
	p.Heading("This would erase the content of %s. That cannot be undone.", erased(e))
	if e.Run == "" {
		p.Wrapped(2, "It would go from the ledger and the stream. Their hashes and times would stay, and the reason.")
	} else {
		p.Wrapped(2, "The run is %s. Its content would go from the ledger, the stream, the projections, the kept alerts and the hooks' spool, and its later events would be recorded without content.", e.Phase)
		findings := ""
		if len(e.Findings) > 0 {
			findings = "and the type, severity and count of its " + Count(len(e.Findings), "finding")
		}
		if e.Strays > 0 {
			p.Wrapped(2, "It is also named by %s of no run, which would go too unless others of that kind came first.", Count(e.Strays, "rejected record"))
		}
		p.Wrapped(2, "What would stay: %s.", list("its name, the reason, each record's hash and time", findings))
	}
	beyondErasure(p, e)
	if hold := e.Hold; hold != nil {
		p.Blank()
		p.Wrapped(0, "A legal hold on %s stops it, placed by %s on %s: %s", hold.Covers(), hold.By, Time(hold.Time), hold.Reason)
	}
}

// Erasure tells of an erasure that is recorded, or that there was nothing to erase.
func Erasure(p *Printer, e apiv1.Erasure) {
	switch {
	case e.Records > 0:
		p.Heading("The content of %s is erased, by the record at position %d.", erased(e), e.Position)
	case e.Position == 0 || e.Scrubbed:
		p.Line("No rejected record of no run has content to erase.")
		return
	}
	switch {
	case e.Scrubbed && len(e.Copies) > 0:
		p.Wrapped(2, "It is gone from the data directory and the stream, and from what a restore left (%s). Every proof still holds.", strings.Join(e.Copies, ", "))
	case e.Scrubbed:
		p.Wrapped(2, "It is gone from the data directory and the stream. Every proof still holds.")
	default:
		p.Wrapped(2, "It is not yet gone from every file: %s. Run this command again to see how it stands.", e.Waiting)
	}
	beyondErasure(p, e)
}

func beyondErasure(p *Printer, e apiv1.Erasure) {
	p.Blank()
	p.Line("Erasure cannot reach:")
	p.Line("  - backups, snapshots and other copies of the data directory, and the disk's free space")
	if e.Run != "" {
		p.Line("  - bundles and attestations already exported, and alerts already delivered")
		p.Line("  - what other runs say of this one, and rejected records that do not name it (see `hbledger erase --strays`)")
	}
	p.Line("  - on a cluster, a replica while it is stopped, and the servers' Raft logs until they compact them")
	p.Line("  - what senders keep themselves, such as transcripts and logs")
}

// Holds lists legal holds.
func Holds(p *Printer, page apiv1.List[*apiv1.Hold]) {
	holds := page.Items
	if len(holds) == 0 {
		p.Line("No legal hold is in force.")
		return
	}
	rows := [][]string{{"COVERS", "SINCE", "BY", "POSITION", "REASON"}}
	for _, hold := range holds {
		rows = append(rows, []string{hold.Covers(), Time(hold.Time), hold.By, fmt.Sprint(hold.Position), hold.Reason})
	}
	p.Table(0, rows)
}
