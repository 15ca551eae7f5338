package console

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/projections"
)

// An acknowledgement covers only what was on the screen. So every form names its findings as ID@POSITION, shows all their
// targets while it is open, and is not updated meanwhile. Several are acknowledged on a page of their own, which shows them whole.

// maxAtOnce is how many findings that page takes.
const maxAtOnce = 200

// acknowledgePage is findings to acknowledge together.
type acknowledgePage struct {
	Findings []apiv1.Finding
	Viewer   viewer
	// Others says how many more match, if the findings were selected by filters.
	Others string
	// Problems say why a form came back, with its Note.
	Problems []string
	Note     string
	// Back is the plain address to return to, and Cancel the same as a link.
	Back, Cancel string
}

func (v *visit) showAcknowledge(status int, page acknowledgePage) error {
	page.Viewer, page.Back, page.Cancel = v.viewer(), v.back(), v.relativeBack()
	page.Findings = slices.DeleteFunc(page.Findings, func(f apiv1.Finding) bool { return !acknowledgeable(f) })
	if len(page.Findings) == 1 && page.Problems == nil && page.Findings[0].State == projections.StateAcknowledged {
		page.Note = page.Findings[0].Acknowledgement.Note
	}
	return v.show(status, "acknowledge", "Acknowledge", page)
}

func acknowledgeable(f apiv1.Finding) bool {
	return f.State == projections.StateOpen || f.State == projections.StateAcknowledged
}

// getAcknowledge shows the findings that the query names, or else those that its filters select.
func getAcknowledge(v *visit) (err error) {
	if !v.viewer().MayAcknowledge() {
		return refuse(http.StatusForbidden, "")
	}
	var page acknowledgePage
	if v.query.Has("finding") || v.query.Has("ticked") {
		page.Findings, err = v.readFindings(v.query["finding"])
	} else {
		defaults := maps.Clone(openFindings)
		defaults.Set("limit", decimal(maxAtOnce))
		var list *listPage[apiv1.Finding]
		if list, err = readList[apiv1.Finding](v, "findings", defaults, "atMost"); err != nil {
			return err
		} else if list.Problem != "" {
			return refuse(http.StatusBadRequest, list.Problem)
		}
		if page.Findings = list.Items; list.Next != "" {
			page.Others = list.Extent("finding")
		}
	}
	if err != nil {
		return err
	}
	return v.showAcknowledge(http.StatusOK, page)
}

func (v *visit) readFindings(ids []string) ([]apiv1.Finding, error) {
	if len(ids) > maxAtOnce {
		return nil, refuse(http.StatusBadRequest, fmt.Sprintf("at most %d findings can be acknowledged at once", maxAtOnce))
	}
	findings := make([]apiv1.Finding, len(ids))
	for i, id := range ids {
		if err := v.get(&findings[i], url.Values{"describe": {"true"}}, "findings", id); err != nil {
			return nil, err
		}
	}
	return findings, nil
}

func postAcknowledgement(v *visit) error {
	request := apiv1.Acknowledgements{Disposition: v.r.PostForm.Get("disposition"), Note: v.formText("note")}
	var ids []string
	for _, text := range v.r.Form["finding"] {
		seen, err := apiv1.ParseSeen(text)
		if err != nil {
			return refuse(http.StatusBadRequest, err.Error())
		}
		request.Findings, ids = append(request.Findings, seen), append(ids, seen.Finding)
	}
	if ids == nil {
		return refuse(http.StatusBadRequest, "no finding was ticked, so nothing was recorded")
	}
	var results apiv1.List[apiv1.Acknowledged]
	err := v.post(request, &results, "acknowledgements")
	if client.Refused(err, http.StatusBadRequest) {
		return v.askAgain(http.StatusBadRequest, ids, request.Note, sentence(err.Error())+".")
	} else if err != nil {
		return err
	}
	var done []apiv1.Acknowledged
	var refused, problems []string
	for _, f := range results.Items {
		if f.Refused == "" {
			done = append(done, f)
			continue
		}
		problem := sentence(f.Refused)
		if earlier := f.Acknowledgement; earlier != nil && strings.Contains(f.Refused, " by "+earlier.By) {
			problem = fmt.Sprintf("%s acknowledged it%s after your page was made", earlier.By, as(earlier.Disposition))
		}
		refused, problems = append(refused, f.ID), append(problems, fmt.Sprintf("Not recorded for %s: %s.", nameOf(f.Finding), problem))
	}
	if refused == nil {
		return v.returnWith(v.acknowledgedNotice(done, request.Disposition))
	}
	if done != nil {
		problems = append(problems, "Recorded for the other "+report.Count(len(done), "finding")+".")
	}
	return v.askAgain(http.StatusConflict, refused, request.Note, problems...)
}

// askAgain shows findings as they stand now, with the note that was typed.
func (v *visit) askAgain(status int, ids []string, note string, problems ...string) error {
	findings, err := v.readFindings(ids[:min(len(ids), maxAtOnce)])
	if err != nil {
		return err
	}
	return v.showAcknowledge(status, acknowledgePage{Findings: findings, Note: note, Problems: problems})
}

func nameOf(f apiv1.Finding) string {
	return fmt.Sprintf("“%s” in %s", findingTitle(f.Type), report.Clip(f.Run, 80))
}

func as(disposition string) string {
	if disposition == "" {
		return ""
	}
	return " as " + spaced(disposition)
}

// acknowledgedNotice says what was recorded and what stays open, and offers to change it.
func (v *visit) acknowledgedNotice(done []apiv1.Acknowledged, disposition string) notice {
	what, again := report.Count(len(done), "finding"), url.Values{"back": {v.back()}}
	if len(done) == 1 {
		what = nameOf(done[0].Finding)
	}
	n := notice{Text: fmt.Sprintf("Acknowledged%s: %s.", as(disposition), what), LinkText: "Change"}
	var open []apiv1.Acknowledged
	for _, f := range done {
		if again.Add("finding", f.ID); f.State == projections.StateOpen {
			open = append(open, f)
		}
	}
	switch {
	case len(done) > 1 && open != nil:
		n.Text += fmt.Sprintf(" Still open, for what came after you looked: %d of them.", len(open))
	case open != nil && len(open[0].Uncovered()) > 0:
		n.Text += " It stays open for what came after you looked: " + report.Clip(strings.Join(open[0].Uncovered(), ", "), 200) + "."
	case open != nil:
		n.Text += " It stays open, since it occurred again after you looked."
	}
	n.Link = "acknowledge?" + again.Encode()
	return n
}

// target is one of a finding's, as a page lists it.
type target struct {
	Text string
	// New says that an earlier acknowledgement does not cover it. Folded ones show on request, in a form and in print.
	New, Folded bool
}

// targetsOf lists a finding's targets. The only one is folded, since the finding's message has it.
func targetsOf(f apiv1.Finding) (list []target) {
	const unfolded = 3
	all, covered := slices.Concat(f.Targets, f.LaterTargets), 0
	if f.Acknowledgement != nil {
		covered = len(all) - len(f.Uncovered())
	}
	for i, text := range all {
		isNew := f.Acknowledgement != nil && i >= covered
		list = append(list, target{text, isNew, !isNew && (i >= unfolded || len(all) == 1)})
	}
	return list
}

// countFolded is 0 for a finding's only target, which needs no unfolding.
func countFolded(targets []target) (n int) {
	for _, t := range targets {
		if t.Folded && len(targets) > 1 {
			n++
		}
	}
	return n
}
