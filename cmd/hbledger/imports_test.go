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

// TestInternalPackagesObeyTheLayers holds for those too that no layer's check reaches, since only the command uses them.
func TestInternalPackagesObeyTheLayers(t *testing.T) {
	for path, listed := range listPackages(t) {
		for _, dep := range listed.deps {
			if strings.HasPrefix(path, module+"internal/") && strings.HasPrefix(dep, module+"cmd/") {
				t.Errorf("%s depends on %s", path, dep)
			}
		}
	}
}

// wings has what each wing of the command may import of the others. What lies beside the wings, under "", imports none.
var wings = map[string][]string{"collect": nil, "present": nil, "server": {"present"}, "": nil}

// wingOf returns a package's wing, and whether it is one of the command's internal packages.
func wingOf(path string) (wing string, internal bool) {
	rest, internal := strings.CutPrefix(path, module+"cmd/hbledger/internal/")
	wing, _, _ = strings.Cut(rest, "/")
	if _, isWing := wings[wing]; !isWing {
		wing = ""
	}
	return wing, internal
}

func TestTheWingsKeepApart(t *testing.T) {
	service := regexp.MustCompile(`cockroachdb/pebble|nats-io/nats-server`)
	seen := map[string]bool{}
	for path, listed := range listPackages(t) {
		wing, internal := wingOf(path)
		if !internal {
			continue
		}
		seen[wing] = true
		for _, dep := range listed.deps {
			switch other, _ := wingOf(dep); {
			case other != "" && other != wing && !slices.Contains(wings[wing], other):
				t.Errorf("%s depends on %s", path, dep)
			case wing == "present" && (service.MatchString(dep) || strings.HasSuffix(dep, "/internal/client")):
				t.Errorf("%s is to see only plain data, and depends on %s", path, dep)
			}
		}
	}
	if len(seen) != len(wings) {
		t.Errorf("only the wings %v were found", seen)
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
