package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"
)

// startWitness serves a witness that cosigns any head. Its key follows from its name.
func startWitness(t *testing.T, name string) (url, verifierKey string) {
	seed := sha256.Sum256([]byte(name))
	private := ed25519.NewKeyFromSeed(seed[:])
	public := slices.Concat([]byte{4}, private[ed25519.SeedSize:])
	id := sha256.Sum256(slices.Concat([]byte(name+"\n"), public))
	witness := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		parts := bytes.Split(body, []byte("\n\n")) // the proof, the head's text, and its signatures
		if err != nil || len(parts) != 3 {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		now := uint64(time.Now().Unix())
		signature := ed25519.Sign(private, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s\n", now, parts[1]))
		fmt.Fprintf(w, "— %s %s\n", name, base64.StdEncoding.EncodeToString(slices.Concat(id[:4], binary.BigEndian.AppendUint64(nil, now), signature)))
	}))
	t.Cleanup(witness.Close)
	return witness.URL, fmt.Sprintf("%s+%x+%s", name, id[:4], base64.StdEncoding.EncodeToString(public))
}
