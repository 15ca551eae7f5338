package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// LedgerStatus writes how a ledger is doing.
func LedgerStatus(p *Printer, s apiv1.Status) {
	ingest := "taking events"
	if s.Halted != "" {
		ingest = "HALTED"
	} else if !s.Serving {
		ingest = "ready; no service is running"
	}
	rows := [][]string{
		{"Ingest", ingest},
		{"Size", fmt.Sprintf("%s in %s, and %s of projections", Count(s.Records, "record"), Size(s.LedgerBytes), Size(s.ProjectionBytes))},
		{"Head", fmt.Sprintf("%s, root %.16s; last message %s", Count(s.Head.Size, "record"), s.Head.Root, Time(s.Received))},
		{"Lag", fmt.Sprintf("%s to commit, %s to project", Count(s.Lag.Messages, "message"), Count(s.Lag.Records, "record"))},
		{"Stream", fmt.Sprintf("%s of %s, epoch %d", Size(s.Stream.Bytes), Size(uint64(max(s.Stream.MaxBytes, 0))), s.Stream.Epoch)},
		{"Disk", fmt.Sprintf("%s free of %s; senders are pushed back under %s", Size(s.Disk.Free), Size(s.Disk.Total), Size(s.Disk.Floor))},
	}
	if len(s.RateLimited) > 0 {
		rows = append(rows, []string{"Rate limited", list(s.RateLimited...)})
	}
	for _, w := range s.Witnesses {
		rows = append(rows, []string{"Witness", list(w.Name, string(w.State), counted(w.Records, "cosigned"), Time(w.Cosigned))})
	}
	if len(s.Witnesses) == 0 {
		rows = append(rows, []string{"Witnesses", "none"})
	}
	p.Heading("Ledger %s", s.Origin)
	p.Table(2, rows)
	for _, problem := range append([]string{s.Halted}, s.Problems...) {
		if problem != "" {
			p.Blank()
			p.Wrapped(0, "%s.", strings.ToUpper(problem[:1])+problem[1:])
		}
	}
}

// Backup writes what a backup holds.
func Backup(p *Printer, path string, m apiv1.BackupManifest) {
	p.Line("Wrote %s of %s to %s.", Count(m.Records, "record"), m.Origin, path)
	p.Line("It is not encrypted. Besides the records' content it holds these secrets:")
	var rows [][]string
	for _, file := range m.Files {
		if file.Secret != "" {
			rows = append(rows, []string{file.Name, file.Secret})
		}
	}
	p.Table(2, rows)
	if !slices.ContainsFunc(m.Files, apiv1.BackupFile.IsPrivateKey) {
		p.Line("It holds no signing key: keep that elsewhere, as the ledger cannot go on without it.")
	}
}

// Restored writes where a restore leaves a ledger, and what comes next.
func Restored(p *Printer, dir string, r apiv1.Restored) {
	if r.NewOrigin != "" {
		p.Line("Created the ledger %s in %s, with the senders and rules of %s and a new key.", r.NewOrigin, dir, r.Origin)
		p.Line("The %s of that one can be read with --data %s.", Count(r.Records, "record"), r.SetAside)
		sinceTheCopy(p, r)
		return
	}
	p.Line("Restored %s of %s in %s.", Count(r.Records, "record"), r.Origin, dir)
	if r.SetAside != "" {
		p.Line("What was there is in %s.", r.SetAside)
	}
	if len(r.Replaced) > 0 {
		p.Wrapped(0, "These files were damaged, and are now the backup's, so repeat any later change, such as a revocation: %s.", strings.Join(r.Replaced, ", "))
	}
	sinceTheCopy(p, r)
	if r.Awaited > 0 {
		p.Line("A head of %s is known. The ledger signs nothing until it has taken the rest from the stream.", Count(r.Awaited, "record"))
	}
	p.Line("Start the service, and `hbledger status` says whether ingest continues.")
}

// sinceTheCopy says what has become of the erasures and revocations that the copy is older than.
func sinceTheCopy(p *Printer, r apiv1.Restored) {
	const named = 10
	if erased := r.ErasedAgain; len(erased) > 0 {
		names := strings.Join(erased[:min(len(erased), named)], ", ")
		if len(erased) > named {
			names += fmt.Sprintf(" and %d more", len(erased)-named)
		}
		p.Wrapped(0, "What was erased after the backup is erased again: %s. Until this ledger has the records of that, `hbledger verify` finds those bodies missing.", names)
	}
	if r.ErasuresUnread {
		p.Wrapped(0, "Runs that were erased after this copy was made may be back, as nothing here can tell of them all. Erase them again once ingest continues; see `hbledger restore --help`.")
	}
	if r.RevocationsUnread {
		p.Wrapped(0, "Tokens that were revoked after this copy was made may work again. Before you start the service, check `hbledger identity list`, and end them with `hbledger identity revoke NAME`.")
	}
}

// Witnesses writes a table of witnesses, and under it what is wrong with any.
func Witnesses(p *Printer, page apiv1.List[apiv1.WitnessStatus]) {
	all := page.Items
	if len(all) == 0 {
		p.Line("There are no witnesses: hbledger witness add URL KEY")
		return
	}
	rows := [][]string{{"WITNESS", "STATE", "RECORDS", "COSIGNED", "URL"}}
	for _, w := range all {
		rows = append(rows, []string{w.Name, string(w.State), Number(w.Records), Time(w.Cosigned), w.URL})
	}
	p.Table(0, rows)
	for _, w := range all {
		if w.Problem != "" {
			p.Wrapped(0, "%s: %s.", w.Name, w.Problem)
		}
	}
}

// Identities lists the senders.
func Identities(p *Printer, page apiv1.List[apiv1.Identity]) {
	if len(page.Items) == 0 {
		p.Line("There are no senders yet: hbledger identity add NAME --role runtime")
		return
	}
	rows := [][]string{{"NAME", "ROLE", "ADDED", "LAST SEEN", "REVOKED"}}
	for _, sender := range page.Items {
		rows = append(rows, []string{sender.Name, string(sender.Role), Time(sender.Created), cmp.Or(Time(sender.LastSeen), "not yet"), Time(sender.Revoked)})
	}
	p.Table(0, rows)
}

// Replicas lists a cluster's replicas, and how far each has come.
func Replicas(p *Printer, page apiv1.List[apiv1.Replica]) {
	rows := [][]string{{"REPLICA", "RECORDS", "SEEN", "AT", "STATE"}}
	for _, r := range page.Items {
		state := cmp.Or(r.Halted, "ingesting")
		if r.Place == "" {
			state = "expected"
		}
		rows = append(rows, []string{r.Name, Number(r.Records), Time(r.Seen), r.Place, state})
	}
	p.Table(0, rows)
}

// Keys lists the ledger's keys, of which the last is in force.
func Keys(p *Printer, page apiv1.List[apiv1.KeyRecord]) {
	rows := [][]string{{"KEY", "POSITION", "SINCE", "STATE"}}
	for _, key := range page.Items {
		rows = append(rows, []string{key.ID, fmt.Sprint(key.Position), Time(key.Since), "retired"})
	}
	rows[len(page.Items)][3] = "in force"
	p.Table(0, rows)
}

// Rotated tells of a new key, and who needs it.
func Rotated(p *Printer, r apiv1.Rotated) {
	p.Line("Rotated from the key %s to %s, at position %d.", r.Outgoing.ID, r.Incoming.ID, r.Incoming.Position)
	p.Line("Witnesses and transparency-log clients need the new key:")
	p.Line("  %s", r.Incoming.NoteKey)
}
