package input

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/tidwall/gjson"
)

// patience is how long a pipe may keep its reader waiting, in all, before what was read so far is handed on.
const patience = 500 * time.Millisecond

// pipe reads from a writer that may take its time, such as a runtime that prints events as they happen.
type pipe struct {
	source io.Reader
	stop   <-chan struct{}
	// paused, if set, is called from Read when patience has run out.
	paused func()

	waited time.Duration
	// buffer takes the source's bytes, because a read that is given up may still write.
	buffer []byte
}

func (p *pipe) Read(into []byte) (int, error) {
	if p.buffer == nil {
		p.buffer = make([]byte, 256<<10)
	}
	select {
	case <-p.stop:
		return 0, context.Canceled
	default:
	}
	var n int
	var err error
	done, size, began := make(chan struct{}), min(len(into), len(p.buffer)), time.Now()
	go func() {
		defer close(done)
		n, err = p.source.Read(p.buffer[:size])
	}()
	impatient := time.NewTimer(patience - p.waited)
	defer impatient.Stop()
	for handedOn := false; ; {
		select {
		case <-p.stop:
			return 0, context.Canceled
		case <-impatient.C:
			if p.waited, handedOn = 0, true; p.paused != nil {
				p.paused()
			}
		case <-done:
			if !handedOn {
				p.waited += time.Since(began)
			}
			return copy(into, p.buffer[:n]), err
		}
	}
}

// peekPipe is like [peek], but does not wait for more once the text is seen to begin with an event.
func peekPipe(text *bufio.Reader) ([]byte, error) {
	const firstEventBytes = 64 << 10
	for text.Buffered() < firstEventBytes {
		if start, err := text.Peek(text.Buffered() + 1); errors.Is(err, io.EOF) {
			return bytes.TrimSpace(start), nil
		} else if err != nil {
			return nil, err
		}
		start, _ := text.Peek(text.Buffered()) // buffered, so it cannot fail
		if first := bytes.TrimLeft(start, "[ \t\r\n"); bytes.HasPrefix(first, []byte("{")) && gjson.GetBytes(first, "specversion").Exists() {
			return bytes.TrimSpace(start), nil
		}
	}
	return peek(text)
}
