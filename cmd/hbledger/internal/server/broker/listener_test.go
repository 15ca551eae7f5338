package broker

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func FuzzParsePublish(f *testing.F) {
	for _, seed := range []string{"PUB a 3\r\n", "pub\ta  reply 0\r\n", "HPUB a reply 12 20\r\n", "PUB a\r\n", "PUB a -1\n", "HPUB a x 99999999999\n", "PING\r\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		subject, headerBytes, size := parsePublish(line)
		if size < -1 || headerBytes < 0 || size >= 0 && (subject == "" || !bytes.Contains(line, []byte(strconv.Itoa(size)))) {
			t.Errorf("%q gives %q, %d, %d", line, subject, headerBytes, size)
		}
	})
}

func TestParsePublish(t *testing.T) {
	for line, want := range map[string]string{
		"PUB a.b 3\r\n": "a.b 0 3", "pub\ta.b  reply 0\r\n": "a.b 0 0", "HPUB a.b reply 12 20\r\n": "a.b 12 20",
		"PUB a.b\r\n": " 0 -1", "PUB a.b -3\r\n": "a.b 0 -1", "SUB a.b 1\r\n": " 0 -1", "\n": " 0 -1",
	} {
		if subject, headerBytes, size := parsePublish([]byte(line)); fmt.Sprintf("%s %d %d", subject, headerBytes, size) != want {
			t.Errorf("%q gives %q, %d, %d; want %s", line, subject, headerBytes, size, want)
		}
	}
}

func TestTheAccountsFileMakesServersSyncAndKeepsTheirSettings(t *testing.T) {
	var accounts bytes.Buffer
	ledgertest.Must(t, WriteAccounts(&accounts, make([]byte, 32), nil))
	dir := t.TempDir()
	ledgertest.Must(t, os.WriteFile(filepath.Join(dir, "accounts.conf"), accounts.Bytes(), 0o600))
	for _, config := range []string{
		"jetstream {store_dir: own}\ninclude accounts.conf\n", "include accounts.conf\nJetStream {store_dir: own, sync_interval: 2m}\n",
	} {
		path := filepath.Join(dir, "server.conf")
		ledgertest.Must(t, os.WriteFile(path, []byte(config), 0o600))
		if options, err := server.ProcessConfigFile(path); err != nil || !options.SyncAlways || options.StoreDir != "own" {
			t.Errorf("%q does not give a server that syncs always, in its own folder (%v)", config, err)
		}
	}
}
