package ingest

import (
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/input"
)

// message is events that are sent together.
type message struct {
	bytes []byte
	items []input.Item
}

// isPause reports that the message has no events, and says only that a pipe has no more for now.
func (m message) isPause() bool { return len(m.items) == 0 }

// pack gathers items into arrays. One that is not JSON goes alone, so that it cannot swallow its neighbours. What was
// read before an error is yielded before it.
func pack(items iter.Seq2[input.Item, error]) iter.Seq2[message, error] {
	const packBytes, packEvents = 512 << 10, 2048
	return func(yield func(message, error) bool) {
		var m message
		flush := func() bool {
			full := m
			m = message{}
			return len(full.items) == 0 || yield(message{append(full.bytes, ']'), full.items}, nil)
		}
		for item, err := range items {
			if err == nil && item.IsPause() {
				if !flush() || !yield(message{}, nil) {
					return
				}
				continue
			}
			isJSON := err == nil && jsontext.Value(item.Bytes).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
			if (!isJSON || len(m.bytes)+len(item.Bytes) > packBytes || len(m.items) == packEvents) && !flush() {
				return
			}
			if !isJSON {
				if !yield(message{item.Bytes, []input.Item{item}}, err) {
					return
				}
				continue
			}
			separator := byte(',')
			if len(m.bytes) == 0 {
				separator = '['
			}
			m.bytes, m.items = append(append(m.bytes, separator), item.Bytes...), append(m.items, item)
		}
		flush()
	}
}
