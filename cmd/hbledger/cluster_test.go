package main

import (
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/broker"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/events"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger"
)

// replicas are two of one ledger, set up as docs/cluster.md says.
type replicas struct {
	*natsRig
	a, b *rig
}

func newReplicas(t *testing.T) replicas {
	a := newRig(t, t.TempDir())
	b := &rig{t: t, dir: datadir.Dir(filepath.Join(t.TempDir(), "data")), home: t.TempDir(), token: a.token, receipts: map[string]uint64{}, runs: 1e6}
	b.logPath = filepath.Join(b.home, "serve.log")
	t.Cleanup(func() {
		if b.kill(); t.Failed() {
			t.Log(b.log())
		}
	})
	c := replicas{newNATSRig(a, ""), a, b}
	c.serve(a, "--nats", c.url("nats://"), "--replica", "a")
	a.send(2)
	backup := filepath.Join(t.TempDir(), "backup.zip")
	a.run(0, "cluster", "add", "b")
	a.run(0, "backup", "--out", backup)
	a.send(2)
	b.run(0, "restore", backup)
	c.serve(b, "--nats", c.url("nats://"), "--replica", "b")
	return c
}

func (c replicas) serve(r *rig, flags ...string) {
	r.start(flags...)
	at := *r.at.Load()
	at.NATS = c.url("nats://" + lt.Runtime.Name + ":" + r.token + "@")
	r.at.Store(&at)
}

// agree stops both replicas once their heads are the same bytes, and finds in each every event that either gave a receipt for.
func (c replicas) agree(heads ...string) {
	c.a.until("the heads are identical", func() bool { return c.a.run(0, "head") == c.b.run(0, "head") })
	maps.Copy(c.a.receipts, c.b.receipts)
	c.b.receipts = c.a.receipts
	for _, r := range []*rig{c.a, c.b} {
		r.stop()
		if r.audit(heads...); strings.Contains(r.log(), `"fault"`) {
			c.t.Error("a replica reported a fault")
		}
	}
}

// jetStream lets a test do what an administrator of the servers could.
func (c replicas) jetStream() jetstream.JetStream {
	secret, err := c.a.dir.Secret()
	lt.Must(c.t, err)
	conn, err := broker.External{URL: c.url("nats://"), Secret: secret}.Connect()
	lt.Must(c.t, err)
	c.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	lt.Must(c.t, err)
	return js
}

func (c replicas) streamInfo() *jetstream.StreamInfo {
	js := c.jetStream()
	var stream jetstream.Stream
	var err error
	c.a.until("the stream has a leader, and all its servers are current", func() bool {
		if stream, err = js.Stream(c.t.Context(), "HBLEDGER"); err != nil {
			return false
		}
		peers := stream.CachedInfo().Cluster
		return len(c.nodes) == 1 || peers.Leader != "" && len(peers.Replicas) == 2 && peers.Replicas[0].Current && peers.Replicas[1].Current
	})
	return stream.CachedInfo()
}

func TestClusterLosesNothingToKills(t *testing.T) {
	c := newReplicas(t)
	stopA, stopB := c.a.load(), c.b.load()
	var heads []string
	flow := func() {
		c.a.awaitReceipts(300)
		c.b.awaitReceipts(300)
		heads = append(heads, c.a.saveHead(), c.b.saveHead())
	}
	for _, r := range []*rig{c.a, c.b} {
		if flow(); len(c.nodes) > 1 {
			leader := c.streamInfo().Cluster.Leader
			node := c.nodes[slices.IndexFunc(c.nodes, func(n *natsNode) bool { return n.name == leader })]
			node.kill()
			flow()
			c.start(node)
			c.streamInfo()
		}
		r.kill()
		other := map[*rig]*rig{c.a: c.b, c.b: c.a}[r]
		other.awaitReceipts(300)
		c.serve(r) // the directory remembers its cluster
	}
	flow()
	stopA()
	stopB()
	c.agree(heads...)
	t.Logf("%d servers, %d events with receipts", len(c.nodes), c.a.receipted())
}

func TestClusterKeepsTheStreamForEveryReplica(t *testing.T) {
	c := newReplicas(t)
	c.b.stop()
	c.a.send(3)
	c.a.stop() // which trims
	// A command on a stopped replica's directory uses the cluster too, and finds all that it missed.
	c.b.says(c.b.run(0, "runs"), "run-3")
	c.serve(c.a)
	c.serve(c.b)
	c.a.says(c.a.run(0, "cluster", "list"), string(c.a.dir), string(c.b.dir))
	c.agree()
	if state := c.streamInfo().State; state.Msgs > 0 {
		t.Errorf("%d messages that both have read were not trimmed", state.Msgs)
	}

	stranger := newRig(t, t.TempDir())
	stranger.says(stranger.run(2, append(serveOnAnyPort, "--nats", c.url("nats://"))...), "does not know this ledger")
	c.b.run(0, "cluster", "leave")
	c.b.says(c.b.run(1, "status"), "hbledger epoch")
}

func TestClusterStopsAReplicaThatDiverges(t *testing.T) {
	c := newReplicas(t)
	c.b.run(0, "head")
	c.b.stop()
	options, err := service.LedgerOptions(c.b.dir)
	lt.Must(t, err)
	l, err := ledger.Open(options)
	lt.Must(t, err)
	at := l.Cursor()
	_, err = l.Append([]ledger.Message{{Stream: at.Stream, Sequence: at.Sequence + 1, Received: at.Received, Sender: lt.Runtime, Data: []byte(lt.Write("forged", 1, "a"))}})
	lt.Must(t, errors.Join(err, l.Close()))
	c.a.send(1)
	c.a.run(0, "head")
	c.a.stop()
	c.serve(c.a)

	c.serve(c.b)
	c.a.until("the divergence is alerted", func() bool { return strings.Contains(c.a.run(0, "alerts", "-o", "json"), "divergedHead") })
	c.b.says(c.b.run(2, "head"), "diverged")
	c.b.says(c.b.run(1, "status"), "diverged")
	if c.b.overHTTP(c.b.message(1)) == nil {
		t.Error("the diverged replica gave a receipt")
	}
	c.a.send(1)
	c.a.run(0, "head")
	c.a.stop()
	c.a.audit()
}

func TestClusterProvesWhoSent(t *testing.T) {
	c := newReplicas(t)
	var other struct{ Token string }
	lt.Must(t, json.Unmarshal([]byte(c.b.run(0, "identity", "add", "other", "--role", "runtime", "-o", "json")), &other))
	c.reload(c.a)
	var conn *nats.Conn
	c.a.until("the new sender connects", func() bool {
		var err error
		conn, err = nats.Connect(c.url("nats://"), nats.UserInfo("other", other.Token), nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		return err == nil
	})
	defer conn.Close()
	c.reload(c.a) // which gives the new account its imports
	own := events.Sender{Name: "other", Role: events.Runtime}.InSubject()
	store := func(seq int) {
		c.a.until("the message is stored", func() bool {
			_, err := conn.RequestMsg(&nats.Msg{Subject: own, Data: []byte(lt.Write("own", seq, "a")), Header: nats.Header{nats.MsgIdHdr: {"same"}}}, time.Second)
			return err == nil
		})
	}
	store(1)
	whoami := func() error {
		return client.New(c.a.at.Load().HTTP, other.Token, nil).Get(t.Context(), client.Path(nil, "whoami"), new(events.Sender))
	}
	lt.Must(t, whoami())
	if _, err := nats.Connect(c.url("nats://")); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("with no login: %v", err)
	}

	lt.Must(t, conn.Publish(lt.Runtime.InSubject(), []byte(lt.Write("posing", 1, "a"))))
	lt.Must(t, conn.PublishRequest(own, lt.Runtime.InSubject(), []byte(lt.Write("own", 2, "a"))))
	store(3)
	c.a.says(c.a.run(0, "show", "other/own"), "3 records")
	c.a.says(c.a.run(2, "show", "posing"), "no run")
	if verdict := c.a.run(0, "verify"); strings.Contains(verdict, "rejected") {
		t.Errorf("a PubAck was stored as another sender's message:\n%s", verdict)
	}

	c.b.run(0, "identity", "revoke", "other")
	c.a.until("the other replica refuses the token", func() bool { return whoami() != nil })
	store(4) // the servers still know the token
	c.a.says(c.a.run(0, "show", "other/own"), "3 records")
	c.b.says(c.b.run(0, "verify", "--deep"), "rejected")
	c.reload(c.a)
	c.a.until("the connection is closed", conn.IsClosed)
	c.agree()
}

// status returns what `hbledger status` prints, whether or not it fails.
func (r *rig) status() string {
	out, _ := r.command("status").CombinedOutput()
	return string(out)
}

func TestClusterTakesAnEpochOnlyFromTheNewestReplica(t *testing.T) {
	t.Parallel()
	c := newReplicas(t)
	c.b.stop()
	c.a.send(1)
	head := c.a.saveHead()
	lt.Must(t, c.jetStream().DeleteStream(t.Context(), "HBLEDGER"))
	c.serve(c.b)
	for _, r := range []*rig{c.a, c.b} {
		r.until("the break is noticed", func() bool { return strings.Contains(r.status(), "hbledger epoch") })
	}
	c.b.says(c.b.run(2, "epoch", "--yes"), "the replica a has")
	c.a.run(0, "epoch", "--yes")
	c.a.send(1)
	c.b.until("the other replica says what to do", func() bool { return strings.Contains(c.b.status(), "restore this replica") })
	c.a.stop()
	c.a.audit(head)
}

func TestClusterPutsBackWhatItsServersLose(t *testing.T) {
	t.Parallel()
	c := newReplicas(t)
	c.b.stop()
	c.a.says(c.a.run(0, "cluster", "list"), string(c.b.dir)) // a replica can put back only what it has seen
	c.a.run(0, "webhook", "add", "kept", "http://"+freeAddress(t), "--type", "PolicyViolated")
	head, js := c.a.saveHead(), c.jetStream()
	lt.Must(t, errors.Join(js.DeleteKeyValue(t.Context(), "HBLEDGER_REPLICAS"), js.DeleteKeyValue(t.Context(), "HBLEDGER_WEBHOOKS")))
	c.a.until("the loss is alerted", func() bool { return strings.Contains(c.a.run(0, "alerts", "-o", "json"), "lostSharedState") })
	c.a.send(1)
	c.a.run(0, "head")
	c.a.says(c.a.run(0, "cluster", "list"), string(c.b.dir)) // for which the stream is still kept
	c.a.stop()
	lt.Must(t, js.DeleteKeyValue(t.Context(), "HBLEDGER_WEBHOOKS")) // while no replica runs
	c.a.says(c.a.run(0, "webhook", "list"), "kept")
	c.a.audit(head)
}
