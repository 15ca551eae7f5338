// Package alerts delivers findings, checkpoints that wait, and the ledger's own faults, through a durable stream.
//
// The alerts of findings are a function of the ledger: the same records give the same alerts in the same order, byte for
// byte but for the address in a link, whichever replica folds them and however often it is restarted. So each has a place, its mark, and the
// newest one in the stream says where to go on. No clock decides anything but whether a fault is told again, and
// whether new targets that come close together share an alert.
package alerts

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/mask"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
)

// subjectOf is made of our own words alone, so no sender's text can steer it.
func subjectOf(a *apiv1.Alert) string {
	return broker.AlertsPrefix + string(a.Severity) + "." + string(a.FindingType())
}

func decode(stored broker.Alert) (alert apiv1.Alert, err error) {
	data, err := mask.JSON(stored.Data) // v1.0.0 stored alerts as they were
	if err = cmp.Or(err, json.Unmarshal(data, &alert)); err != nil {
		return alert, fmt.Errorf("the alert at sequence %d is unreadable: %w", stored.Sequence, err)
	}
	alert.Cursor, alert.Mark = stored.Sequence, parseMark(stored.Mark)
	return alert, nil
}

// isForeign reports whether an alert is of another ledger, which had this broker before. Its mark says nothing of ours.
func isForeign(stored broker.Alert, origin string) bool {
	alert, err := decode(stored)
	return err == nil && alert.Source != sourceOf(origin)
}

func parseMark(text string) (m apiv1.AlertMark) {
	_, _ = fmt.Sscanf(text, "%d.%d", &m.Position, &m.Index) // the zero mark repeats alerts, and loses none
	return m
}

// complete fills in what follows from the rest.
func complete(a *apiv1.Alert, origin string) {
	a.SpecVersion, a.Source, a.Subject = "1.0", sourceOf(origin), apiv1.OneLine(a.Data.Run)
}

// completeLink makes a link absolute. One that a command stored while no console was served gets that when it is read.
func completeLink(a *apiv1.Alert, publicURL string) {
	if strings.HasPrefix(a.Data.Link, "/") {
		a.Data.Link = publicURL + a.Data.Link
	}
}

// sourceOf returns an origin as the URI reference that CloudEvents asks for. Most are one already.
func sourceOf(origin string) string {
	if origin == "" { // before genesis
		return "hbledger"
	}
	if u, err := url.Parse(origin); err == nil && u.String() == origin {
		return origin
	}
	return url.PathEscape(origin)
}
