package api

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/keys"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/tiles"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/witness"
)

var transparencyRoutes = []route{
	{"GET /v1/keys", senders, getKeys},
	{"POST /v1/keys", operators, postRotation},

	// Leaves tell when each run was active and how much it did, and a runtime may see only its own runs.
	{"GET /v1/log/checkpoint", auditors, getLogHead},
	{"GET /v1/log/tile/{path...}", auditors, getTile},

	{"GET /v1/head/cosigned", senders, getCosignedHead},
	{"GET /v1/witnesses", auditors, getWitnesses},
	{"POST /v1/witnesses", operators, postWitness},
	{"DELETE /v1/witnesses/{name}", operators, deleteWitness},
	{"POST /v1/witnesses/submit", operators, postSubmission},
}

// KeyRecord is one of the ledger's keys, with the record that brought it into force.
type KeyRecord struct {
	Key
	ID       string    `json:"id"`
	Position uint64    `json:"position"`
	Since    time.Time `json:"since"`
}

func describeKey(origin string, r service.KeyRecord) (KeyRecord, error) {
	pem, pemErr := cryptoutils.MarshalPublicKeyToPEM(ed25519.PublicKey(r.Key.Public))
	noteKey, noteErr := r.Key.NoteKey(origin)
	return KeyRecord{Key{origin, string(pem), noteKey}, keys.ID(r.Key), r.Position, r.Received}, errors.Join(pemErr, noteErr)
}

func getKeys(c *call) error {
	if err := c.service.Committed(c.ctx); err != nil {
		return err
	}
	all, err := c.service.Keys()
	if err != nil {
		return err
	}
	list := List[KeyRecord]{Items: make([]KeyRecord, len(all))}
	for i, r := range all {
		if list.Items[i], err = describeKey(c.service.Ledger.Origin(), r); err != nil {
			return err
		}
	}
	return c.answer(list)
}

// RotationRequest names the incoming key, which the service's data directory must know. Without one it makes one.
type RotationRequest struct {
	Key ed25519.PublicKey `json:"key,omitempty"`
}

// Rotated is the answer to a rotation.
type Rotated struct {
	Outgoing KeyRecord `json:"outgoing"`
	Incoming KeyRecord `json:"incoming"`
}

func postRotation(c *call) error {
	var request RotationRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	from, to, err := c.service.RotateKey(c.ctx, c.sender, request.Key)
	if err != nil {
		return err
	}
	outgoing, outgoingErr := describeKey(c.service.Ledger.Origin(), from)
	incoming, incomingErr := describeKey(c.service.Ledger.Origin(), to)
	if err := errors.Join(outgoingErr, incomingErr); err != nil {
		return err
	}
	return c.answer(Rotated{outgoing, incoming})
}

func getLogHead(c *call) error {
	if err := c.service.Committed(c.ctx); err != nil {
		return err
	}
	head, err := c.service.Ledger.Head()
	if err != nil {
		return err
	}
	return c.answerBytes(plainText, c.service.Witnesses().Attach(head))
}

func getTile(c *call) error {
	tile, err := tiles.ParsePath("tile/" + c.r.PathValue("path"))
	var content []byte
	if err == nil {
		content, err = tiles.Make(c.service.Ledger, tile)
	}
	if errors.Is(err, tiles.ErrNoTile) {
		return refuse(http.StatusNotFound, "%w", err)
	} else if err != nil {
		return err
	}
	c.w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	c.w.Header().Set("Vary", "Accept-Encoding, Authorization")
	if tile.Level == tiles.Entries && acceptsGzip(c.r) {
		var packed bytes.Buffer
		packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
		_, _ = packer.Write(content)                              // a buffer takes all
		_ = packer.Close()
		c.w.Header().Set("Content-Encoding", "gzip")
		content = packed.Bytes()
	}
	return c.answerBytes("application/octet-stream", content)
}

func acceptsGzip(r *http.Request) bool {
	for coding := range strings.SplitSeq(strings.ToLower(r.Header.Get("Accept-Encoding")), ",") {
		if name, weight, weighted := strings.Cut(strings.ReplaceAll(coding, " ", ""), ";q="); name == "gzip" {
			q, _ := strconv.ParseFloat(weight, 64)
			return !weighted || q > 0
		}
	}
	return false
}

func getCosignedHead(c *call) error {
	head := c.service.Witnesses().Best()
	if head == nil {
		return refuse(http.StatusNotFound, "no witness has cosigned a head yet; see `hbledger witness list`")
	}
	return c.answerBytes(plainText, head)
}

func getWitnesses(c *call) error {
	return c.answer(List[witness.Status]{Items: c.service.Witnesses().List()})
}

// WitnessRequest names a witness by its submission prefix and its verifier key.
type WitnessRequest struct {
	URL string `json:"url"`
	Key string `json:"key"`
}

func postWitness(c *call) error {
	var request WitnessRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	err := c.service.Witnesses().Add(c.ctx, request.URL, request.Key)
	if errors.Is(err, witness.ErrInvalid) {
		return refuse(http.StatusBadRequest, "%w", err)
	} else if err != nil {
		return err
	}
	return postSubmission(c)
}

func deleteWitness(c *call) error {
	removed, err := c.service.Witnesses().Remove(c.ctx, c.r.PathValue("name"))
	if errors.Is(err, witness.ErrUnknown) {
		return refuse(http.StatusNotFound, "%w", err)
	} else if err != nil {
		return err
	}
	return c.answer(removed)
}

func postSubmission(c *call) error {
	if err := c.service.Committed(c.ctx); err != nil {
		return err
	}
	if _, err := c.service.Witnesses().Submit(c.ctx, witness.All); err != nil {
		return err
	}
	return getWitnesses(c)
}
