package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

// Forms name their run and checkpoint in the query, because browsers rewrite the line ends in a field.

func postDecision(v *visit) error {
	run, name := v.query.Get("run"), v.query.Get("checkpoint")
	if run == "" {
		return refuse(http.StatusBadRequest, "the form names no run")
	}
	// A page that has gone stale must not overrule a colleague unawares.
	var earlier events.Decision
	if err := v.get(&earlier, url.Values{"checkpoint": {name}}, "runs", run, "decision"); err != nil {
		return err
	}
	selfApproved := earlier.Sender.Role == events.Runtime && earlier.Action == events.Approve
	if earlier.Action != "" && !selfApproved && v.viewer().MayDecide() {
		return refuse(http.StatusConflict, fmt.Sprintf("%s has decided this checkpoint already (%s), so nothing was recorded; `hbledger decide` can overrule that",
			earlier.Sender.Name, earlier.Action))
	}
	decision := events.CheckpointDecided{Name: name, Action: events.Action(v.r.PostForm.Get("action")), Comment: v.typed("comment")}
	var checkpoint projections.Checkpoint
	if err := v.post(decision, &checkpoint, "runs", run, "decision"); err != nil {
		return err
	}
	return v.done("%s: checkpoint %s of %s. Recorded at position %d, as %s.", spaced(checkpoint.Phase), name, run, checkpoint.Decision.Position, v.session.sender.Name)
}

func postAcknowledgement(v *visit) error {
	id := v.query.Get("finding")
	if id == "" {
		return refuse(http.StatusBadRequest, "the form names no finding")
	}
	word := events.FindingAcknowledged{Disposition: v.r.PostForm.Get("disposition"), Note: v.typed("note")}
	var finding apiv1.Finding
	if err := v.post(word, &finding, "findings", id, "acknowledgement"); err != nil {
		return err
	}
	return v.done("Acknowledged: %s in %s, as %s. A new target reopens it.", strings.ToLower(findingTitle(finding.Type)), finding.Run, v.session.sender.Name)
}

func (v *visit) typed(field string) string {
	return strings.ToValidUTF8(strings.TrimSpace(v.r.PostForm.Get(field)), "\ufffd")
}

func (v *visit) post(request, result any, parts ...string) error {
	return v.api.Call(v.r.Context(), http.MethodPost, client.Path(nil, parts...), request, result)
}

// done returns to the page that the form was on, which says what happened.
func (v *visit) done(format string, args ...any) error {
	v.session.notice.Store(new(fmt.Sprintf(format, args...)))
	return v.redirect(v.back())
}
