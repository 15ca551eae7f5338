package api_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestGuard(t *testing.T) {
	own, err := api.ParsePublicURL("https://Ledger.Example.com:443/")
	ledgertest.Must(t, err)
	guard := api.Guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), own)
	for _, c := range []struct {
		method, host, header, serverName string
		admitted                         bool
	}{
		{"GET", "127.0.0.1:7480", "", "", true},
		{"GET", "[::1]:7480", "", "", true},
		{"GET", "LOCALHOST.:9000", "", "", true},
		{"GET", "192.0.2.1:7480", "", "", true}, // the address that the connection came to
		{"GET", "ledger.example.com", "", "", true},
		{"GET", "certified.example", "", "certified.example", true},
		{"GET", "other.example", "", "certified.example", false},
		{"GET", "192.0.2.2:7480", "", "", false},
		{"GET", "other.example:7480", "X-Forwarded-Host: localhost", "", false},
		{"GET", "localhost.other.example", "", "", false},
		{"GET", "ledger.example.com.other.example", "", "", false},
		{"GET", "", "", "", false},

		{"POST", "localhost:7480", "", "", true}, // not a browser
		{"POST", "localhost:7480", "Sec-Fetch-Site: same-origin", "", true},
		{"POST", "localhost:7480", "Origin: http://localhost:7480", "", true},
		{"POST", "localhost:7480", "Origin: https://ledger.example.com", "", true}, // a proxy has changed Host
		{"GET", "localhost:7480", "Sec-Fetch-Site: cross-site", "", true},          // a link
		{"POST", "localhost:7480", "Sec-Fetch-Site: cross-site", "", false},
		{"DELETE", "localhost:7480", "Sec-Fetch-Site: same-site", "", false},
		{"POST", "localhost:7480", "Origin: http://localhost:3000", "", false},
		{"POST", "localhost:7480", "Origin: null", "", false},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP("192.0.2.1")})
		r, w := httptest.NewRequestWithContext(ctx, c.method, "/", nil), httptest.NewRecorder()
		r.Host = c.host
		if name, value, given := strings.Cut(c.header, ": "); given {
			r.Header.Set(name, value)
		}
		if c.serverName != "" {
			r.TLS = &tls.ConnectionState{ServerName: c.serverName}
		}
		if guard.ServeHTTP(w, r); w.Code != map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[c.admitted] {
			t.Errorf("%+v: status %d", c, w.Code)
		}
	}
	for _, bad := range []string{"", "ledger.example.com", "ftp://a", "https://", "https://a/ledger", "https://me@a", "https://a?b"} {
		if _, err := api.ParsePublicURL(bad); err == nil {
			t.Errorf("%q passed as a public URL", bad)
		}
	}
}

// oneConn is a listener with one connection, in memory, so that a test's clock can jump.
type oneConn chan net.Conn

func (l oneConn) Close() error { close(l); return nil }
func (oneConn) Addr() net.Addr { return &net.UnixAddr{} }
func (l oneConn) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestSlowAndOversizedRequestsAreCutOff(t *testing.T) {
	s := servicetest.Start(t, service.Options{Temporary: true})
	post := "POST /v1/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + s.Token(ledgertest.Runtime) + "\r\n"
	for name, c := range map[string]struct {
		// sent goes at once, and then drip every second.
		sent, drip, want string
		within           time.Duration
	}{
		"silent":             {"", "", "", 10 * time.Second},
		"slow headers":       {post, "X: y\r\n", "", 10 * time.Second},
		"slow body":          {post + "Content-Length: 9999\r\n\r\n", " ", "HTTP/1.1 408", time.Minute},
		"slow and unknown":   {"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n", " ", "HTTP/1.1 401", time.Minute},
		"idle":               {"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n", "", "HTTP/1.1 200", 2 * time.Minute},
		"huge headers":       {post + "X: " + strings.Repeat("y", 100<<10), "", "HTTP/1.1 431", 0},
		"announced too long": {post + fmt.Sprintf("Content-Length: %d\r\n\r\n", events.MaxMessageBytes+1), "", "HTTP/1.1 413", 0},
		"too long":           {post + "Transfer-Encoding: chunked\r\n\r\nffffff\r\n" + strings.Repeat(" ", events.MaxMessageBytes+1<<20), "", "HTTP/1.1 413", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, conn := net.Pipe()
			listener, server := make(oneConn, 1), api.NewServer(api.Handler(s.Service, api.Options{}), slog.New(slog.DiscardHandler))
			listener <- conn
			go func() { _ = server.Serve(listener) }()
			defer server.Close()
			go func() {
				_, err := io.WriteString(client, c.sent)
				for ; err == nil && c.drip != ""; _, err = io.WriteString(client, c.drip) {
					time.Sleep(time.Second)
				}
			}()
			began := time.Now()
			ledgertest.Must(t, client.SetReadDeadline(began.Add(time.Hour)))
			answer, err := io.ReadAll(client)
			if took := time.Since(began); err != nil || took > c.within+time.Second || !strings.HasPrefix(string(answer), c.want) {
				t.Errorf("%s: after %s, %v and %.100q", name, took, err, answer)
			}
			client.Close()
			time.Sleep(2 * time.Second) // for the drip to notice
		})
	}
	if size := s.Ledger.Size(); size != 2 {
		t.Errorf("the ledger has %d records", size)
	}
}
