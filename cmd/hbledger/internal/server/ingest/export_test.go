package ingest

// HoldIngest stops ingest after its next commit until release is called, as a slow disk would.
func (s *Submitter) HoldIngest() (release func()) {
	s.waiters.mu.Lock()
	return s.waiters.mu.Unlock
}
