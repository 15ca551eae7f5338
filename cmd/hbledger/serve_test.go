package main

import (
	"strings"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/host"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestServeSuggestsATokenOnlyWhileNoRuntimeHasOne(t *testing.T) {
	for sender, want := range map[apiv1.Identity]bool{
		{Sender: lt.Runtime}: false, {Sender: lt.Runtime, Revoked: time.Now()}: true, {Sender: lt.Auditor}: true,
	} {
		var out strings.Builder
		a := &app{out: report.NewPrinter(&out), status: report.NewStatus(&out), output: "text"}
		lt.Must(t, a.printServing("data", host.Addresses{}, []apiv1.Identity{sender}))
		if strings.Contains(out.String(), "identity add") != want {
			t.Errorf("with %+v, serve prints\n%s", sender, &out)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]uint64{
		"2048": 2048, "2048B": 2048, "512MiB": 512 << 20, " 2 GB ": 2e9, "1.5gi": 3 << 29, "4Ki": 4096, "4K": 4096, "1.5g": 3 << 29, "1tib": 1 << 40,
		"": 0, "5": 0, "1,5GB": 0, "-1GB": 0, "1e9": 0, "1 parsec": 0, "99999999999999999999999TiB": 0,
	} {
		if got, err := parseSize(text, 1024); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}
