package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"time"
)

// The archives for Windows are the ones that .ci/steps/80-install does not unpack.
func TestAZipArchiveHoldsItsFiles(t *testing.T) {
	committed := time.Date(2026, 6, 23, 12, 0, 0, 0, time.UTC)
	packed, err := pack(true, "folder", committed, []file{{"docs/a.md", 0o644, []byte("text")}})
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		t.Fatal(err)
	}
	if content, err := fs.ReadFile(archive, "folder/docs/a.md"); string(content) != "text" || !archive.File[0].Modified.Equal(committed) {
		t.Errorf("got %q of %v, %v", content, archive.File[0].Modified, err)
	}
}

func TestATarArchiveKeepsModesAndIsAlwaysTheSame(t *testing.T) {
	committed, files := time.Date(2026, 6, 23, 12, 0, 0, 0, time.UTC), []file{{"hbledger", 0o755, []byte("binary")}, {"docs/a.md", 0o644, nil}}
	first, err := pack(false, "folder", committed, files)
	if second, _ := pack(false, "folder", committed, []file{files[1], files[0]}); err != nil || !bytes.Equal(first, second) {
		t.Fatalf("the archives differ, or %v", err)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(first))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	archive := tar.NewReader(unpacked)
	for entry, err := archive.Next(); err == nil; entry, err = archive.Next() {
		got = append(got, fmt.Sprintf("%s %o %t", entry.Name, entry.Mode, entry.ModTime.Equal(committed)))
	}
	if want := []string{"folder/ 755 true", "folder/docs/ 755 true", "folder/docs/a.md 644 true", "folder/hbledger 755 true"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
