package api

import (
	"errors"
	"io"
	"net/http"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/service"
	"github.com/huoban-ledger/hbledger/events"
)

var evidenceRoutes = []route{
	{"GET /v1/runs/{run}/statement", senders, getStatement},
	{"GET /v1/runs/{run}/attestation", senders, getAttestation},
	{"POST /v1/runs/{run}/signatures", senders, postSignature},
	{"POST /v1/runs/{run}/export", senders, postExport},
}

// getStatement sends exactly the bytes that are signed.
func getStatement(c *call) error {
	return c.answerStatement(service.AuditStatement, service.Reader.Statement)
}

func getAttestation(c *call) error {
	return c.answerStatement(service.ProvenanceStatement, service.Reader.Attest)
}

func (c *call) answerStatement(kind string, get func(r service.Reader, run, kind string) ([]byte, error)) (err error) {
	if parameter(c, &err, "type", &kind, oneOf(service.ProvenanceStatement, service.AuditStatement)); err != nil {
		return err
	}
	reader, err := c.reader()
	if err != nil {
		return err
	}
	content, err := get(reader, c.r.PathValue("run"), kind)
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
	slot, err := c.service.Attach(c.ctx, c.sender, c.r.PathValue("run"), attached)
	if err != nil {
		return err
	}
	return c.answer(slot)
}

// ExportRequest asks for an evidence bundle.
type ExportRequest struct {
	// SavedHead, if set, is a signed head that the bundle is to prove that it extends.
	SavedHead string `json:"savedHead,omitempty"`
}

func postExport(c *call) error {
	var request ExportRequest
	if c.r.ContentLength != 0 {
		if err := c.decode(&request); err != nil {
			return err
		}
	}
	reader, err := c.reader()
	if err != nil {
		return err
	}
	err = c.stream("application/octet-stream", func(w io.Writer) error {
		return reader.Export(c.ctx, w, c.r.PathValue("run"), request.SavedHead)
	})
	if errors.Is(err, service.ErrNotExtended) {
		return refuse(http.StatusConflict, "%w", err)
	}
	return err
}
