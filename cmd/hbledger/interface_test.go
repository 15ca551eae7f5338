package main

import (
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

var recordAdditions = flag.Bool("record", false, "append what the interface has gained to "+unreleasedFile)

const (
	releasesDir   = "../../testdata/releases"
	interfaceFile = "interface.txt"
	// unreleasedFile holds the lines that no release has yet.
	unreleasedFile = releasesDir + "/unreleased.txt"
	// demands joins a thing and what its caller must give. Unlike others, such a line may lapse, and a thing that is
	// recorded may gain none.
	demands = " demands "
)

// presentInterface lists all that a program can rely on, a fact to a line.
func presentInterface(t *testing.T) []string {
	lines := slices.Concat(goInterface(t), commandInterface(commandTree()), serviceInterface(t), nameInterface(t))
	slices.Sort(lines)
	return slices.Compact(lines)
}

// recordedInterface maps each recorded line to its file.
func recordedInterface(t *testing.T) map[string]string {
	files, err := filepath.Glob(filepath.Join(releasesDir, "*", interfaceFile))
	lt.Must(t, err)
	recorded := map[string]string{}
	for _, file := range slices.Concat([]string{unreleasedFile}, files) {
		content, err := os.ReadFile(file)
		if !errors.Is(err, os.ErrNotExist) {
			lt.Must(t, err)
		}
		for line := range strings.Lines(string(content)) {
			recorded[strings.TrimSpace(line)] = strings.TrimPrefix(file, "../../")
		}
	}
	return recorded
}

func compareInterfaces(recorded map[string]string, present []string) (breaks, additions []string) {
	for _, line := range slices.Sorted(maps.Keys(recorded)) {
		if !slices.Contains(present, line) && !strings.Contains(line, demands) {
			breaks = append(breaks, "gone or changed: "+line+" ("+recorded[line]+")")
		}
	}
	for _, line := range present {
		if recorded[line] != "" {
			continue
		}
		if thing, _, found := strings.Cut(line, demands); found && recorded[thing] != "" {
			breaks = append(breaks, "newly needed: "+line)
		} else {
			additions = append(additions, line)
		}
	}
	return breaks, additions
}

// interfaceAdditions ends the test at an incompatible change, so that nothing is recorded over one.
func interfaceAdditions(t *testing.T, recorded map[string]string) []string {
	breaks, additions := compareInterfaces(recorded, presentInterface(t))
	if len(breaks) > 0 {
		t.Fatalf("these changes break programs written against a release; see docs/compatibility.md:\n%s", strings.Join(breaks, "\n"))
	}
	return additions
}

func appendLines(t *testing.T, path string, lines []string) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	lt.Must(t, err)
	for _, line := range lines {
		_, err = file.WriteString(line + "\n")
		lt.Must(t, err)
	}
	lt.Must(t, file.Close())
}

func TestInterface(t *testing.T) {
	t.Parallel()
	if additions := interfaceAdditions(t, recordedInterface(t)); *recordAdditions {
		appendLines(t, unreleasedFile, additions)
	} else if len(additions) > 0 {
		t.Errorf("the interface has gained these lines. Once released they stay for ever. If you mean that, run\n"+
			"\tgo test ./cmd/hbledger -run TestInterface -record\n%s", strings.Join(additions, "\n"))
	}
}

func TestIncompatibleChangesAreToldFromAdditions(t *testing.T) {
	recorded := map[string]string{"a": "v1", "a demands x": "v1", "f(int)": "v1"}
	for _, c := range []struct{ present, breaks, additions []string }{
		{[]string{"a", "f(int)"}, nil, nil},
		{[]string{"a", "a demands x", "f(int)", "b", "b demands y"}, nil, []string{"b", "b demands y"}},
		{[]string{"a", "f(int64)"}, []string{"gone or changed: f(int) (v1)"}, []string{"f(int64)"}},
		{[]string{"a", "a demands y", "f(int)"}, []string{"newly needed: a demands y"}, nil},
	} {
		if breaks, additions := compareInterfaces(recorded, c.present); !slices.Equal(breaks, c.breaks) || !slices.Equal(additions, c.additions) {
			t.Errorf("%q: got %q and %q", c.present, breaks, additions)
		}
	}
}
