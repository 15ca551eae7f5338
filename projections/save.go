package projections

import (
	"errors"
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// errOtherLogic says that a run was saved under another logic version, and must be folded again from its records.
var errOtherLogic = errors.New("the run was saved under another logic version")

// MarshalBinary saves the run for [LoadRun]. Equal states give equal bytes. The form is private, and may change with
// any release.
func (r *Run) MarshalBinary() ([]byte, error) {
	c := codec{out: make([]byte, 0, 768+len(r.state.Packed.Bytes))}
	c.number(new(r.Logic()))
	codeState(&c, &r.state)
	return c.out, nil
}

// LoadRun continues a run that was saved. rules must be those that it was made with. It does not keep saved.
func LoadRun(saved []byte, rules *Rules) (*Run, error) {
	r, c := NewRun("", rules), codec{reading: true, in: string(saved), copyText: len(saved) > 4096}
	var logic uint64
	if c.number(&logic); logic != r.Logic() && !c.damaged {
		return nil, fmt.Errorf("%w, %d", errOtherLogic, logic)
	}
	if codeState(&c, &r.state); c.damaged || c.in != "" || r.impossible() {
		return nil, errors.New("loading a run: the saved state is damaged")
	}
	r.derive()
	return r, nil
}

// derive makes again what is not saved.
func (r *Run) derive() {
	if r.state.Started != nil {
		r.compileStart()
	}
	for _, f := range r.state.Findings {
		if f.Reason != "" {
			put(&r.findings, f.key(), f)
		}
		for _, target := range slices.Concat(f.Targets, f.LaterTargets) {
			r.targetBytes += targetWeight(target)
		}
	}
	for _, call := range r.state.Unsettled {
		r.unsettledEffects += len(call.Effects)
	}
	for i := range r.state.Reports {
		r.reportBytes += r.state.Reports[i].weight()
	}
	for _, o := range r.state.Waiting {
		r.reportBytes += o.weight()
	}
	for _, stage := range r.state.Stages {
		put(&r.stages, stage, struct{}{})
	}
	for _, key := range r.state.Used {
		put(&r.used, key, struct{}{})
	}
	r.index.rebuild(r.state.Checkpoints)
}

// impossible reports a state that Apply could not have made and could not go on from.
func (r *Run) impossible() bool {
	for _, call := range r.state.Unsettled {
		for _, effect := range call.Effects {
			if r.countOf(effect.Counted.Index) == nil || slices.ContainsFunc(effect.Findings, func(id string) bool { return r.findingByID(id) == nil }) {
				return true
			}
		}
	}
	if slices.ContainsFunc(r.state.Waiting, func(o *observation) bool {
		return int(o.Seen.Index) >= typeCount || r.countOf(int(o.Seen.Index)) == nil
	}) || r.state.Packed.Count > maxReportsUnobserved || slices.ContainsFunc(r.reports(), func(p report) bool { return int(p.Index) >= typeCount }) {
		return true
	}
	return slices.ContainsFunc(r.state.Holds, func(h hold) bool { return h.reason() == nil }) || slices.ContainsFunc(r.state.Findings, func(f *finding) bool {
		return f.State == StateAcknowledged && f.Acknowledgement == nil || len(f.Listings) != len(f.Targets)
	})
}

// Weight returns roughly how many bytes the run takes in memory, apart from its rules and [Run.SharedWeight]. It takes
// constant time.
func (r *Run) Weight() int {
	return 1024 + r.startBytes + r.index.weight + r.targetBytes + 256*r.unsettledEffects + r.reportBytes + len(r.state.Packed.Bytes) +
		640*len(r.state.Findings) + 128*len(r.state.Stages) + 256*len(r.state.Sources) + 384*(len(r.state.Artifacts)+len(r.state.Signed))
}

// The functions below list every saved field. TestEveryFieldIsSaved fails for one that they leave out.

func codeState(c *codec, s *state) {
	c.text(&s.Origin, &s.Name, &s.AbortedBy)
	codeHash(c, &s.Key)
	codeHash(c, &s.RulesHash)
	c.number(&s.Records, &s.FirstPosition, &s.LastPosition, &s.MoreArtifacts, &s.Ended, &s.WithdrawnEffects)
	c.time(&s.FirstReceived, &s.LastReceived, &s.FirstTime, &s.LastTime)
	c.flag(&s.StartMissing, &s.Lapsed, &s.ApprovalsDisabled, &s.HasReports, &s.HasObserved)
	codeOptional(c, &s.Erasure, func(c *codec, e *Erasure) {
		c.text(&e.Reason)
		c.number(&e.Position)
		c.time(&e.Time)
	})
	codeOptional(c, &s.Started, codeStarted)
	codeOptional(c, &s.Finish, func(c *codec, f *finish) {
		c.text(&f.Phase, &f.Source)
		c.number(&f.Position, &f.Seq)
	})
	codeList(c, &s.Tallies, codeCount)
	codeList(c, &s.Unsettled, func(c *codec, call *unsettledCall) {
		c.text(&call.ID)
		codeList(c, &call.Effects, func(c *codec, e *unsettledEffect) {
			c.number(&e.Position)
			codeCount(c, &e.Counted)
			codeList(c, &e.Findings, codeText)
			c.text(&e.Target)
		})
	})
	codeList(c, &s.Reports, codeReport)
	c.small(&s.Packed.Count)
	codeBytes(c, &s.Packed.Bytes)
	codePointers(c, &s.Waiting, codeObservation)
	codeList(c, &s.Stages, codeText)
	codePointers(c, &s.Sources, func(c *codec, from *source) {
		c.text(&from.Sender, &from.Name)
		c.number(&from.Last)
		codeList(c, &from.Gaps, func(c *codec, g *gap) { c.number(&g.From, &g.To) })
	})
	codeList(c, &s.Unsourced, func(c *codec, u *unsourced) {
		c.text(&u.Sender)
		c.number(&u.Seq)
	})
	codePointers(c, &s.Checkpoints, codeCheckpoint)
	codeList(c, &s.Holds, func(c *codec, h *hold) {
		c.text(&h.Type, &h.Checkpoint)
		c.number(&h.Position)
		c.flag(&h.Refused)
	})
	codeList(c, &s.Used, func(c *codec, key *objectKey) { c.text((*string)(&key.Kind), &key.Name) })
	codeList(c, &s.Exceeded, codeText)
	codeList(c, &s.Artifacts, func(c *codec, a *Artifact) {
		c.text(&a.Name, &a.Hash, &a.Type, &a.Stage, &a.ContentRef)
		c.number(&a.Position)
	})
	codePointers(c, &s.Findings, codeFinding)

	c.number(&s.Judged.Records, &s.Seals.Due, &s.Seals.Sealed, &s.Seals.Count)
	for _, hash := range []*record.Hash{&s.Judged.LastLeaf, &s.Judged.Declared, &s.Judged.Observed, &s.Judged.Approved} {
		codeHash(c, hash)
	}
	codeList(c, &s.Signed, func(c *codec, s *Signature) {
		c.text(&s.Slot, (*string)(&s.Status), &s.Key, &s.Sender.Name, (*string)(&s.Sender.Role), &s.Message)
		c.number(&s.Records, &s.Position)
		c.time(&s.Time)
	})
}

// codeReport packs the small fields into one number, since a run has many reports.
func codeReport(c *codec, p *report) {
	c.text(&p.Call, &p.Machine, &p.Target, &p.ApprovedBy)
	packed := uint64(p.Tags)<<20 | uint64(p.Rank)<<12 | uint64(p.Index)<<4 | oneIf(p.Inside)<<3 | oneIf(p.Blocked)<<2 | oneIf(p.Unsettled)<<1 | oneIf(p.ByTool)
	if c.number(&packed); c.reading {
		p.Tags, p.Rank, p.Index = uint16(packed>>20), uint8(packed>>12), uint8(packed>>4)
		p.Inside, p.Blocked, p.Unsettled, p.ByTool = packed&8 != 0, packed&4 != 0, packed&2 != 0, packed&1 != 0
	}
}

func codeObservation(c *codec, o *observation) {
	codeReport(c, &o.Seen)
	c.number(&o.Position)
	c.time(&o.Time)
	c.text(&o.Stage, &o.Target, &o.Path, &o.Text, &o.Command, &o.AccountedBy, (*string)(&o.Unreported))
	c.small(&o.Rank)
	codeList(c, &o.Held, func(c *codec, h *heldFinding) {
		c.text((*string)(&h.Type), &h.Reason, &h.Rule, &h.Message, (*string)(&h.Severity), (*string)(&h.Approval))
	})
	c.flag(&o.Independent, &o.Refused, &o.InCall)
}

func codeCount(c *codec, n *count) {
	c.small(&n.Index)
	c.number(&n.Observed, &n.Undeclared, &n.Approved, &n.Flagged, &n.Blocked)
}

func codeHash(c *codec, h *record.Hash) {
	switch {
	case !c.present(*h != record.Hash{}):
	case !c.reading:
		c.out = append(c.out, h[:]...)
	case len(c.in) < len(h):
		c.damaged, c.in = true, ""
	default:
		c.in = c.in[copy(h[:], c.in):]
	}
}

func codeStarted(c *codec, s *events.RunStarted) {
	codeList(c, &s.Declared, codeDeclaration)
	codeList(c, &s.Objects, codeBytes)
	c.text(&s.Workspace, &s.Home, (*string)(&s.Approvals), (*string)(&s.Actor), (*string)(&s.Parent))
	c.flag(&s.Resumable)
	codeMap(c, &s.Labels, codeText)
	codeMap(c, &s.Sandbox, func(c *codec, confinement *events.Confinement) {
		c.flag(&confinement.Enforced)
		codeList(c, &confinement.Allow, codeText)
	})
}

func codeDeclaration(c *codec, d *events.Declaration) {
	codeText(c, &d.Type)
	codeList(c, &d.Targets, codeText)
}

func codeCheckpoint(c *codec, p *checkpoint) {
	c.text(&p.Name, &p.Reason, &p.Phase, &p.Stage, &p.Call, &p.CallDigest, (*string)(&p.Decider))
	d := &p.Details
	c.text(&d.Summary, &d.Rule, &d.Tool, &d.Command, &d.Input, &d.Directory, &d.Repository, &d.Branch)
	codeList(c, &p.Calls, codeText)
	codeList(c, &p.SideEffects, codeDeclaration)
	codeList(c, &p.RequiredActions, codeText)
	codeList(c, &p.ArtifactRefs, codeText)
	c.number(&p.Position, &p.MaxUses, &p.Uses)
	c.time(&p.ExpiresAt, &p.Time)
	c.flag(&p.NeedsApprover)
	codeOptional(c, &p.Decision, func(c *codec, d *Decision) {
		c.text((*string)(&d.Action), &d.By, &d.Comment, &d.Sender.Name, (*string)(&d.Sender.Role))
		c.number(&d.Position)
		c.time(&d.Time)
		c.flag(&d.NotIndependent)
	})
}

func codeFinding(c *codec, f *finding) {
	c.text(&f.ID, (*string)(&f.Type), &f.Reason, (*string)(&f.SideEffect), &f.Stage, (*string)(&f.Severity))
	c.text(&f.Message, &f.Rule, &f.HiddenIn, &f.LastHiddenIn, (*string)(&f.Approval), (*string)(&f.State))
	c.number(&f.Count, &f.Withdrawn, &f.FirstPosition, &f.LastPosition, &f.DescribedPosition, &f.Raised, &f.LastUnlisted)
	c.time(&f.FirstTime, &f.LastTime)
	codeList(c, &f.Targets, codeText)
	codeList(c, &f.LaterTargets, codeText)
	codeList(c, &f.Listings, func(c *codec, l *listing) { c.number(&l.Position, &l.Occurrences) })
	codeList(c, &f.Candidates, func(c *codec, d *description) {
		c.number(&d.Position)
		c.text(&d.Rule, &d.Message, (*string)(&d.Approval))
		c.flag(&d.Final)
	})
	c.flag(&f.MoreTargets, &f.DescribedWithdrawn)
	codeOptional(c, &f.Acknowledgement, func(c *codec, a *Acknowledgement) {
		c.text(&a.By, &a.Disposition, &a.Note)
		c.number(&a.Position)
		c.time(&a.Time)
		c.small(&a.Targets)
	})
}
