// Package utf8text reads text files as people save them.
package utf8text

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\xef\xbb\xbf"

// Reader gives UTF-8 without a byte order mark. UTF-16 and UTF-32 are
// known by their mark, and UTF-16 also by its zero bytes. Other input passes unchanged, invalid UTF-8 included, so
// that its reader can report it.
func Reader(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	start, _ := buffered.Peek(4) // an error comes again with the first Read
	var wide encoding.Encoding
	switch {
	case bytes.HasPrefix(start, []byte(byteOrderMark)):
		_, _ = buffered.Discard(len(byteOrderMark)) // peeked, so it cannot fail
	case string(start) == "\xff\xfe\x00\x00", string(start) == "\x00\x00\xfe\xff":
		wide = utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case bytes.HasPrefix(start, []byte("\xff\xfe")), len(start) == 4 && start[0] != 0 && start[1] == 0 && start[3] == 0:
		wide = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(start, []byte("\xfe\xff")), len(start) == 4 && start[0] == 0 && start[1] != 0 && start[2] == 0:
		wide = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	if wide != nil {
		return wide.NewDecoder().Reader(buffered)
	}
	return buffered
}
