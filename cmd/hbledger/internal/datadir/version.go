package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// layoutVersion says what lies where, and covers the entries that name no version of their own: the secret,
// the keys, the anchor and the service's announcement.
const layoutVersion = 1

func (d Dir) writeLayout() error {
	return WriteFile(d.Path(layoutFile), fmt.Appendln(nil, layoutVersion))
}

// checkLayout keeps this release out of a directory that a later one has rearranged. With no file the version is 1.
func (d Dir) checkLayout() error {
	content, err := os.ReadFile(d.Path(layoutFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	version, err := strconv.ParseUint(strings.TrimSpace(string(content)), 10, 64)
	if err != nil {
		return fmt.Errorf("%s is damaged: it should hold a number, such as %d", d.Path(layoutFile), layoutVersion)
	} else if version != layoutVersion {
		return fmt.Errorf("%s: %w", d, &record.VersionError{What: "layout version", Version: version})
	}
	return nil
}
