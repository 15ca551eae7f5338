package projections

import (
	"crypto/sha256"
	"runtime"
	"sync"
	"weak"

	"github.com/huoban-ledger/hbledger/events"
)

// setupCache lets the runs that declare the same share one setup, for as long as any of them is in memory. A fleet's
// runs mostly do, and compiling a long declaration costs a thousand times as much as judging an effect.
type setupCache struct {
	setups sync.Map // weak pointers, by the digest of what they were compiled from
}

// setupFor returns the setup of a run.started whose declared and sandbox are valid. It has started share the setup's
// copy of the lists.
func (r *Rules) setupFor(started *events.RunStarted) *setup {
	source := events.RunStarted{Declared: started.Declared, Objects: started.Objects, Sandbox: started.Sandbox, Approvals: started.Approvals}
	var c codec
	codeStarted(&c, &source)
	digest := sha256.Sum256(c.out)
	var s *setup
	if cached, found := r.cache.setups.Load(digest); found {
		s = cached.(weak.Pointer[setup]).Value()
	}
	if s == nil {
		// Decoded anew, so that the setup holds on to no more of a saved run or a message than this.
		codeStarted(&codec{reading: true, in: string(c.out)}, &source)
		s = newSetup(r, &source)
		pointer, cache := weak.Make(s), r.cache
		cache.setups.Store(digest, pointer)
		runtime.AddCleanup(s, func(digest [sha256.Size]byte) { cache.setups.CompareAndDelete(digest, pointer) }, digest)
	}
	started.Declared, started.Objects, started.Sandbox = s.source.Declared, s.source.Objects, s.source.Sandbox
	return s
}

// SharedWeight returns roughly how many bytes the run takes in memory beyond [Run.Weight]. All runs that give the same
// key share those bytes.
func (r *Run) SharedWeight() (key any, bytes int) { return r.setup, r.setup.weight }
