package utf8text

import (
	"bytes"
	"io"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestReader(t *testing.T) {
	const text = "{\"a\":\"é🙂\"}\n"
	files := [][]byte{[]byte(text), []byte("\ufeff" + text)}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, mark := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			file, err := unicode.UTF16(order, mark).NewEncoder().Bytes([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, file)
		}
	}
	for _, file := range files {
		if got, err := io.ReadAll(Reader(bytes.NewReader(file))); err != nil || string(got) != text {
			t.Errorf("%q: got %q, %v", file, got, err)
		}
	}
}
