package backup_test

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

const firstRelease = "../../../../../testdata/releases/v1.0.0/"

// frozen returns a backup of version 1, which no release may stop reading.
func frozen(t testing.TB) []byte {
	content, err := os.ReadFile(firstRelease + "backup.zip")
	lt.Must(t, err)
	return content
}

// frozenHead returns the head that the frozen backup was taken at.
func frozenHead(t testing.TB) record.Head {
	signed, err := os.ReadFile(firstRelease + "last.head")
	lt.Must(t, err)
	head, err := record.ParseHead(signed)
	lt.Must(t, err)
	return head
}

func restore(t testing.TB, content []byte, known ...[]byte) (datadir.Dir, apiv1.Restored, error) {
	dir := datadir.Dir(t.TempDir())
	b, err := backup.Read(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return dir, apiv1.Restored{}, err
	}
	restored, err := b.Restore(t.Context(), dir, known)
	return dir, restored, err
}

// rewritten returns the frozen backup with one entry changed, and checksums that match.
func rewritten(t testing.TB, name string, change func([]byte) []byte) []byte {
	content := frozen(t)
	from, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	lt.Must(t, err)
	var out bytes.Buffer
	to := zip.NewWriter(&out)
	for _, file := range from.File {
		r, err := file.Open()
		lt.Must(t, err)
		entry, err := io.ReadAll(r)
		lt.Must(t, err)
		if file.Name == name {
			entry = change(entry)
		}
		w, err := to.Create(file.Name)
		lt.Must(t, err)
		_, err = w.Write(entry)
		lt.Must(t, err)
	}
	lt.Must(t, to.Close())
	return out.Bytes()
}

func replacing(old, with string) func([]byte) []byte {
	return func(entry []byte) []byte { return bytes.Replace(entry, []byte(old), []byte(with), 1) }
}

func TestVersion1Restores(t *testing.T) {
	dir, restored, err := restore(t, frozen(t))
	if lt.Must(t, err); restored.Origin != "ledger.example/fixture" || restored.Records != frozenHead(t).Size || restored.Awaited != 0 || !dir.HasLedger() || !dir.Restored() {
		t.Errorf("got %+v", restored)
	}
}

func TestABadBackupIsRefusedAndLeavesNothing(t *testing.T) {
	flipped := frozen(t)
	flipped[300] ^= 1
	const otherRoot = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
	for want, c := range map[string]struct {
		content []byte
		head    string
	}{
		"is not a backup":        {content: []byte("hello")},
		"cut short":              {content: frozen(t)[:3000]},
		"checksum":               {content: flipped},
		"a later one may read":   {content: rewritten(t, "backup.json", replacing(`"version": 1`, `"version": 2`))},
		"does not keep":          {content: rewritten(t, "backup.json", replacing(`"name": "secret"`, `"name": "keys/../other"`))},
		"does not verify":        {content: rewritten(t, "files/secret", bytes.ToLower)},
		"unexpected EOF":         {content: rewritten(t, "store", func(store []byte) []byte { return store[:len(store)-1] })},
		"not those of the head":  {frozen(t), "ledger.example/fixture\n5\n" + otherRoot + "\n\n"},
		`is of the ledger "else`: {frozen(t), "elsewhere\n500\n" + otherRoot + "\n\n"},
	} {
		var known [][]byte
		if c.head != "" {
			known = append(known, []byte(c.head))
		}
		dir, _, err := restore(t, c.content, known...)
		if left, _ := filepath.Glob(dir.Path("*")); err == nil || !strings.Contains(err.Error(), want) || left != nil {
			t.Errorf("got %v and the files %q, want %q", err, left, want)
		}
	}
}

func FuzzRestore(f *testing.F) {
	entries := []string{"store", "backup.json"}
	for i, name := range entries {
		rewritten(f, name, func(entry []byte) []byte { f.Add(uint8(i), entry); return entry })
	}
	f.Fuzz(func(t *testing.T, which uint8, entry []byte) {
		dir, restored, err := restore(t, rewritten(t, entries[int(which)%len(entries)], func([]byte) []byte { return entry }))
		if (err == nil) != dir.HasLedger() || err == nil && restored.Records < frozenHead(t).Size {
			t.Errorf("got %+v, %v", restored, err)
		}
	})
}
