package api

import (
	"crypto/ed25519"
	"errors"
	"net/http"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/service"
)

const plainText = "text/plain; charset=utf-8"

func getHealth(c *call) error { return c.answerBytes(plainText, []byte("ok\n")) }

// getReady needs no token, so it keeps the cause to itself.
func getReady(c *call) error {
	if c.service.Halted() != nil {
		return refuse(http.StatusServiceUnavailable, "ingest has stopped; the service's log says why")
	}
	return getHealth(c)
}

func getHead(c *call) error {
	if err := c.service.Sealed(c.ctx); err != nil {
		return err
	}
	head, err := c.service.Ledger.Head()
	if err != nil {
		return err
	}
	return c.answerBytes(plainText, head)
}

// Key is the ledger's public key.
type Key struct {
	Origin    string `json:"origin"`
	PublicKey string `json:"publicKey"`
	// NoteKey is the same key as transparency-log clients and witnesses take it.
	NoteKey string `json:"noteKey"`
}

func getKey(c *call) error {
	key, _ := c.service.Ledger.Key()
	origin := c.service.Ledger.Origin()
	pem, pemErr := cryptoutils.MarshalPublicKeyToPEM(ed25519.PublicKey(key.Public))
	noteKey, noteErr := key.NoteKey(origin)
	if err := errors.Join(pemErr, noteErr); err != nil {
		return err
	}
	return c.answer(Key{origin, string(pem), noteKey})
}

func postVerify(c *call) error {
	var request service.VerifyRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	if err := c.service.Committed(c.ctx); err != nil {
		return err
	}
	result, err := service.Verify(c.ctx, c.service.Ledger, request, nil)
	if err != nil {
		return err
	}
	return c.answer(result)
}

// Rebuilt is the answer to a rebuild.
type Rebuilt struct {
	Records uint64 `json:"records"`
}

func postRebuild(c *call) error {
	if err := c.service.Committed(c.ctx); err != nil {
		return err
	}
	if err := c.service.Rebuild(c.ctx); err != nil {
		return err
	}
	return c.answer(Rebuilt{c.service.Projections.Cursor()})
}

// Progress says how far the projections have followed the ledger.
type Progress struct {
	Records   uint64 `json:"records"`
	Projected uint64 `json:"projected"`
}

func getProgress(c *call) error {
	projected := c.service.Projections.Cursor()
	return c.answer(Progress{c.service.Ledger.Size(), projected})
}
