package api

import (
	"io"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/bundle"
)

// getStatement sends exactly the bytes that are signed.
func getStatement(c *call, reader query.Reader) error {
	return c.answerStatement(apiv1.AuditStatement, reader.Statement)
}

func getAttestation(c *call, reader query.Reader) error {
	return c.answerStatement(apiv1.ProvenanceStatement, reader.Attest)
}

func (c *call) answerStatement(kind string, get func(run, kind string) ([]byte, error)) (err error) {
	if parameter(c, &err, "type", &kind, oneOf(apiv1.ProvenanceStatement, apiv1.AuditStatement)); err != nil {
		return err
	}
	content, err := get(c.r.PathValue("run"), kind)
	if err != nil {
		return err
	}
	return c.answerBytes("application/json", content)
}

func postSignature(c *call) error {
	var attached events.SignatureAttached
	if err := c.decode(&attached); err != nil {
		return err
	}
	return c.reply(c.service.Decisions.Attach(c.ctx, c.sender, c.r.PathValue("run"), attached))
}

func postExport(c *call, reader query.Reader) error {
	var request apiv1.ExportRequest
	if err := c.decodeOptional(&request); err != nil {
		return err
	}
	return c.stream("application/octet-stream", func(w io.Writer) error {
		return reader.Export(c.ctx, w, c.r.PathValue("run"), request.SavedHead)
	})
}

func postPeriodExport(c *call, reader query.Reader) error {
	filter, err := c.filter()
	switch {
	case err != nil:
		return err
	case c.query.Get("since") == "":
		return apiv1.Invalid("since: a period needs a beginning")
	case !filter.Until.IsZero() && filter.Until.Before(filter.Since):
		return apiv1.Invalid("the period would end before it begins")
	}
	var request apiv1.ExportRequest
	if err := c.decodeOptional(&request); err != nil {
		return err
	}
	return c.stream("application/zip", func(w io.Writer) error {
		return reader.ExportPeriod(c.ctx, w, bundle.NewPeriod(filter.Since, filter.Until), request.SavedHead)
	})
}
