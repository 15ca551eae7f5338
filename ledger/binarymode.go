package ledger

import "github.com/huoban-ledger/hbledger/events"

// withHeaders returns the message to take for one that may be in CloudEvents' binary mode.
func (s *sequencer) withHeaders(m *Message) *Message {
	if !m.HeadersCount(s.next.Logic) {
		return m
	}
	whole := *m
	whole.Data, whole.prepared = m.Structured, nil
	return &whole
}

// HeadersCount reports whether a ledger takes Structured in place of Data, while this logic version is in force.
//
// Release 1 ignores headers, and every release must derive the same records from a stream. So they count only once logic 2
// is in force, at which release 1 has stopped. Nor do they count if the data holds a valid event by itself: that keeps its answer.
func (m *Message) HeadersCount(logic uint64) bool {
	if m.Structured == nil || logic < 2 {
		return false
	}
	elements, _ := split(m.Data)
	for _, raw := range elements {
		if _, err := events.Parse(raw); err == nil {
			return false
		}
	}
	return true
}
