// Package tlsconfig reads certificates for the service and for those who call it.
package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
)

// maxPEMBytes is far more than a bundle of all public authorities.
const maxPEMBytes = 8 << 20

// Client trusts the authorities in a PEM file. With no file it returns nil, which stands for the system's.
func Client(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return nil, nil
	}
	pem, err := textfile.Lines(caFile, maxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("reading the authorities to trust: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate in PEM", caFile)
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

// Server presents a certificate. Its files are read again now and then, so that a renewal needs no restart.
func Server(certFile, keyFile string) (*tls.Config, *x509.Certificate, error) {
	current, err := loadPair(certFile, keyFile)
	if err != nil {
		return nil, nil, err
	}
	var mu sync.Mutex
	read := time.Now()
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(read) > time.Minute {
			read = time.Now()
			if renewed, err := loadPair(certFile, keyFile); err == nil { // which fails while only one file is replaced
				current = renewed
			}
		}
		return current, nil
	}}, current.Leaf, nil
}

func loadPair(certFile, keyFile string) (*tls.Certificate, error) {
	cert, certErr := textfile.Lines(certFile, maxPEMBytes)
	key, keyErr := textfile.Lines(keyFile, maxPEMBytes)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
	}
	return &pair, nil
}

// Loopback reports whether an address, with or without a port, can be reached only from this machine.
func Loopback(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	ip, err := netip.ParseAddr(strings.Trim(address, "[]"))
	return err == nil && ip.IsLoopback() || strings.EqualFold(address, "localhost")
}
