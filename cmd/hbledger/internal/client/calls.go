package client

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// Bytes reads a short answer that is not JSON, such as a head, a tile or a statement.
func (c *Client) Bytes(ctx context.Context, path string) ([]byte, error) {
	const maxBytes = 32 << 20
	body, err := c.Open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(http.MaxBytesReader(nil, body, maxBytes))
}

// Head reads the signed head at a path.
func (c *Client) Head(ctx context.Context, path string) (signed []byte, head record.Head, err error) {
	if signed, err = c.Bytes(ctx, path); err == nil {
		head, err = record.ParseHead(signed)
	}
	return signed, head, err
}

// WhoAmI returns the sender that the client's token belongs to.
func (c *Client) WhoAmI(ctx context.Context) (sender events.Sender, err error) {
	err = c.Get(ctx, Path(nil, "whoami"), &sender)
	return sender, err
}

// Run reads a run without its lists of effects.
func (c *Client) Run(ctx context.Context, name string) (*projections.Document, error) {
	run := new(projections.Document)
	return run, c.Get(ctx, Path(url.Values{"view": {apiv1.ViewRun}}, "runs", name), run)
}

// Summary reads a run's summary.
func (c *Client) Summary(ctx context.Context, run string) (summary projections.Summary, err error) {
	err = c.Get(ctx, Path(url.Values{"view": {apiv1.ViewSummary}}, "runs", run), &summary)
	return summary, err
}

// Flagged returns the calls behind the findings of a run, as it stands in this document. It leaves out low ones unless low is set.
func (c *Client) Flagged(ctx context.Context, run *projections.Document, low bool) ([]apiv1.FlaggedCall, error) {
	least := projections.Medium
	if low {
		least = projections.Low
	}
	if !slices.ContainsFunc(run.Status.Findings, func(f projections.Finding) bool { return f.SideEffect != "" && f.Severity.Rank() >= least.Rank() }) {
		return nil, nil
	}
	var calls apiv1.List[apiv1.FlaggedCall]
	err := c.Get(ctx, Path(url.Values{"severity": {string(least)}, "until": {fmt.Sprint(run.Status.LastPosition)}}, "runs", run.Metadata.Name, "flagged"), &calls)
	return calls.Items, err
}

// FillSlot signs a run's audit statement, and returns that with the slot as it then stands. If onlyDigest is set, the
// statement must have it.
func (c *Client) FillSlot(ctx context.Context, run, slot string, signer envelope.Signer, onlyDigest string) (audit projections.Audit, filled projections.Signature, err error) {
	statement, err := c.Bytes(ctx, Path(url.Values{"type": {apiv1.AuditStatement}}, "runs", run, "statement"))
	if err != nil {
		return audit, filled, err
	}
	// The key must not sign whatever a service hands it, such as provenance for some artifact.
	if audit, err = projections.ParseAudit(statement); err != nil || audit.Run != run || !bytes.Equal(statement, audit.Statement()) {
		return audit, filled, fmt.Errorf("the service did not send an audit statement about %q, so nothing was signed", run)
	}
	if digest := fmt.Sprintf("%x", sha256.Sum256(statement)); onlyDigest != "" && digest != strings.ToLower(strings.TrimPrefix(onlyDigest, "sha256:")) {
		return audit, filled, fmt.Errorf("the run's statement is now sha256:%s, not the one given, so nothing was signed; review the run again", digest)
	}
	attached := events.SignatureAttached{Slot: slot, Records: audit.Records}
	if attached.Bundle, err = signer.Bundle(statement); err == nil {
		err = c.Call(ctx, http.MethodPost, Path(nil, "runs", run, "signatures"), &attached, &filled)
	}
	return audit, filled, err
}

// ErrDisconnected says that a stream of alerts broke off. The service may come back.
var ErrDisconnected = errors.New("the service has gone away")

// FollowAlerts calls opened once the stream of alerts is open, and then visit with each alert, until either side fails.
// It keeps the cursor to resume at in the query.
func (c *Client) FollowAlerts(ctx context.Context, query url.Values, opened func(), visit func(apiv1.Alert) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body, err := c.Open(ctx, http.MethodGet, Path(query, "alerts", "stream"), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	opened()
	const silence = time.Minute // several of the service's heartbeats
	watchdog := time.AfterFunc(silence, cancel)
	defer watchdog.Stop()
	lines, id := bufio.NewScanner(body), ""
	lines.Buffer(nil, events.MaxMessageBytes)
	for ; lines.Scan(); watchdog.Reset(silence) {
		switch field, value, _ := bytes.Cut(lines.Bytes(), []byte(": ")); string(field) {
		case "id":
			id = string(value)
		case "data":
			var alert apiv1.Alert
			if json.Unmarshal(value, &alert) != nil { // it was cut off
				return ErrDisconnected
			} else if err := visit(alert); err != nil {
				return err
			}
			query.Set("after", id)
		case "":
			query.Set("after", id)
		}
	}
	return ErrDisconnected
}
