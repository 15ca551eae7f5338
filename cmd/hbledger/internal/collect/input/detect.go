package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/agents"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/internal/bundle"
)

// format is a kind of file.
type format struct {
	name string
	// agent is set for a transcript.
	agent *adapter.Agent
}

var (
	noFormat      = format{}
	eventsFormat  = format{name: "events"}
	objectsFormat = format{name: "objects"}
)

var errEmpty = errors.New("the file is empty")

func peek(text *bufio.Reader) ([]byte, error) {
	start, err := text.Peek(detectBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return bytes.TrimSpace(start), err
}

func matches(pattern string, text []byte) bool { return regexp.MustCompile(pattern).Match(text) }

// detect goes by telling keys and not by a parse, so that a file whose first event is faulty is still an event file.
func detect(start []byte) (format, error) {
	// A bundle holds events, and reading it as a file of them would put its other bytes in the ledger as rejected ones.
	if bytes.HasPrefix(start, []byte(strings.TrimRight(bundle.Magic, "0123456789\n"))) {
		return noFormat, errors.New("it is an evidence bundle; `hbledger verify FILE --key ledger.pub` checks it and shows its findings")
	}
	// Transcripts come first, because the calls in them may hold any key.
	if format := transcriptFormat(start); format != noFormat {
		return format, nil
	}
	switch {
	case len(bytes.Trim(start, "[] \t\r\n")) == 0:
		return noFormat, errEmpty
	case bytes.HasPrefix(start, []byte("\x1f\x8b")), bytes.HasPrefix(start, []byte("PK\x03\x04")), bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		return noFormat, errors.New("the file is compressed; unpack it first, or if it is a backup, see `hbledger restore --help`")
	case textfile.CheckEncoding(start) != nil:
		return noFormat, textfile.CheckEncoding(start)
	case matches(`"specversion"\s*:|"type"\s*:\s*"huoban\.`, start):
		return eventsFormat, nil
	case matches(`"parentUuid"\s*:|"type"\s*:\s*"(session_meta|response_item)"`, start):
		return noFormat, errors.New("the transcript has been reformatted, and must have one JSON object on each line; `jq -c 'arrays[] // objects'` restores that")
	case matches(`\b(apiVersion|kind)["']?\s*:`, start):
		return objectsFormat, nil
	}
	return noFormat, errors.New("the format is not recognised; want CloudEvents in JSON, a Huoban Run document, or an agent's transcript")
}

// transcriptFormat looks past the first line, which may be damaged or of a type that we do not know.
func transcriptFormat(start []byte) format {
	if rest, isList := bytes.CutPrefix(start, []byte("[")); isList && bytes.HasPrefix(bytes.TrimSpace(rest), []byte("{")) {
		return noFormat
	}
	for line := range bytes.FieldsFuncSeq(start, func(r rune) bool { return r == '\n' || r == '\r' }) {
		switch line = bytes.TrimLeft(line, " \t\x00\ufeff"); {
		case !bytes.HasPrefix(line, []byte("{")):
		case gjson.GetBytes(line, "specversion").Exists():
			return noFormat
		default:
			if agent := agents.OfTranscript(line); agent != nil {
				return format{agent.Name, agent}
			}
		}
	}
	return noFormat
}
