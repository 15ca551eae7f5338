package host

import (
	"os"
	"runtime"
	"runtime/debug"
)

// BudgetMemory is for commands that pass a whole ledger through memory. It lets the heap grow by percent before a
// collection, and keeps the process under 512 MiB. With cgo, Pebble's caches come on top of this limit.
func BudgetMemory(percent int) {
	if os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(300 << 20)
	}
}

// The heap's growth for the fold, which keeps runs, and for verification, which keeps next to nothing.
const (
	FoldGrowth   = 400
	verifyGrowth = 1600
)

// allowForSyncs makes up for the two threads that are mostly in an fsync, the stream's and the ledger's. Go is slow to
// give their share of the cores to others.
func allowForSyncs() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2)
	}
}
