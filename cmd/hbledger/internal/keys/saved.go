package keys

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// maxSavedBytes bounds a file with a head or a public key.
const maxSavedBytes = 1 << 20

// readSaved reads what a command printed: text, or JSON that has the text in this field.
func readSaved(path, field string) ([]byte, error) {
	text, err := textfile.Lines(path, maxSavedBytes)
	if value := gjson.GetBytes(text, field); gjson.ValidBytes(text) && value.Exists() {
		return []byte(value.Str), nil
	}
	return text, err
}

// ReadHead reads a signed head that `hbledger head` printed.
func ReadHead(path string) ([]byte, error) {
	head, err := readSaved(path, "note")
	if err != nil {
		return nil, err
	} else if _, err := record.ParseHead(head); err != nil {
		return nil, fmt.Errorf("%s is not a signed head, as `hbledger head` prints: %w", path, err)
	}
	return head, nil
}

// ReadHeads reads a head from each file.
func ReadHeads(paths []string) (heads [][]byte, err error) {
	heads = make([][]byte, len(paths))
	for i := 0; i < len(paths) && err == nil; i++ {
		heads[i], err = ReadHead(paths[i])
	}
	return heads, err
}

// ReadTrusted reads what an auditor holds a ledger or a bundle against: the files of its key and of a saved head, either
// of which may be empty, and witnesses' keys or their files.
func ReadTrusted(keyFile, headFile string, witnesses []string) (trusted verify.BundleOptions, err error) {
	if keyFile != "" {
		text, err := readSaved(keyFile, "publicKey")
		if err != nil {
			return trusted, err
		} else if trusted.Key, err = verify.ParseKey(text); err != nil {
			return trusted, fmt.Errorf("%s is %w", keyFile, err)
		}
	}
	if headFile != "" {
		if trusted.SavedHead, err = ReadHead(headFile); err != nil {
			return trusted, err
		}
	}
	for _, key := range witnesses {
		if text, err := textfile.Lines(key, maxSavedBytes); err == nil {
			key = string(text)
		}
		witness, err := verify.ParseWitness(key)
		if err != nil {
			return trusted, fmt.Errorf("--witness: %w", err)
		}
		trusted.Witnesses = append(trusted.Witnesses, witness)
	}
	return trusted, nil
}
