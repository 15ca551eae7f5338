package main

import (
	"os"
	"runtime/debug"
)

// budgetMemory is for commands that pass a whole ledger through memory. It lets the collector run seldom while the heap
// is small, and keeps the process under 512 MiB. With cgo, Pebble's caches come on top of this limit.
func budgetMemory() {
	if os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(300 << 20)
	}
}
