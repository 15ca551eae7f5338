package apiv1

import (
	"time"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

// Status is how a ledger is doing. It waits for nothing, so that it shows the lag.
type Status struct {
	Origin  string `json:"origin"`
	Records uint64 `json:"records"`
	// Serving is false if no service runs, and the command that asks has opened the ledger.
	Serving bool `json:"serving"`
	// Halted says why no events are taken, and Problems what else is wrong.
	Halted   string   `json:"halted,omitempty"`
	Problems []string `json:"problems,omitempty"`
	// Received is when the broker took the last message that the ledger holds.
	Received time.Time `json:"received,omitzero"`
	Head     struct {
		Size uint64      `json:"size"`
		Root record.Hash `json:"root"`
		Note string      `json:"note"`
	} `json:"head,omitzero"`
	Lag struct {
		// Messages wait in the stream for the ledger, and Records in the ledger for the projections.
		Messages uint64 `json:"messages"`
		Records  uint64 `json:"records"`
	} `json:"lag"`
	Stream struct {
		Epoch    uint64 `json:"epoch"`
		Bytes    uint64 `json:"bytes"`
		MaxBytes int64  `json:"maxBytes"`
	} `json:"stream"`
	LedgerBytes     uint64          `json:"ledgerBytes"`
	ProjectionBytes uint64          `json:"projectionBytes"`
	Disk            Disk            `json:"disk"`
	Witnesses       []WitnessStatus `json:"witnesses"`
	// RateLimited are the senders that are past their rate now.
	RateLimited []string `json:"rateLimited,omitempty"`
}

// Disk is the space on the data directory's disk, in bytes.
type Disk struct {
	Free  uint64 `json:"free"`
	Total uint64 `json:"total"`
	// Floor is the free space under which senders are pushed back.
	Floor uint64 `json:"floor"`
}

// Progress says how far the projections have followed the ledger.
type Progress struct {
	Records   uint64 `json:"records"`
	Projected uint64 `json:"projected"`
}

// Rebuilt is the answer to a rebuild.
type Rebuilt struct {
	Records uint64 `json:"records"`
}

// EpochRequest lists signed heads that the ledger must extend.
type EpochRequest struct {
	Heads []string `json:"heads,omitempty"`
}

// Replica is a registered reader of the stream, which is not trimmed past it.
type Replica struct {
	Name string `json:"name"`
	// Place is the host and data directory, and empty while the replica is only expected.
	Place   string `json:"place,omitempty"`
	Records uint64 `json:"records"`
	// Stream and Sequence are those of the last message that is durable in its ledger.
	Stream   int64     `json:"stream"`
	Sequence uint64    `json:"sequence"`
	Seen     time.Time `json:"seen,omitzero"`
	// Halted says why it takes no events.
	Halted string `json:"halted,omitempty"`
}

// Passed reports whether the ledger takes events and has no problem.
func (s Status) Passed() bool { return s.Halted == "" && len(s.Problems) == 0 }
