package datadir

import (
	"bytes"
	"errors"
	"os"
	"testing"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestNoFlippedBitChangesWhatIsRead(t *testing.T) {
	object := []byte("{\n  \"version\": 1, \"revoked\": \"2026-01-01\"\n}")
	written := AddChecksum(object)
	for bit := range 8 * len(written) {
		damaged := bytes.Clone(written)
		damaged[bit/8] ^= 1 << (bit % 8)
		if read, err := RemoveChecksum(damaged); err == nil && !bytes.HasSuffix(read, object[1:]) {
			t.Errorf("bit %d gives %s", bit, read)
		}
	}
	for _, content := range [][]byte{written, object} {
		if read, err := RemoveChecksum(content); err != nil || !bytes.Equal(read, object) {
			t.Errorf("%s gives %s, %v", content, read, err)
		}
	}
}

// Either loss would let the ledger go on alone, and fork its history.
func TestALostMarkOfAReplicaOrARestoreIsNoticed(t *testing.T) {
	dir := Dir(t.TempDir())
	lt.Must(t, errors.Join(dir.SetCluster(&Cluster{URL: "nats://a"}), dir.MarkRestored(), os.Remove(dir.Path(clusterFile)), os.Remove(dir.Path(restoredFile))))
	if _, err := dir.Cluster(); err == nil || !dir.Restored() {
		t.Errorf("the cluster gives %v, and restored is %t", err, dir.Restored())
	}
	lt.Must(t, errors.Join(dir.LeaveCluster(), dir.ClearRestored()))
	if cluster, err := dir.Cluster(); cluster != nil || err != nil || dir.Restored() {
		t.Errorf("after leaving, the cluster is %v, %v, and restored is %t", cluster, err, dir.Restored())
	}
}

func TestWhatKilledCommandsLeftIsRemoved(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	inUse, remove, err := Temporary()
	lt.Must(t, err)
	abandoned, dir := inUse+"0", Dir(t.TempDir())
	stays := []string{inUse.Ledger(), dir.Path(".notes.1"), Dir(os.TempDir()).Path("hbledger-mine", ledgerDir)}
	goes := []string{abandoned.Ledger(), dir.Path(stagedDir, ledgerDir), dir.Path(".webhooks.json.123"), dir.Path(keysDir, ".0a.key.123")}
	for _, path := range append(stays, goes...) {
		lt.Must(t, os.MkdirAll(path, 0o700))
	}
	RemoveAbandoned()
	lock, _, err := dir.Enter(t.Context(), nil, nil)
	lt.Must(t, err)
	for i, path := range append(stays, goes...) {
		if _, err := os.Stat(path); (err == nil) != (i < len(stays)) {
			t.Errorf("%s: %v", path, err)
		}
	}
	lt.Must(t, errors.Join(lock.Release(), remove()))
}
