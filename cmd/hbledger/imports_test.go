package main

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/huoban-ledger/hbledger/"

// layers lists the top-level folders. A package imports only from its own and those before it.
var layers = []string{"events", "ledger", "projections", "verify", "cmd"}

// pure packages, and all of ours that they import, use no storage, network or clock.
var pure = []string{"events", "ledger/record", "projections", "verify"}

type listedPackage struct {
	imports, deps []string
	files         []string
}

func listPackages(t *testing.T) map[string]listedPackage {
	const format = `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}|{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\t"}}{{end}}`
	listed, err := exec.Command("go", "list", "-f", format, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]listedPackage{}
	for line := range strings.Lines(string(listed)) {
		fields := strings.Split(line, "|")
		packages[fields[0]] = listedPackage{strings.Fields(fields[1]), strings.Fields(fields[2]), strings.Split(strings.TrimSpace(fields[3]), "\t")}
	}
	return packages
}

func layerOf(path string) int {
	top, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
	return slices.Index(layers, top)
}

func TestImportsPointUpTheLayers(t *testing.T) {
	for path, listed := range listPackages(t) {
		for _, dep := range listed.deps {
			if layerOf(path) >= 0 && layerOf(dep) > layerOf(path) {
				t.Errorf("%s depends on %s", path, dep)
			}
		}
	}
}

func TestTheCoreIsPure(t *testing.T) {
	heavy := regexp.MustCompile(`cockroachdb/pebble|nats-io/`)
	impure := regexp.MustCompile(`^(os|os/.*|net|net/http.*|syscall|crypto/rand|math/rand.*)$`)
	clock := regexp.MustCompile(`\btime\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker|Local)\b`)
	packages := listPackages(t)
	for _, name := range pure {
		root, found := packages[module+name]
		if !found {
			t.Fatalf("there is no package %s", name)
		}
		for _, dep := range append(root.deps, module+name) {
			if heavy.MatchString(dep) {
				t.Errorf("%s depends on %s", name, dep)
			}
			if i := slices.IndexFunc(packages[dep].imports, impure.MatchString); i >= 0 {
				t.Errorf("%s depends on %s, which imports %s", name, dep, packages[dep].imports[i])
			}
			for _, file := range packages[dep].files {
				if call := clock.Find(readFile(t, file)); call != nil {
					t.Errorf("%s depends on %s, which uses %s", name, file, call)
				}
			}
		}
	}
}
