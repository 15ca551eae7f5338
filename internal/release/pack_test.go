package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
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
