package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/tlsconfig"
)

// network is the flags that say where the service listens and what it connects to.
type network struct {
	http, listen      string
	certFile, keyFile string
	insecure          bool
	cluster           datadir.Cluster
	public            publicURLs

	tls *tls.Config
	// certified is a name that the certificate is for.
	certified string
}

func (n *network) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&n.http, "http", "127.0.0.1:7480", "the `address` for HTTP")
	flags.StringVar(&n.listen, "listen", "127.0.0.1:7422", "the `address` for NATS")
	flags.StringVar(&n.certFile, "tls-cert", "", "a PEM `file` with the certificate chain, for both HTTP and NATS")
	flags.StringVar(&n.keyFile, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.BoolVar(&n.insecure, "insecure", false, "allow connections beyond loopback without TLS, and an external server that admits anyone")
	flags.StringVar(&n.cluster.URL, "nats", "", "be a replica on the external cluster at these `URLs`, with commas between; the directory remembers them")
	flags.StringVar(&n.cluster.Replica, "replica", "", "this replica's `name` (default: made from the host and the directory)")
	flags.IntVar(&n.cluster.Servers, "nats-copies", 0, "the `number` of the cluster's servers that keep a new stream (default 3)")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	n.public.register(cmd)
}

// configure checks the flags before anything is opened, and passes them on to the service.
func (n *network) configure(options *service.Options, caFile string) (err error) {
	if n.certFile != "" {
		config, leaf, err := tlsconfig.Server(n.certFile, n.keyFile)
		if err != nil {
			return err
		}
		if n.tls = config; len(leaf.DNSNames) > 0 && !strings.Contains(leaf.DNSNames[0], "*") {
			n.certified = leaf.DNSNames[0]
		}
	}
	listens := []string{n.http, n.listen}
	if n.cluster.URL != "" {
		if err := n.checkCluster(caFile); err != nil {
			return err
		}
		options.Cluster, listens = &n.cluster, listens[:1]
	} else if n.cluster != (datadir.Cluster{}) {
		return errors.New("--replica and --nats-copies go with --nats")
	}
	for _, address := range listens {
		if n.tls == nil && !n.insecure && !tlsconfig.Loopback(address) {
			return fmt.Errorf("%q is beyond loopback, where tokens and events would travel in the clear; give --tls-cert and --tls-key, or accept that with --insecure", address)
		}
	}
	options.Listen, options.TLS = n.listen, n.tls
	return nil
}

func (n *network) checkCluster(caFile string) (err error) {
	for server := range strings.SplitSeq(n.cluster.URL, ",") {
		switch u, err := url.Parse(strings.TrimSpace(server)); {
		case err != nil || u.Host == "" || u.Scheme != "nats" && u.Scheme != "tls":
			return errors.New("--nats takes URLs such as tls://a.example.com:4222 or nats://127.0.0.1:4222, with commas between")
		case u.User != nil:
			return errors.New("--nats takes no login: the service's is made from the ledger's secret; see `hbledger cluster config --help`")
		case u.Scheme == "nats" && caFile == "" && !n.insecure && !tlsconfig.Loopback(u.Host):
			return fmt.Errorf("%s is beyond loopback; write it with tls://, or accept a connection in the clear with --insecure", u.Host)
		}
	}
	if n.cluster.Insecure = n.insecure; caFile != "" {
		n.cluster.CA, err = filepath.Abs(caFile)
	}
	return err
}

// listenHTTP returns the public listener, and its URL.
func (n *network) listenHTTP() (net.Listener, string, error) {
	listener, err := net.Listen("tcp", n.http)
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --http", err)
	}
	given, _, _ := net.SplitHostPort(n.http)
	bound, port, _ := net.SplitHostPort(listener.Addr().String())
	if n.tls == nil {
		return listener, "http://" + net.JoinHostPort(cmp.Or(given, bound), port), nil
	}
	if ip := net.ParseIP(bound); ip.IsUnspecified() {
		given = n.certified
	}
	return tls.NewListener(listener, n.tls), "https://" + net.JoinHostPort(cmp.Or(given, bound), port), nil
}

// urls lists all at which people reach the service, besides its own.
func (n *network) urls(own string) publicURLs {
	if u, err := url.Parse(own); err == nil && n.certified != "" && len(n.public) == 0 && u.Hostname() != n.certified {
		return publicURLs{{Scheme: u.Scheme, Host: net.JoinHostPort(n.certified, u.Port())}}
	}
	return n.public
}
