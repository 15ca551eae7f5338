package apiv1

import (
	"time"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Strays stands for the rejected records of no run in a list of runs. No full name is without a slash.
const Strays = "strays"

// NewErasure asks for an erasure.
type NewErasure struct {
	Reason string `json:"reason"`
}

// Erasure is what an erasure would remove, or has removed.
type Erasure struct {
	// Run is a full name. Without one the erasure is of strays: the rejected records that belong to no run.
	Run   string `json:"run,omitempty"`
	Phase string `json:"phase,omitempty"`
	// Records is how many records lose their bodies.
	Records uint64 `json:"records"`
	// Findings is what stays of the run's findings.
	Findings []record.ErasedFinding `json:"findings"`
	// Hold is the legal hold that stops the erasure.
	Hold *Hold `json:"hold,omitzero"`
	// Position is that of the erasure record, once there is one.
	Position uint64 `json:"position,omitzero"`
	// Scrubbed says that the content is gone from this service's data directory and from the stream. Until then, Waiting says
	// what holds that up.
	Scrubbed bool   `json:"scrubbed"`
	Waiting  string `json:"waiting,omitempty"`
	// Strays counts the rejected records of no run that name this one, and still have their content.
	Strays uint64 `json:"strays,omitzero"`
	// Copies are the folders that a restore has left in the data directory. The content goes from them too.
	Copies []string `json:"copies,omitempty"`

	// ChainRecords is the length of the chain that the erasure is planned for, and LastReceived the time of its last record.
	ChainRecords uint64    `json:"-"`
	LastReceived time.Time `json:"-"`
}

// HoldChange asks for a legal hold, or for its release.
type HoldChange struct {
	// Run is a full name. Without one, the whole ledger is meant.
	Run    string `json:"run,omitempty"`
	Reason string `json:"reason"`
}

// Hold is a legal hold.
type Hold struct {
	// Run is a full name. Without one the hold covers the whole ledger.
	Run      string    `json:"run,omitempty"`
	Reason   string    `json:"reason"`
	By       string    `json:"by"`
	Position uint64    `json:"position"`
	Time     time.Time `json:"time"`
}

// Covers names what is held.
func (h *Hold) Covers() string {
	if h.Run == "" {
		return "the whole ledger"
	}
	return h.Run
}
