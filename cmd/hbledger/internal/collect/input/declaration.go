package input

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
)

// ReadDeclaration reads the file that --declare names, and returns nil for no path.
func ReadDeclaration(path string) (*events.RunStarted, error) {
	if path == "" {
		return nil, nil
	}
	if strings.EqualFold(filepath.Ext(path), ".md") {
		return nil, fmt.Errorf("%s is no declaration; `hbledger declare %[1]s` drafts one from it", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--declare: %w", err)
	}
	defer file.Close()
	declaration, err := huoban.ReadDeclaration(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return declaration, nil
}
