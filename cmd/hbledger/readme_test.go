package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestTheREADMEShowsWhatHappens(t *testing.T) {
	readme := string(readFile(t, "../../README.md"))
	examples, err := filepath.Abs("../../testdata/examples")
	lt.Must(t, err)
	t.Chdir(t.TempDir())
	t.Setenv("HBLEDGER_DATA", "data")
	lt.Must(t, os.CopyFS("testdata/examples", os.DirFS(examples)))

	shown := regexp.MustCompile("(?s)\\$ hbledger (.*?)\n(.*?)```").FindStringSubmatch(readme)
	if printed, err := execute(t, strings.Fields(shown[1])...); !errors.Is(err, errCheckFailed) || !strings.HasPrefix(string(printed), shown[2]) {
		t.Errorf("hbledger %s gives %v and prints:\n%s", shown[1], err, printed)
	}
	commands := regexp.MustCompile(`(?m)^hbledger ([^#>\n]*)(?:> (\S+))?`).FindAllStringSubmatch(readme, -1)
	for _, command := range commands {
		printed, err := execute(t, strings.Fields(command[1])...)
		if err != nil {
			t.Fatalf("hbledger %s: %v", command[1], err)
		} else if command[2] != "" {
			lt.Must(t, os.WriteFile(command[2], printed, 0o600))
		}
	}
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	lt.Must(t, err)
	for _, page := range append(pages, "../../README.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllSubmatch(readFile(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), string(link[1]))); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
