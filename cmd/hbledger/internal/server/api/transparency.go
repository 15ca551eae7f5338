package api

import (
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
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
