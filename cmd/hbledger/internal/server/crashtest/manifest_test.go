package crashtest

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
)

// A power cut may keep a new marker and lose the manifest that it names, unless that was synced into its folder first.
func TestAMarkerNeverOutlivesItsManifest(t *testing.T) {
	mem := vfs.NewCrashableMem()
	lt.Must(t, lt.Create(t, mem, lt.NewStream()).Close())
	var torn []*vfs.MemFS
	l, err := ledger.Open(lt.Options(errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpRemove && strings.Contains(op.Path, "marker.manifest") {
			for seed := range uint64(16) {
				torn = append(torn, tear(mem, rand.New(rand.NewPCG(seed, 0))))
			}
		}
		return nil
	}))))
	lt.Must(t, err)
	if lt.Must(t, l.Close()); torn == nil {
		t.Fatal("no marker was moved")
	}
	for _, fs := range torn {
		l, err := ledger.Open(lt.Options(fs))
		lt.Must(t, err)
		lt.Must(t, l.Close())
	}
}
