package console

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/describe"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// runView is a run, as it stands or as it stood, and who looks at it.
type runView struct {
	projections.Document
	Viewer viewer
	// Focus is the record that a link led to, if one did.
	Focus focus
	// described has the findings as lists have them, by their ids.
	described map[string]apiv1.Finding
	// stoodAt is zero for a run as it stands.
	stoodAt time.Time
}

// View lets the template of a page that embeds the view pass it on.
func (r *runView) View() *runView { return r }

// Most is how many findings, checkpoints or artifacts are listed. A saved page lists all: it has nowhere to link to.
func (r *runView) Most() int {
	if r.Viewer.Online() {
		return 20
	}
	return 1 << 20
}

// Title names the run by its repository, branch and date.
func (r *runView) Title() string { return report.RunTitle(&r.Document) }

// findingList is a run's findings, as many as are listed, in groups that one call first raised. The minor ones are
// folded away.
type findingList struct{ Major, Minor [][]apiv1.Finding }

// Findings counts as minor those that are low or not open, unless the run has no others. It leaves out withdrawn ones.
func (r *runView) Findings() (list findingList) {
	var major, minor []apiv1.Finding
	for _, f := range r.Status.Findings {
		finding, listed := r.described[f.ID] // whole, so that its targets and its upTo are of one moment
		if !listed {
			continue
		}
		if finding.State == projections.StateOpen && f.Severity != projections.Low {
			major = append(major, finding)
		} else if finding.State != projections.StateWithdrawn {
			minor = append(minor, finding)
		}
	}
	if major == nil {
		major, minor = minor, nil
	}
	major = major[:min(len(major), r.Most())]
	return findingList{report.ByCall(major), report.ByCall(minor[:min(len(minor), r.Most()-len(major))])}
}

// OpenFindings counts them.
func (r *runView) OpenFindings() (n int) {
	for _, f := range r.Status.Findings {
		if f.State == projections.StateOpen {
			n++
		}
	}
	return n
}

// Summary says what first raised a finding.
func (r *runView) Summary(f projections.Finding) string {
	return cmp.Or(r.described[f.ID].Occurrence.Summary, describe.Finding(&f))
}

// Finding returns the finding with this id, for the record that raised it.
func (r *runView) Finding(id string) projections.Finding {
	if i := slices.IndexFunc(r.Status.Findings, func(f projections.Finding) bool { return f.ID == id }); i >= 0 {
		return r.Status.Findings[i]
	}
	return projections.Finding{}
}

type runPage struct {
	*runView
	// Waiting are its checkpoints in the approvers' queue.
	Waiting []card
	Window  window
	Stages  iter.Seq[*stage]
	// Head is the newest that the ledger has signed, and Cosigned the newest that a witness has. Either may be zero.
	Head, Cosigned record.Head
}

func newRunPage(ctx context.Context, c *client.Client, run *runView, moments iter.Seq[apiv1.Moment]) (page runPage, err error) {
	page = runPage{runView: run, Stages: byStage(moments, run.Focus.Position)}
	page.Waiting, err = waitingCards(ctx, c, run)
	// A head that is not to be had stays zero, which the page says.
	_, page.Head, _ = c.Head(ctx, client.Path(nil, "head"))
	_, page.Cosigned, _ = c.Head(ctx, client.Path(nil, "head", "cosigned"))
	return page, err
}

func readRun(ctx context.Context, c *client.Client, name string, by viewer) (*runView, error) {
	run, err := c.Run(ctx, name)
	var findings apiv1.List[apiv1.Finding]
	if err == nil && len(run.Status.Findings) > 0 {
		err = c.Get(ctx, client.Path(url.Values{"run": {name}, "describe": {"true"}}, "findings"), &findings)
	}
	view := &runView{Document: *run, Viewer: by, described: map[string]apiv1.Finding{}}
	for _, f := range findings.Items {
		view.described[f.ID] = f
	}
	return view, err
}

// namedRun reads the run that the query names, as a command would take it.
func (v *visit) namedRun() (*runView, error) {
	var resolved apiv1.Resolved
	if err := v.get(&resolved, url.Values{"name": {v.query.Get("name")}}, "resolve"); err != nil {
		return nil, err
	}
	return readRun(v.r.Context(), v.api, resolved.Name, v.viewer())
}

func getRun(v *visit) error {
	run, err := v.namedRun()
	if client.Refused(err, http.StatusBadRequest) { // several runs have the name
		return v.redirect(root + link("runs", "name", v.query.Get("name")))
	} else if err != nil {
		return err
	}
	window, err := v.readWindow(&run.Document)
	if err != nil {
		return err
	}
	run.Focus = window.focus
	page, err := newRunPage(v.r.Context(), v.api, run, slices.Values(window.moments))
	if err != nil {
		return err
	}
	for _, c := range page.Waiting {
		v.noteExpiries(c.Checkpoint)
	}
	page.Window = window
	return v.show(http.StatusOK, "run", run.Metadata.Name, page)
}

// WriteRun writes the page of the run with this full name as one file that needs no service and runs no script. It
// holds the whole timeline, and takes the same memory however long that is.
func WriteRun(ctx context.Context, w io.Writer, c *client.Client, name string) error {
	run, err := readRun(ctx, c, name, viewer{})
	if err != nil {
		return err
	}
	var broken error
	page, err := newRunPage(ctx, c, run, replay(ctx, c, name, 0, run.Status.LastPosition, &broken))
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(w)
	if err := render(buffered, "run", frame{Title: name, Page: page, Saved: time.Now(), timelineErr: &broken}); err != nil {
		return err
	}
	return buffered.Flush()
}
