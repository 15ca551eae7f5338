package datadir

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// FileVersion is the "version" in the JSON files that [Unmarshal] reads.
const FileVersion = 1

// Unmarshal reads a JSON file's content. One of a later version gives a [record.VersionError], whatever else it holds.
func Unmarshal(content []byte, into any) error {
	var marked struct {
		Version uint64 `json:"version"`
	}
	if err := json.Unmarshal(content, &marked); err != nil {
		return err
	} else if marked.Version > FileVersion {
		return &record.VersionError{What: "version", Version: marked.Version}
	}
	return json.Unmarshal(content, into)
}

// checksumStart begins a JSON object whose first member is a digest of the rest. To other readers it is one more member.
const checksumStart = `{"checksum":"`

// AddChecksum adds a member to a JSON object, by which [RemoveChecksum] notices damage. The object must not be empty.
func AddChecksum(object []byte) []byte {
	digest := sha256.Sum256(object)
	return fmt.Appendf(nil, `%s%x",%s`, checksumStart, digest[:8], object[1:])
}

// RemoveChecksum returns the object that AddChecksum was given. Version 1.0.0 wrote none, and nor does a person.
func RemoveChecksum(content []byte) ([]byte, error) {
	object := content
	if bytes.HasPrefix(content, []byte(checksumStart)) {
		_, rest, _ := bytes.Cut(content, []byte(","))
		if object = append([]byte("{"), rest...); !bytes.Equal(AddChecksum(object), content) {
			return nil, errors.New("its checksum does not match")
		}
	}
	if !json.Valid(object) {
		return nil, errors.New("it is not JSON")
	}
	return object, nil
}

// ErrDamaged marks a file that is not as it was written.
var ErrDamaged = errors.New("is damaged")

// ReadJSON returns the object that [WriteJSON] wrote, or nil if there is no such file.
func ReadJSON(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if content, err = RemoveChecksum(content); err != nil {
		return nil, fmt.Errorf("%s %w: %w. %s", path, ErrDamaged, err, remedies[filepath.Base(path)])
	}
	return content, nil
}

// LoadJSON is [ReadJSON] and [Unmarshal]. If there is no such file, it leaves into as it is.
func LoadJSON(path string, into any) error {
	content, err := ReadJSON(path)
	if content == nil {
		return err
	} else if err := Unmarshal(content, into); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}

// WriteJSON is [WriteFile] for a JSON object in a data directory, which must not be empty. From then on it is noticed if the
// file changes or goes missing.
func WriteJSON(path string, object []byte) error {
	if err := WriteFile(path, AddChecksum(object)); err != nil {
		return err
	}
	return Dir(filepath.Dir(path)).UpdateInventory()
}
