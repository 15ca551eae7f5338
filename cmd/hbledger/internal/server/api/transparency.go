package api

import (
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/tiles"
)

func getLogHead(c *call) error {
	if err := c.service.Consumer.WaitCommitted(c.ctx); err != nil {
		return err
	}
	head, err := c.service.Ledger.Head()
	if err != nil {
		return err
	}
	return c.answerBytes(plainText, c.service.Witnesses.Attach(head))
}

func getTile(c *call) error {
	tile, err := tiles.ParsePath("tile/" + c.r.PathValue("path"))
	var content []byte
	if err == nil {
		content, err = tiles.Make(c.service.Ledger, tile)
	}
	if errors.Is(err, tiles.ErrNoTile) {
		return apiv1.NotFound("%w", err)
	} else if err != nil {
		return err
	}
	c.w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	c.w.Header().Set("Vary", "Accept-Encoding, Authorization")
	if tile.Level == tiles.Entries && acceptsGzip(c.r) {
		var compressed bytes.Buffer
		compressor, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed) // the level is valid
		_, _ = compressor.Write(content)                                  // a buffer takes all
		_ = compressor.Close()
		c.w.Header().Set("Content-Encoding", "gzip")
		content = compressed.Bytes()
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

func getHead(c *call) error {
	c.quota.Touch()
	if err := c.service.Sealer.WaitSealed(c.ctx, ""); err != nil {
		return err
	}
	head, err := c.service.Ledger.Head()
	if err != nil {
		return err
	}
	return c.answerBytes(plainText, head)
}

func postVerify(c *call) error {
	var request apiv1.VerifyRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	if err := c.service.Consumer.WaitCommitted(c.ctx); err != nil {
		return err
	}
	c.releaseBody()
	return c.inTurn(func() error { return c.reply(query.Verify(c.ctx, c.service.Ledger, request, nil)) })
}

// proofQuery reads the number that the named parameter must give, and size, which is the ledger's by default.
func (c *call) proofQuery(name string) (number, size uint64, err error) {
	size = c.service.Ledger.Size()
	parameter(c, &err, name, &number, parseCount)
	switch parameter(c, &err, "size", &size, parseCount); {
	case err != nil:
	case c.query.Get(name) == "":
		err = apiv1.Invalid("give the parameter %s", name)
	case size > c.service.Ledger.Size():
		err = apiv1.Invalid("size: the ledger has only %d records", c.service.Ledger.Size())
	}
	return number, size, err
}

func getInclusion(c *call) error {
	position, size, err := c.proofQuery("position")
	if err != nil {
		return err
	} else if position >= size {
		return apiv1.Invalid("there is no position %d in a tree of %d records", position, size)
	}
	raw, err := c.service.Ledger.At(position)
	if err != nil {
		return err
	}
	hashes, err := c.service.Ledger.ProveInclusion(position, size)
	return c.reply(apiv1.Proof{Size: size, Leaf: raw.Leaf, Hashes: hashes}, err)
}

func getConsistency(c *call) error {
	older, size, err := c.proofQuery("from")
	if err != nil {
		return err
	} else if older == 0 || older > size {
		return apiv1.Invalid("from: want a size from 1 to %d", size)
	}
	hashes, err := c.service.Ledger.ProveConsistency(older, size)
	return c.reply(apiv1.Proof{Size: size, Hashes: hashes}, err)
}
