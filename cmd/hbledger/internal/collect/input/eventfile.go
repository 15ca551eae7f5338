package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/huoban-ledger/hbledger/events"
)

// splitEvents calls visit with each event of a file and the line that it begins on, until visit returns false.
func splitEvents(text io.Reader, visit func(event []byte, line int) bool) error {
	var splitter events.Splitter
	line, eventLine := 1, 1
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 256<<10), events.MaxMessageBytes-len("[]"))
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, event, err := splitter.Next(data, atEOF)
		if event != nil {
			eventLine = line + bytes.Count(data[:cap(data)-cap(event)], []byte("\n"))
		}
		line += bytes.Count(data[:advance], []byte("\n"))
		return advance, event, err
	})
	for scanner.Scan() {
		// The same event must be the same bytes whichever line ends its file has, or it would conflict with itself.
		if !visit(bytes.ReplaceAll(scanner.Bytes(), []byte("\r\n"), []byte("\n")), eventLine) {
			return nil
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: an event is over %d MiB, too large even to be kept as rejected; it and the rest of the file were not read", line, events.MaxMessageBytes>>20)
	}
	return scanner.Err()
}
