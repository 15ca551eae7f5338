package main

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// loopbackCertificate is its own authority.
func loopbackCertificate(t *testing.T) (certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	lt.Must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, certErr := x509.CreateCertificate(nil, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	lt.Must(t, errors.Join(certErr, keyErr,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600)))
	return certFile, keyFile
}

func TestTLSCoversHTTPAndNATS(t *testing.T) {
	r := newRig(t, t.TempDir())
	cert, key := loopbackCertificate(t)
	r.start("--tls-cert", cert, "--tls-key", key)
	at := r.at.Load()
	if _, err := nats.Connect(strings.Replace(at.NATS, "tls://", "nats://", 1), nats.Token(r.token)); err == nil {
		t.Error("NATS took a client that cannot check the certificate")
	}
	conn, err := nats.Connect(at.NATS, nats.Token(r.token), nats.RootCAs(cert))
	lt.Must(t, err)
	defer conn.Close()
	_, err = conn.Request(lt.Runtime.InSubject(), []byte(lt.Write("secured", 1, "a")), time.Minute)
	lt.Must(t, err)

	t.Setenv("HBLEDGER_TOKEN", r.token)
	runs, err := execute(t, "runs", "--server", at.HTTP, "--ca", cert)
	lt.Must(t, err)
	r.says(string(runs)+at.HTTP, "bot/secured", "https://")
	for _, server := range []string{at.HTTP, strings.Replace(at.HTTP, "https", "http", 1)} {
		if _, err := execute(t, "runs", "--server", server); err == nil {
			t.Errorf("%s answered with no authority given", server)
		} else if server == at.HTTP {
			r.says(err.Error(), "give --ca FILE")
		}
	}
}

func TestTLSToACluster(t *testing.T) {
	r := newRig(t, t.TempDir())
	cert, key := loopbackCertificate(t)
	url := newNATSRig(r, fmt.Sprintf("tls { cert_file: %q, key_file: %q }", cert, key)).url("tls://")
	r.says(r.run(2, append(serveOnAnyPort, "--nats", url)...), "certificate")
	r.start("--nats", url, "--ca", cert)
	r.send(1)
	r.stop()
	r.audit()
}
