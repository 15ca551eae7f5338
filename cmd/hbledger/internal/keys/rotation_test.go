package keys_test

import (
	"os"
	"sync"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func newDir(t *testing.T) datadir.Dir { return datadir.Dir(t.TempDir()) }

func mustBeSignedBy(t *testing.T, s *servicetest.Running, key record.Key) []byte {
	t.Helper()
	head, err := s.Ledger.Head()
	lt.Must(t, err)
	_, err = record.OpenHead(head, key)
	lt.Must(t, err)
	return head
}

func TestRotationsUnderLoadKeepEveryHeadValid(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	first, _ := s.Ledger.Key()
	heads := [][]byte{mustBeSignedBy(t, s, first)}
	var mu sync.Mutex
	var work sync.WaitGroup
	for i := range 4 {
		work.Go(func() {
			if _, _, err := s.Acts.RotateKey(t.Context(), apiv1.Operator, nil); err != nil {
				t.Error(err)
			}
			head, _ := s.Ledger.Head()
			mu.Lock()
			defer mu.Unlock()
			heads = append(heads, head)
		})
		s.Send(lt.Runtime, lt.Write("run", i+1, "a"))
	}
	work.Wait()
	s = s.Restart()
	all, err := s.Acts.Keys()
	if lt.Must(t, err); len(all) != 5 || s.Ledger.Size() != 10 {
		t.Fatalf("%d keys in %d records", len(all), s.Ledger.Size())
	}
	mustBeSignedBy(t, s, all[4].Key)
	for _, head := range heads {
		result, err := query.Verify(t.Context(), s.Ledger, apiv1.VerifyRequest{Key: first.Public, SavedHead: string(head)}, nil)
		if err != nil || !result.OK {
			t.Errorf("%s: %v, %v", head, result.Fault, err)
		}
	}
}

func TestARotationThatCannotWorkLeavesNoRecord(t *testing.T) {
	installPlugin(t)
	s := servicetest.Start(t, service.Options{Key: "mock://0"})
	rotate := func(public []byte) error {
		_, _, err := s.Acts.RotateKey(t.Context(), apiv1.Operator, public)
		return err
	}
	wantError(t, rotate(lt.Key(0).Public), "has had the key")
	wantError(t, rotate(lt.Key(1).Public), "hbledger key add")
	wantError(t, rotate([]byte("short")), "not an Ed25519")
	t.Setenv(misbehave, "down")
	wantError(t, rotate(nil), "the KMS is down")
	if mustBeSignedBy(t, s, lt.Key(0)); s.Ledger.Size() != 2 {
		t.Fatalf("the ledger has %d records", s.Ledger.Size())
	}
}

func TestARotationSurvivesAStopBeforeItsHead(t *testing.T) {
	installPlugin(t)
	options := service.Options{Dir: newDir(t), Create: true, Origin: lt.Origin}
	stopped, err := service.Open(t.Context(), options)
	lt.Must(t, err)
	incoming, err := options.Dir.AddKey("mock://1")
	lt.Must(t, err)
	t.Setenv(misbehave, "down for heads")
	_, _, err = stopped.Acts.RotateKey(t.Context(), apiv1.Operator, incoming.Public)
	wantError(t, err, "the KMS is down")
	_ = stopped.Close() // gives the same error

	t.Setenv(misbehave, "")
	s := servicetest.Start(t, options)
	s.Send(lt.Runtime, lt.Write("run", 1, "a"))
	mustBeSignedBy(t, s, incoming)
	s.MustVerify()
}

func TestAServiceWithoutItsKeyDoesNotStart(t *testing.T) {
	s := servicetest.Start(t, service.Options{})
	s.Stop()
	lt.Must(t, os.RemoveAll(s.Options.Dir.Path("keys")))
	_, err := service.Open(t.Context(), service.Options{Dir: s.Options.Dir, Serving: true})
	wantError(t, err, "hbledger key add")
}
