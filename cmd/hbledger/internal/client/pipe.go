package client

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// InProcess returns a transport to handler that uses no socket, and a function that ends it once its calls have.
func InProcess(handler http.Handler) (transport http.RoundTripper, stop func()) {
	listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{}), dialled: map[net.Conn]bool{}}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }() // which ends only by stop
	pipes := &http.Transport{DialContext: listener.dial}
	return pipes, func() {
		listener.hangUp()
		_ = server.Shutdown(context.Background()) // closing a pipe cannot fail
	}
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once

	mu      sync.Mutex
	dialled map[net.Conn]bool
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case l.conns <- theirs:
		l.mu.Lock()
		defer l.mu.Unlock()
		l.dialled[ours] = true
		return dialledPipe{ours, l}, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

type dialledPipe struct {
	net.Conn
	listener *pipeListener
}

func (p dialledPipe) Close() error {
	p.listener.mu.Lock()
	defer p.listener.mu.Unlock()
	delete(p.listener.dialled, p.Conn)
	return p.Conn.Close()
}

// hangUp cancels the calls under way.
func (l *pipeListener) hangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.dialled {
		_ = conn.Close()
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "in-process", Net: "pipe"} }
