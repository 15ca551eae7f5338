package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
)

var (
	killCount = flag.Int("kills", 2, "how often to kill the service")
	allFaults = flag.Bool("faults", false, "also run the longer tests of faults")
)

func longFault(t *testing.T) *rig {
	if !*allFaults {
		t.Skip("runs with -faults")
	}
	return newRig(t, t.TempDir())
}

func TestFaultKillsUnderLoad(t *testing.T) {
	r, random := newRig(t, t.TempDir()), rand.New(rand.NewPCG(1, 1))
	stopLoad := r.load()
	var heads []string
	for kill := range *killCount {
		r.start()
		r.awaitReceipts(1 + random.IntN(1000))
		if kill%5 == 0 {
			heads = append(heads, r.saveHead())
		}
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
		if r.kill(); kill%5 == 1 { // once more, during recovery
			early := r.command(serveOnAnyPort...)
			lt.Must(t, early.Start())
			time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
			lt.Must(t, early.Process.Kill())
			_ = early.Wait()
		}
	}
	r.start()
	r.awaitReceipts(500)
	r.stop() // under load, too
	stopLoad()
	r.audit(heads...)
	if log := r.log(); strings.Contains(log, `"fault"`) {
		t.Error("a kill was taken for a fault")
	}
	t.Logf("%d kills, %d events with receipts", *killCount, r.receipted())
}

func TestFaultBackupUnderLoadTakesUpTheStream(t *testing.T) {
	r, file := newRig(t, t.TempDir()), filepath.Join(t.TempDir(), "backup.zip")
	r.start()
	stopLoad := r.load()
	r.awaitReceipts(200)
	r.says(r.run(0, "backup", "--out", file), "a private signing key")
	r.awaitReceipts(200)
	stopLoad()
	head := r.saveHead()
	r.kill() // a graceful end would trim the stream

	r.says(r.run(2, "restore", file), "--replace")
	r.says(r.run(0, "restore", file, "--replace"), "signs nothing until")
	r.run(0, "verify")
	r.start()
	r.send(3)
	r.stop()
	r.audit(head)
}

func TestFaultRestoreBehindAKnownHeadNeedsANewOrigin(t *testing.T) {
	r, file := longFault(t), filepath.Join(t.TempDir(), "backup.zip")
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	lt.Must(t, os.WriteFile(rules, []byte("{apiVersion: huoban.dev/v1alpha1, kind: Policy, metadata: {name: carried}, spec: {rules: [{effect: deny, when: {sideEffects: [spendMoney]}}]}}"), 0o600))
	r.run(0, "apply", "-f", rules)
	r.start()
	r.send(3)
	r.run(0, "backup", "--out", file)
	backedUp := r.run(0, "head")
	r.send(3)
	head := r.saveHead()
	r.stop()

	for _, restore := range [][]string{{"--replace"}, {"--head", head}} {
		r.run(0, append([]string{"restore", file}, restore...)...)
		r.start()
		r.says(r.run(1, "status"), "HALTED", "--new-origin")
		r.says(fmt.Sprint(r.overHTTP(r.message(1))), "signs and takes nothing new")
		r.says(fmt.Sprint(r.overNATS(r.message(1))), "signs and takes nothing new")
		r.says(r.run(2, "epoch", "--yes"), "--new-origin")
		r.says(r.run(2, "attest", "run-1", "--out", filepath.Join(t.TempDir(), "a.json")), "signs nothing")
		r.says(r.run(0, "runs"), "run-1")
		if now := r.run(0, "head"); now != backedUp {
			t.Fatalf("a head was signed:\n%s", now)
		}
		r.stop()
		r.dir = datadir.Dir(filepath.Join(t.TempDir(), "elsewhere"))
	}

	r.run(0, "restore", file, "--new-origin", "second.test")
	r.says(r.run(0, "rules", "-o", "json"), "carried")
	r.says(r.run(0, "runs", "--data", string(r.dir.Earlier())), "run-1")
	clear(r.receipts)
	r.start()
	r.send(3)
	r.says(r.run(0, "head"), "second.test")
	r.stop()
	r.audit()
}

func TestFaultRestoreElsewhereWaitsForAnEpoch(t *testing.T) {
	r, file := longFault(t), filepath.Join(t.TempDir(), "backup.zip")
	r.start()
	first := r.message(3)
	lt.Must(t, r.overHTTP(first))
	r.run(0, "backup", "--out", file)
	head, covered := r.saveHead(), maps.Clone(r.receipts)
	r.send(1)
	later := r.saveHead()
	r.stop()

	r.dir, r.receipts = datadir.Dir(filepath.Join(t.TempDir(), "elsewhere")), covered
	r.run(0, "restore", file)
	r.start()
	r.says(r.run(1, "status"), "hbledger epoch")
	r.says(r.run(2, "epoch"), "--head")
	r.says(r.run(2, "epoch", "--head", later), "--new-origin")
	r.says(r.run(0, "epoch", "--head", head), "epoch 1")
	lt.Must(t, errors.Join(r.overNATS(first), r.overNATS(r.message(3))))
	r.run(0, "status")
	r.stop()
	r.audit(head)
}

func TestFaultBrokenStreamGivesAnEpoch(t *testing.T) {
	// onStream acts on the stream while the service is down.
	onStream := func(r *rig, act func(*broker.Stream)) {
		server, err := broker.StartEmbedded(broker.EmbeddedOptions{Dir: r.dir.Stream(), Logger: slog.New(slog.DiscardHandler)})
		lt.Must(r.t, err)
		defer server.Close()
		conn, err := server.Connect()
		lt.Must(r.t, err)
		defer conn.Close()
		stream, err := broker.OpenStream(r.t.Context(), conn, 0, 1)
		lt.Must(r.t, err)
		act(stream)
	}
	publish := func(r *rig, stream *broker.Stream, run string) {
		m := ledger.Message{Sender: lt.Runtime, Data: []byte(lt.Write(run, 1, "a"))}
		lt.Must(r.t, stream.Publish(r.t.Context(), broker.Message{Message: m}))
	}
	for says, breakIt := range map[string]func(r *rig, rewind func()){
		"deleted": func(r *rig, _ func()) { lt.Must(r.t, os.RemoveAll(r.dir.Stream())) },
		"rewound": func(_ *rig, rewind func()) { rewind() },
		"purged": func(r *rig, _ func()) {
			onStream(r, func(stream *broker.Stream) {
				publish(r, stream, "lost")
				lt.Must(r.t, stream.Trim(r.t.Context(), 0))
			})
		},
	} {
		t.Run(says, func(t *testing.T) {
			r := longFault(t)
			rewind := r.keep(r.dir.Stream())
			r.start()
			r.send(3)
			r.send(3)
			head := r.saveHead()
			r.stop()
			breakIt(r, rewind)
			onStream(r, func(stream *broker.Stream) { // enough for a rewound stream to pass the cursor
				for i := range 4 {
					publish(r, stream, fmt.Sprint("stranded-", i))
				}
			})

			r.start()
			r.says(r.log(), "brokenStream", says, "senders must send the others again")
			r.says(r.run(0, "runs"), "stranded-0", "stranded-1", "stranded-2", "stranded-3")
			r.send(3)
			r.says(r.run(0, "status"), "epoch 1")
			r.stop()
			r.audit(head)
		})
	}
}

func TestFaultRolledBackStoreDoesNotStart(t *testing.T) {
	for _, folder := range []string{"ledger/store", "ledger"} {
		t.Run(folder, func(t *testing.T) {
			r := longFault(t)
			rollBack := r.keep(r.dir.Path(folder))
			r.start()
			r.send(3)
			r.stop()
			rollBack()
			r.says(r.run(2, serveOnAnyPort...), "rolled back", "hbledger restore")
			r.run(0, "restore", "--adopt")
			r.says(r.run(1, "status"), "--new-origin")
		})
	}
}

func TestFaultRolledBackStoreCatchesUpOnceAdopted(t *testing.T) {
	r := longFault(t)
	rollBack := r.keep(r.dir.Path("ledger/store"))
	r.start()
	r.send(3)
	head := r.saveHead()
	r.kill()
	rollBack()
	r.run(2, serveOnAnyPort...)
	r.run(0, "restore", "--adopt")
	r.run(0, "status")
	r.audit(head)
}

// damage overwrites some bytes of the largest file that matches, at this share of its length.
func (r *rig) damage(pattern string, share float64) {
	r.t.Helper()
	paths, err := filepath.Glob(r.dir.Path(pattern))
	lt.Must(r.t, err)
	var path string
	var largest []byte
	for _, candidate := range paths {
		if content, err := os.ReadFile(candidate); err == nil && len(content) > len(largest) {
			path, largest = candidate, content
		}
	}
	if path == "" {
		r.t.Fatalf("there is no %s", pattern)
	}
	copy(largest[int(float64(len(largest))*share):], "\xde\xad\xbe\xef\xde\xad\xbe\xef")
	lt.Must(r.t, os.WriteFile(path, largest, 0o600))
}

func (r *rig) fingerprint(folder string) (digests string) {
	lt.Must(r.t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if content, readErr := os.ReadFile(path); err == nil && readErr == nil {
			digests += fmt.Sprintf("%s %x\n", path, sha256.Sum256(content))
		}
		return err
	}))
	return digests
}

func TestFaultDamagedLedgerIsReportedAndLeft(t *testing.T) {
	for _, pattern := range []string{"ledger/store/*.log", "ledger/store/MANIFEST-*", "ledger/head"} {
		t.Run(filepath.Base(pattern), func(t *testing.T) {
			r, file := longFault(t), filepath.Join(t.TempDir(), "backup.zip")
			r.start()
			for range 10 {
				r.send(100)
			}
			r.run(0, "backup", "--out", file)
			r.kill()
			r.damage(pattern, 0.2)
			before := r.fingerprint(r.dir.Ledger())
			r.says(r.run(2, serveOnAnyPort...), "damaged", "Leave the files as they are")
			r.run(1, "verify")
			if after := r.fingerprint(r.dir.Ledger()); after != before {
				t.Fatalf("the evidence was changed from\n%sto\n%s", before, after)
			}
			r.run(0, "restore", file, "--replace")
			r.run(0, "status")
			r.audit()
		})
	}
}

func (r *rig) fillTables() {
	r.start()
	for range 200 {
		r.send(20)
	}
	r.stop()
	r.run(0, "status") // opening a store moves its log into a table
}

func TestFaultDamagedTableIsReported(t *testing.T) {
	r := longFault(t)
	r.fillTables()
	r.damage("ledger/store/*.sst", 0.5)
	r.says(r.run(1, "verify"), "position")
	r.start()
	r.says(r.run(2, "backup", "--out", filepath.Join(t.TempDir(), "backup.zip")), "damaged")
	r.says(r.run(1, "status"), "damaged", "hbledger restore")
	r.until("the damage is alerted", func() bool { return strings.Contains(r.log(), "damagedLedger") })
}

func TestFaultDamagedProjectionsAreRebuilt(t *testing.T) {
	for _, pattern := range []string{"projections/*.sst", "projections/MANIFEST-*"} {
		t.Run(filepath.Base(pattern), func(t *testing.T) {
			r := longFault(t)
			r.fillTables()
			want := r.run(0, "findings", "-o", "json")
			for share := 0.1; share < 0.8; share += 0.05 {
				r.damage(pattern, share)
			}
			r.start()
			r.until("the findings are as before", func() bool {
				got, err := r.command("findings", "-o", "json").Output()
				return err == nil && string(got) == want
			})
			r.send(1)
			r.stop()
			r.audit()
		})
	}
}
