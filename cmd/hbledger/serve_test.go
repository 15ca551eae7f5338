package main

import (
	"strings"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestServeSuggestsATokenOnlyWhileNoRuntimeHasOne(t *testing.T) {
	for sender, want := range map[apiv1.Identity]bool{
		{Sender: lt.Runtime}: false, {Sender: lt.Runtime, Revoked: time.Now()}: true, {Sender: lt.Auditor}: true,
	} {
		var out strings.Builder
		a := &app{out: report.NewPrinter(&out), output: "text"}
		lt.Must(t, a.printServing("data", serving{}, []apiv1.Identity{sender}))
		if strings.Contains(out.String(), "identity add") != want {
			t.Errorf("with %+v, serve prints\n%s", sender, &out)
		}
	}
}
