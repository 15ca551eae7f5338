package main

import "testing"

func TestParseSize(t *testing.T) {
	for text, want := range map[string]uint64{
		"2048": 2048, "2048B": 2048, "512MiB": 512 << 20, " 2 GB ": 2e9, "1.5gi": 3 << 29, "4Ki": 4096, "1tib": 1 << 40,
		"": 0, "5": 0, "1,5GB": 0, "-1GB": 0, "1e9": 0, "1 parsec": 0, "99999999999999999999999TiB": 0,
	} {
		if got, err := parseSize(text, 1024); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}
