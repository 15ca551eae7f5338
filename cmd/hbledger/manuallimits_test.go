package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// productSource parses the module's Go files other than tests, by the name of their folder.
func productSource(t *testing.T) map[string][]*ast.File {
	source := map[string][]*ast.File{}
	lt.Must(t, filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if slices.Contains([]string{".git", "testdata", "benchmark", "interop", "release"}, entry.Name()) && entry.IsDir() {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			var file *ast.File
			file, err = parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			folder := filepath.Base(filepath.Dir(path))
			source[folder] = append(source[folder], file)
		}
		return err
	}))
	return source
}

// numbersNamed returns the numbers that files give to a constant or a field of this name.
func numbersNamed(files []*ast.File, name string) (numbers []string) {
	durations := strings.NewReplacer("time.Second", fmt.Sprint(int64(time.Second)), "time.Minute", fmt.Sprint(int64(time.Minute)), "time.Hour", fmt.Sprint(int64(time.Hour)))
	note := func(key, value ast.Expr) {
		if types.ExprString(key) != name {
			return
		}
		if result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, durations.Replace(types.ExprString(value))); err == nil && result.Value != nil {
			numbers = append(numbers, result.Value.ExactString())
		}
	}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.ValueSpec:
				for i := range node.Values {
					note(node.Names[i], node.Values[i])
				}
			case *ast.KeyValueExpr:
				note(node.Key, node.Value)
			}
		}
	}
	return numbers
}

func TestTheLimitsAreThoseOfTheCode(t *testing.T) {
	units := map[string]int64{"": 1, "bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "s": int64(time.Second), "min": int64(time.Minute), "h": int64(time.Hour)}
	row := regexp.MustCompile("\\| ([0-9,]+) ?(\\w*) \\| `(\\w+)\\.(\\w+)` \\|\n$")
	source := productSource(t)
	for line := range strings.Lines(string(readFile(t, "../../docs/limits.md"))) {
		if !strings.HasPrefix(line, "| ") || strings.HasSuffix(line, "| In the code |\n") {
			continue
		}
		cells := row.FindStringSubmatch(line)
		if cells == nil {
			t.Errorf("this row does not end with a limit and its constant: %s", line)
			continue
		}
		count, err := strconv.ParseInt(strings.ReplaceAll(cells[1], ",", ""), 10, 64)
		lt.Must(t, err)
		if numbers := numbersNamed(source[cells[3]], cells[4]); !slices.Contains(numbers, fmt.Sprint(count*units[cells[2]])) {
			t.Errorf("the code has %v for %s", numbers, line)
		}
	}
}
