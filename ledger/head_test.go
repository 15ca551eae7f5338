package ledger_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
)

// closedLedger returns the files of a ledger that holds writes to these targets.
func closedLedger(t *testing.T, targets ...string) vfs.FS {
	fs, stream := vfs.NewMem(), lt.NewStream()
	for i, target := range targets {
		stream.Send(lt.Runtime, lt.Write("r", i+1, target))
	}
	lt.Must(t, lt.Create(t, fs, stream).Close())
	return fs
}

func TestOpenHoldsTheStoreAgainstTheHead(t *testing.T) {
	for name, c := range map[string]struct {
		headOf []string
		want   string
	}{
		"store behind its head":  {[]string{"a", "b", "c"}, "rolled back"},
		"store of another past":  {[]string{"a", "x"}, "not those of the head"},
		"store ahead, as it may": {[]string{"a"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			fs := closedLedger(t, "a", "b")
			lt.Must(t, vfs.CopyAcrossFS(closedLedger(t, c.headOf...), "ledger/head", fs, "ledger/head"))
			l, err := ledger.Open(lt.Options(fs))
			if c.want != "" {
				if !errors.Is(err, ledger.ErrDamaged) || !strings.Contains(err.Error(), c.want) {
					t.Fatalf("got %v, want %q", err, c.want)
				}
				return
			}
			lt.Must(t, err)
			defer l.Close()
			if head := mustVerify(t, l); !bytes.HasPrefix(head, []byte(lt.Origin+"\n3\n")) {
				t.Errorf("the rest was not signed:\n%s", head)
			}
		})
	}
}

func TestOpenRefuses(t *testing.T) {
	headless := closedLedger(t, "a")
	lt.Must(t, headless.Remove("ledger/head"))
	otherSecret := lt.Options(closedLedger(t, "a"))
	otherSecret.Secret = bytes.Repeat([]byte("x"), 32)
	for want, options := range map[string]ledger.Options{
		"head file is missing": lt.Options(headless),
		"its secret is not":    otherSecret,
		"does not exist":       lt.Options(vfs.NewMem()),
	} {
		if _, err := ledger.Open(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := ledger.Create(lt.Options(closedLedger(t))); err == nil {
		t.Error("a second history was created over the first")
	}
}

func rewrite(t *testing.T, fs vfs.FS, path string, change func([]byte) []byte) {
	file, err := fs.Open(path)
	lt.Must(t, err)
	content, err := io.ReadAll(file)
	lt.Must(t, errors.Join(err, file.Close()))
	file, err = fs.Create(path, vfs.WriteCategoryUnspecified)
	lt.Must(t, err)
	_, err = file.Write(change(content))
	lt.Must(t, errors.Join(err, file.Close()))
}

// A head that is behind the store is no exception: its signature is all that keeps the rest from being signed.
func TestNoHeadWithAFlippedBitIsServed(t *testing.T) {
	fs := closedLedger(t, "a", "b")
	for _, of := range []vfs.FS{closedLedger(t, "a", "b"), closedLedger(t, "a")} {
		for at, more := 0, true; more; at += 5 {
			lt.Must(t, vfs.CopyAcrossFS(of, "ledger/head", fs, "ledger/head"))
			rewrite(t, fs, "ledger/head", func(head []byte) []byte {
				head[at] ^= 1
				more = at+5 < len(head)-3 // the last letter has bits that base64 does not use
				return head
			})
			if _, err := ledger.Open(lt.Options(fs)); !errors.Is(err, ledger.ErrDamaged) {
				t.Fatalf("with a bit flipped in byte %d: %v", at, err)
			}
		}
	}
}

// Pebble opens such a store, and would delete the tables that its manifest no longer names.
func TestAStoreWithAHoleDoesNotOpen(t *testing.T) {
	fs, stream := vfs.NewMem(), lt.NewStream()
	lt.Must(t, lt.Create(t, fs, stream).Close())
	for seq := range 2 {
		l, err := ledger.Open(lt.Options(fs)) // which moves the log into a table
		lt.Must(t, err)
		_, err = l.Append([]ledger.Message{stream.Send(lt.Runtime, lt.Write("r", seq+1, "a"))})
		lt.Must(t, errors.Join(err, l.Close()))
	}
	names, err := fs.List("ledger/store")
	lt.Must(t, err)
	newest := slices.Max(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "MANIFEST") }))
	rewrite(t, fs, "ledger/store/"+newest, func(manifest []byte) []byte { return manifest[:len(manifest)-1] })
	if _, err := ledger.Open(lt.Options(fs)); !errors.Is(err, ledger.ErrDamaged) || !strings.Contains(err.Error(), "lacks earlier ones") {
		t.Errorf("got %v", err)
	}
}
