package service_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/host"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// backedUp returns a service with the runs gone and kept and a marked stray, and a backup of it.
func backedUp(t *testing.T) (*servicetest.Running, *backup.Backup) {
	r := servicetest.Start(t, service.Options{})
	r.Send(ledgertest.Runtime, append(append(markedRun("gone"), plainRun("kept")...), fmt.Sprintf("%q", marked))...)
	return r, backUp(t, r)
}

func backUp(t *testing.T, r *servicetest.Running) *backup.Backup {
	var file bytes.Buffer
	ledgertest.Must(t, r.Acts.Backup(t.Context(), &file, true))
	b, err := backup.Read(bytes.NewReader(file.Bytes()), int64(file.Len()))
	ledgertest.Must(t, err)
	return b
}

func mustRestore(t *testing.T, b *backup.Backup, dir datadir.Dir) apiv1.Restored {
	t.Helper()
	restored, err := b.Restore(t.Context(), dir, nil)
	ledgertest.Must(t, err)
	return restored
}

// mustKeepTheOtherRun checks a copy in which the marked records were erased: all else verifies, and is there to be read.
func mustKeepTheOtherRun(t *testing.T, dir, secretOf datadir.Dir) {
	t.Helper()
	secret, err := secretOf.Secret()
	ledgertest.Must(t, err)
	l, err := ledger.Open(ledger.Options{Dir: dir.Ledger(), Secret: secret, ReadOnly: true})
	ledgertest.Must(t, err)
	defer l.Close()
	if result, err := query.Verify(t.Context(), l, apiv1.VerifyRequest{}, nil); err != nil || result.Fault == nil ||
		result.Fault.Cause != verify.BodyMissing || !strings.Contains(result.Fault.Detail, "recorded in a later ledger") {
		t.Errorf("%s verifies as %+v, %v", dir, result.Fault, err)
	}
	var kept string
	for r, err := range l.DecodeRun(record.RunKey("bot/kept")) {
		ledgertest.Must(t, err)
		kept += string(r.Bytes)
	}
	if kept != strings.Join(plainRun("kept"), "") {
		t.Errorf("%s has of the other run: %s", dir, kept)
	}
}

func TestEraseReachesTheLedgerThatARestoreSetAside(t *testing.T) {
	t.Parallel()
	r, b := backedUp(t)
	r.Stop()
	aside := datadir.Dir(mustRestore(t, b, r.Options.Dir).SetAside)
	r = r.Restart()
	if residue(t, r, filepath.Base(string(aside))) == nil {
		t.Fatal("the search does not see into the folder")
	}
	mustErase(t, r, "bot/gone")
	mustErase(t, r, "")
	mustBeGone(t, r)
	mustKeepTheOtherRun(t, aside, r.Options.Dir)
	r.MustVerify()
}

func TestEraseReachesTheLedgerOfAnEarlierOrigin(t *testing.T) {
	t.Parallel()
	_, b := backedUp(t)
	dir := datadir.Dir(t.TempDir())
	_, err := host.NewOrigin(t.Context(), b, dir, "second.test", nil)
	ledgertest.Must(t, err)
	read := servicetest.Start(t, service.Options{Dir: dir.Earlier(), Logger: new(logBuffer).logger()})
	_, err = read.Alerter.Feed(t.Context()) // which leaves projections and alerts there
	ledgertest.Must(t, err)
	read.Stop()
	r := servicetest.Start(t, service.Options{Dir: dir})
	r.Send(ledgertest.Runtime, append(plainRun("gone"), `"a stray"`)...)
	mustErase(t, r, "bot/gone")
	mustErase(t, r, "")
	mustBeGone(t, r)
	mustKeepTheOtherRun(t, dir.Earlier(), dir.Earlier())
}

func TestACopyThatCannotBeScrubbedIsLeftAndNamed(t *testing.T) {
	t.Parallel()
	r, b := backedUp(t)
	r.Stop()
	logs, _ := filepath.Glob(r.Options.Dir.Path("ledger/store/*.log"))
	info, err := os.Stat(slices.Max(logs))
	ledgertest.Must(t, err)
	ledgertest.Must(t, os.Truncate(slices.Max(logs), info.Size()/2))
	aside := mustRestore(t, b, r.Options.Dir).SetAside
	before, _ := filepath.Glob(aside + "/ledger/store/*")
	r = r.Restart()
	if e, err := r.Eraser.Erase(t.Context(), apiv1.Operator, "bot/gone", "asked"); err != nil || e.Scrubbed || !strings.Contains(e.Waiting, aside) {
		t.Errorf("got %+v, %v", e, err)
	}
	if after, _ := filepath.Glob(aside + "/ledger/store/*"); !slices.Equal(after, before) {
		t.Errorf("the evidence was changed from %s to %s", before, after)
	}
	if problems := r.Status.Status(t.Context()).Problems; len(problems) != 1 || !strings.Contains(problems[0], aside) {
		t.Errorf("the problems are %q", problems)
	}
	ledgertest.Must(t, os.RemoveAll(aside))
	mustErase(t, r, "bot/gone")
	mustErase(t, r, "")
	mustBeGone(t, r)
}

func TestARestoreErasesAgain(t *testing.T) {
	t.Parallel()
	r, b := backedUp(t)
	mustErase(t, r, "bot/gone")
	mustErase(t, r, "")
	r.Stop()
	for name, before := range map[string]func(dir datadir.Dir) error{
		"by the log, if the ledger is unreadable": func(dir datadir.Dir) error { return os.RemoveAll(dir.Path("ledger", "store")) },
		"by the ledger, if it has no log":         func(dir datadir.Dir) error { return os.Remove(dir.Path("erasures")) },
		"after a kill between its two moves": func(dir datadir.Dir) error {
			return errors.Join(os.Remove(dir.Path("erasures")), os.Mkdir(dir.Path("set-aside-1"), 0o700), os.Rename(dir.Ledger(), dir.Path("set-aside-1", "ledger")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := copyDir(t, r.Options.Dir)
			ledgertest.Must(t, before(dir))
			if restored := mustRestore(t, b, dir); !slices.Equal(restored.ErasedAgain, []string{apiv1.Strays, "bot/gone"}) || restored.ErasuresUnread {
				t.Errorf("got %+v", restored)
			}
			mustKeepTheOtherRun(t, dir, dir)
			again := servicetest.Start(t, service.Options{Dir: dir, Logger: new(logBuffer).logger()})
			if projected := projected(t, again); !strings.Contains(projected, "stays.txt") {
				t.Errorf("the projections hold %s", projected)
			}
			mustBeGone(t, again)
		})
	}

	t.Run("in a new directory, where it records that once it can", func(t *testing.T) {
		dir := datadir.Dir(t.TempDir())
		log, err := os.ReadFile(r.Options.Dir.Path("erasures"))
		ledgertest.Must(t, errors.Join(err, os.WriteFile(dir.Path("erasures"), log, 0o600)))
		mustRestore(t, b, dir)
		again := servicetest.Start(t, service.Options{Dir: dir, Logger: new(logBuffer).logger()})
		if again.Acts.Backup(t.Context(), new(bytes.Buffer), true) == nil {
			t.Error("a backup was made that would not restore")
		}
		_, err = again.Consumer.PublishEpoch(t.Context(), nil)
		ledgertest.Must(t, err)
		again = again.Restart()
		again.MustVerify()
		if e := mustErase(t, again, "bot/gone"); len(e.Findings) < 2 || !again.Status.Status(t.Context()).Passed() {
			t.Errorf("the erasure is %+v, and the status %+v", e, again.Status.Status(t.Context()))
		}
		mustBeGone(t, again)
	})
}

func TestADamagedHeadHindersNoRecovery(t *testing.T) {
	t.Parallel()
	r, b := backedUp(t)
	head, err := r.Ledger.Head()
	ledgertest.Must(t, err)
	r.Stop()
	for name, recover := range map[string]func(datadir.Dir) (apiv1.Restored, error){
		"restore": func(dir datadir.Dir) (apiv1.Restored, error) { return b.Restore(t.Context(), dir, nil) },
		"adopt":   func(dir datadir.Dir) (apiv1.Restored, error) { return backup.Adopt(t.Context(), dir, nil) },
	} {
		dir, larger := copyDir(t, r.Options.Dir), bytes.Replace(head, []byte("\n"), []byte("\n9"), 1)
		ledgertest.Must(t, errors.Join(os.WriteFile(dir.Path("ledger", "head"), larger, 0o600), dir.SetAnchor(larger)))
		if restored, err := recover(dir); err != nil || restored.Awaited != 0 {
			t.Fatalf("%s gives %+v, %v", name, restored, err)
		}
		again := servicetest.Start(t, service.Options{Dir: dir})
		if now, err := again.Ledger.Head(); err != nil || !bytes.Equal(now, head) {
			t.Errorf("after %s the head is %s, %v", name, now, err)
		}
		again.Send(ledgertest.Runtime, plainRun("new")...)
		again.MustVerify()
	}
}

func TestARestoreSaysWhenRevokedTokensMayWorkAgain(t *testing.T) {
	t.Parallel()
	r := servicetest.Start(t, service.Options{})
	r.Token(ledgertest.Auditor)
	b := backUp(t, r)
	r.Stop()
	if restored := mustRestore(t, b, r.Options.Dir); restored.RevocationsUnread {
		t.Error("a directory that keeps its own senders was warned")
	}
	dir := datadir.Dir(t.TempDir())
	if restored := mustRestore(t, b, dir); !restored.RevocationsUnread || !restored.ErasuresUnread {
		t.Errorf("in a new directory: %+v", restored)
	}
	if restored, err := backup.Adopt(t.Context(), r.Options.Dir, nil); err != nil || !restored.RevocationsUnread || !restored.ErasuresUnread {
		t.Errorf("of a snapshot: %+v, %v", restored, err)
	}
}

func TestAnOlderFileOfSendersRevivesNoTokenThatTheLedgerHasRevoked(t *testing.T) {
	t.Parallel()
	r := servicetest.Start(t, service.Options{})
	var tokens []string
	var files [][]byte
	for range 2 {
		token, err := r.Acts.AddSender(t.Context(), apiv1.Operator, ledgertest.Auditor)
		file, readErr := os.ReadFile(r.Options.Dir.Identities())
		_, revokeErr := r.Acts.Revoke(t.Context(), apiv1.Operator, ledgertest.Auditor.Name)
		ledgertest.Must(t, errors.Join(err, readErr, revokeErr))
		tokens, files = append(tokens, token), append(files, file)
	}
	for i, file := range files {
		r.Stop()
		ledgertest.Must(t, os.WriteFile(r.Options.Dir.Identities(), file, 0o600))
		r = r.Restart()
		if _, valid := r.Identities.Authenticate(tokens[i]); valid {
			t.Errorf("token %d works again", i+1)
		}
	}
}
