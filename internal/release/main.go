// Command release builds the release archives and their checksums. One commit and one Go release give the same bytes
// on every machine. Run it in the repository's root:
//
//	go run ./internal/release v1.2.0
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/semver"
)

const product = "./cmd/hbledger"

// shipped is what an archive holds beside the binary and the licences of its dependencies.
var shipped = []string{
	"CHANGELOG.md", "LICENSE", "README.md", "docs", "events/examples", "events/schemas/*.json", "testdata/examples",
	"events/python", ":!events/python/tests", "events/typescript/dist", "package.json", // the clients, which install from there
}

// pinned overrides whatever else in the builder's environment would change the binary.
var pinned = []string{"CGO_ENABLED=0", "GOFLAGS=-mod=readonly", "GOWORK=off", "GOAMD64=v1", "GOARM64=v8.0", "GOEXPERIMENT=", "GOFIPS140=off"}

type release struct {
	version, commit string
	committed       time.Time
	files           []file
}

func main() {
	out := flag.String("out", "dist", "the `folder` to write to")
	systems := flag.String("systems", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64", "the `list` of systems to build for")
	unclean := flag.Bool("uncommitted", false, "build even if there are uncommitted changes; the binary then names no commit")
	flag.Parse()
	if flag.NArg() != 1 || !semver.IsValid(flag.Arg(0)) || semver.Canonical(flag.Arg(0)) != flag.Arg(0) {
		fmt.Fprintln(os.Stderr, "usage: go run ./internal/release [FLAGS] VERSION, with a version such as v1.2.0")
		flag.PrintDefaults()
		os.Exit(2)
	}
	r, err := readCheckout(flag.Arg(0), *unclean)
	if err == nil {
		err = r.write(*out, strings.Split(*systems, ","))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

// output runs a program and returns the lines that it prints.
func output(env []string, program string, args ...string) ([]string, error) {
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", program, args[0], err)
	}
	return strings.FieldsFunc(string(printed), func(r rune) bool { return r == '\n' }), nil
}

func readCheckout(version string, unclean bool) (*release, error) {
	head, headErr := output(nil, "git", "log", "-1", "--no-show-signature", "--format=%H%n%ct")
	changes, changesErr := output(nil, "git", "status", "--porcelain", "--untracked-files=normal")
	names, namesErr := output(nil, "git", append([]string{"ls-files", "--"}, shipped...)...)
	if err := errors.Join(headErr, changesErr, namesErr); err != nil {
		return nil, err
	}
	seconds, err := strconv.ParseInt(head[1], 10, 64)
	if err != nil {
		return nil, err
	}
	r := &release{version: version, committed: time.Unix(seconds, 0).UTC()}
	if len(changes) == 0 {
		r.commit = head[0]
	} else if !unclean {
		return nil, fmt.Errorf("nobody could build this again, as it is not committed (or give -uncommitted):\n%s", strings.Join(changes, "\n"))
	}
	for _, name := range names {
		content, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		r.files = append(r.files, file{name, 0o644, content})
	}
	return r, nil
}

func (r *release) write(out string, systems []string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var checksums bytes.Buffer
	for _, system := range systems {
		name, archive, err := r.archive(system)
		if err != nil {
			return fmt.Errorf("%s: %w", system, err)
		}
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), checksums.Bytes(), 0o644)
}

func (r *release) archive(system string) (name string, archive []byte, err error) {
	goos, goarch, _ := strings.Cut(system, "/")
	env := slices.Concat(pinned, []string{"GOOS=" + goos, "GOARCH=" + goarch})
	binary, err := r.build(env)
	if err != nil {
		return "", nil, err
	}
	licences, err := licences(env)
	if err != nil {
		return "", nil, err
	}
	program, extension := "hbledger", ".tar.gz"
	if goos == "windows" {
		program, extension = "hbledger.exe", ".zip"
	}
	folder := fmt.Sprintf("hbledger_%s_%s_%s", r.version, goos, goarch)
	archive, err = pack(goos == "windows", folder, r.committed, slices.Concat([]file{{program, 0o755, binary}, {"THIRD_PARTY_LICENSES", 0o644, licences}}, r.files))
	return folder + extension, archive, err
}

func (r *release) build(env []string) ([]byte, error) {
	work, err := os.MkdirTemp("", "hbledger-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	binary := filepath.Join(work, "hbledger")
	link := fmt.Sprintf("-s -w -X main.releasedVersion=%s -X main.releasedCommit=%s", r.version, r.commit)
	if _, err := output(env, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags", link, "-o", binary, product); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}
