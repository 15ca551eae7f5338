package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/ledger"
)

const replicasKey = "replicas"

// The ways in which a change of the replicas is refused.
var (
	errTaken   = apiv1.Invalid("the replica's name is taken")
	errUnknown = apiv1.Invalid("there is no such replica")
)

// replicaAt returns a replica that stands where l does.
func replicaAt(name, place string, l *ledger.Ledger) apiv1.Replica {
	cursor := l.Cursor()
	return apiv1.Replica{Name: name, Place: place, Records: l.Size(), Stream: cursor.Stream, Sequence: cursor.Sequence}
}

// report registers a replica or says how far it has come, and returns all replicas as they are at that moment.
func (b *bucket) report(ctx context.Context, replica apiv1.Replica) ([]apiv1.Replica, error) {
	return update(ctx, b, replicasKey, func(all *[]apiv1.Replica) (bool, error) {
		switch i := find(*all, replica.Name); {
		case i < 0:
			*all = append(*all, replica)
		case (*all)[i].Place != "" && (*all)[i].Place != replica.Place:
			return false, fmt.Errorf("%w: %s is at %s. Choose another, or run `hbledger cluster remove %[2]s` if that is gone", errTaken, replica.Name, (*all)[i].Place)
		default:
			(*all)[i] = replica
		}
		return true, nil
	})
}

// remove lets the stream be trimmed past a replica.
func (b *bucket) remove(ctx context.Context, name string) ([]apiv1.Replica, error) {
	return update(ctx, b, replicasKey, func(all *[]apiv1.Replica) (bool, error) {
		i := find(*all, name)
		if i < 0 {
			return false, fmt.Errorf("%w: %q; see `hbledger cluster list`", errUnknown, name)
		}
		*all = slices.Delete(*all, i, i+1)
		return true, nil
	})
}

func find(all []apiv1.Replica, name string) int {
	return slices.IndexFunc(all, func(r apiv1.Replica) bool { return r.Name == name })
}

// firstNeeded returns the first sequence of a stream that one of the replicas has yet to read.
func firstNeeded(all []apiv1.Replica, stream int64) uint64 {
	needed := ^uint64(0)
	for _, replica := range all {
		if replica.Stream != stream {
			return 1
		}
		needed = min(needed, replica.Sequence+1)
	}
	return needed
}
