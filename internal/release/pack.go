package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"
	"time"
)

// file is an entry of an archive. It has no owner and no time of its own, so that the archive does not depend on them.
type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// pack returns a zip, or else a tar.gz, that holds the files in a folder.
func pack(asZip bool, folder string, modified time.Time, files []file) ([]byte, error) {
	tree := fstest.MapFS{}
	for _, f := range files {
		name := folder + "/" + f.name
		for tree[name] = (&fstest.MapFile{Data: f.content, Mode: f.mode, ModTime: modified}); name != folder; {
			name = path.Dir(name)
			tree[name] = &fstest.MapFile{Mode: fs.ModeDir | 0o755, ModTime: modified}
		}
	}
	var packed bytes.Buffer
	if asZip {
		archive := zip.NewWriter(&packed)
		err := errors.Join(archive.AddFS(tree), archive.Close())
		return packed.Bytes(), err
	}
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	err := errors.Join(archive.AddFS(tree), archive.Close(), compressed.Close())
	return packed.Bytes(), err
}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)`)

// licences joins the licences and notices of the modules that are linked in, which ask to travel with the binary.
func licences(env []string) (text []byte, err error) {
	modules, listErr := output(env, "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", product)
	// Debian and Homebrew leave Go's licence out of GOROOT. The Go project's modules carry the same one.
	goProject, goErr := output(env, "go", "list", "-m", "-f", "{{.Dir}}", "golang.org/x/sys")
	if err := errors.Join(listErr, goErr); err != nil {
		return nil, err
	}
	slices.Sort(modules)
	for _, module := range append(slices.Compact(modules), "The Go standard library\t"+goProject[0]) {
		name, folder, _ := strings.Cut(module, "\t")
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		before := len(text)
		for _, entry := range entries {
			if licenceName.MatchString(entry.Name()) && !entry.IsDir() {
				content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
				if err != nil {
					return nil, err
				}
				text = fmt.Appendf(text, "===== %s: %s\n\n%s\n", name, entry.Name(), content)
			}
		}
		if len(text) == before {
			return nil, fmt.Errorf("%s has no licence in %s", name, folder)
		}
	}
	return text, nil
}
