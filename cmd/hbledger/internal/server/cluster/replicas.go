package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/huoban-ledger/hbledger/ledger"
)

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

const replicasKey = "replicas"

// The ways in which a change of the replicas is refused.
var (
	ErrTaken   = errors.New("the replica's name is taken")
	ErrUnknown = errors.New("there is no such replica")
)

// At returns a replica that stands where l does.
func At(name, place string, l *ledger.Ledger) Replica {
	cursor := l.Cursor()
	return Replica{Name: name, Place: place, Records: l.Size(), Stream: cursor.Stream, Sequence: cursor.Sequence}
}

// Report registers a replica or says how far it has come, and returns all replicas as they are at that moment.
func (s *Shared) Report(ctx context.Context, replica Replica) ([]Replica, error) {
	return Update(ctx, s, replicasKey, func(all *[]Replica) (bool, error) {
		switch i := find(*all, replica.Name); {
		case i < 0:
			*all = append(*all, replica)
		case (*all)[i].Place != "" && (*all)[i].Place != replica.Place:
			return false, fmt.Errorf("%w: %s is at %s. Choose another, or run `hbledger cluster remove %[2]s` if that is gone", ErrTaken, replica.Name, (*all)[i].Place)
		default:
			(*all)[i] = replica
		}
		return true, nil
	})
}

// Remove lets the stream be trimmed past a replica.
func (s *Shared) Remove(ctx context.Context, name string) ([]Replica, error) {
	return Update(ctx, s, replicasKey, func(all *[]Replica) (bool, error) {
		i := find(*all, name)
		if i < 0 {
			return false, fmt.Errorf("%w: %q; see `hbledger cluster list`", ErrUnknown, name)
		}
		*all = slices.Delete(*all, i, i+1)
		return true, nil
	})
}

func find(all []Replica, name string) int {
	return slices.IndexFunc(all, func(r Replica) bool { return r.Name == name })
}

// Needed returns the first sequence of a stream that one of the replicas has yet to read.
func Needed(all []Replica, stream int64) uint64 {
	needed := ^uint64(0)
	for _, replica := range all {
		if replica.Stream != stream {
			return 1
		}
		needed = min(needed, replica.Sequence+1)
	}
	return needed
}
