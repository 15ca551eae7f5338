package host

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestANewOriginKeepsRulesThatApplyNowRefuses(t *testing.T) {
	stored := []json.RawMessage{[]byte(`{"apiVersion":"huoban.dev/v1alpha1","kind":"Policy","metadata":{"name":"old"},` +
		`"spec":{"rules":[{"effect":"deny","when":{"targets":["!notes"]}}]}}`)}
	s := servicetest.Start(t, service.Options{})
	if _, err := s.Acts.ApplyRules(t.Context(), apiv1.Operator, stored); err == nil {
		t.Fatal("apply took a glob that starts with !")
	}
	_, err := s.Acts.RecordRules(t.Context(), apiv1.Operator, stored)
	lt.Must(t, err)
	var file bytes.Buffer
	lt.Must(t, s.Acts.Backup(t.Context(), &file, true))
	b, err := backup.Read(bytes.NewReader(file.Bytes()), int64(file.Len()))
	lt.Must(t, err)

	dir := datadir.Dir(t.TempDir())
	_, err = NewOrigin(t.Context(), b, dir, "second.test", nil)
	lt.Must(t, err)
	rules, err := rulesIn(dir)
	lt.Must(t, err)
	if len(rules.Objects) != 1 || !strings.Contains(string(rules.Objects[0]), "!notes") {
		t.Fatalf("the new ledger has the rules %s", rules.Objects)
	}
}
