package service

import "github.com/nats-io/nats.go/jetstream"

// JetStream lets a test do to the stream what an administrator of the broker could.
func (s *Service) JetStream() (jetstream.JetStream, error) { return jetstream.New(s.conn) }

// HoldIngest stops ingest after its next commit until release is called, as a slow disk would.
func (s *Service) HoldIngest() (release func()) {
	s.waiters.mu.Lock()
	return s.waiters.mu.Unlock
}
