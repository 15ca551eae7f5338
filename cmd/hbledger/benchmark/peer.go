package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/client"
	"github.com/transparency-dev/tessera/fsck"
	"github.com/transparency-dev/tessera/storage/posix"
	antispam "github.com/transparency-dev/tessera/storage/posix/antispam"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/sync/errgroup"
)

const peerOrigin = "peer.test"

// peerTask is what one process does with Tessera. Each has a process of its own, as its Badger cannot be closed.
type peerTask struct {
	Dir           string
	Events, Batch int
	Deduplicate   bool
	// Singly adds each event by itself, and gives the median time of that.
	Singly bool
	// Tuning asks for the rate alone.
	Tuning bool
}

type peerResult struct{ Rate, Median, Disk, Check float64 }

type peer struct {
	peerTask
	appender *tessera.Appender
	// indexed says how many entries deduplication knows of.
	indexed  func(context.Context) (uint64, error)
	shutdown func(context.Context) error
	verifier note.Verifier
}

func openPeer(ctx context.Context, task peerTask) (*peer, error) {
	private, public, err := note.GenerateKey(nil, peerOrigin)
	signer, signerErr := note.NewSigner(private)
	verifier, verifierErr := note.NewVerifier(public)
	driver, driverErr := posix.New(ctx, posix.Config{Path: task.Dir})
	if err := cmp.Or(err, signerErr, verifierErr, driverErr); err != nil {
		return nil, err
	}
	p := &peer{peerTask: task, verifier: verifier, indexed: func(context.Context) (uint64, error) { return uint64(task.Events), nil }}
	options := tessera.NewAppendOptions().WithCheckpointSigner(signer).WithCheckpointInterval(time.Second).
		WithBatching(uint(task.Batch), 100*time.Millisecond).WithGarbageCollectionInterval(2 * time.Second)
	if task.Deduplicate {
		// It never pushes back, which is faster and lets its index lag.
		store, err := antispam.NewAntispam(ctx, filepath.Join(task.Dir, ".state", "antispam"), antispam.AntispamOpts{MaxBatchSize: 16384, PushbackThreshold: 1 << 40})
		if err != nil {
			return nil, err
		}
		options.WithAntispam(1024, store)
		p.indexed = store.Follower(nil).EntriesProcessed
	}
	p.appender, p.shutdown, _, err = tessera.NewAppender(ctx, driver, options)
	return p, err
}

func runPeer(task peerTask) (result peerResult, err error) {
	ctx := context.Background()
	all, err := encodeEvents(task.Events, true)
	if err != nil {
		return result, err
	}
	p, err := openPeer(ctx, task)
	if err != nil {
		return result, err
	}
	if task.Singly {
		result.Median, err = idleMedian(task.Events, func(n int) error {
			_, err := p.appender.Add(ctx, tessera.NewEntry(all.at(n)))()
			return err
		})
		return result, err
	}
	began := time.Now()
	if err := p.addAll(ctx, all); err != nil {
		return result, err
	}
	// Its clock stops at the last index, before its checkpoint is signed and its deduplication has caught up.
	result.Rate = float64(task.Events) / time.Since(began).Seconds()
	if task.Tuning {
		return result, nil
	}
	if err := p.finish(ctx); err != nil {
		return result, err
	}
	result.Disk, err = diskUse(task.Dir)
	for _, workers := range []uint{2, 8} {
		began = time.Now()
		err = errors.Join(err, fsck.New(peerOrigin, p.verifier, client.FileFetcher{Root: task.Dir}, leafHashes, fsck.Opts{N: workers}).Check(ctx))
		result.Check = max(result.Check, float64(task.Events)/time.Since(began).Seconds())
	}
	return result, err
}

// addAll adds on two goroutines, so that the lookups of deduplication can use both cores, and keeps batches full.
func (p *peer) addAll(ctx context.Context, all *encoded) error {
	const adders = 2
	group, ctx := errgroup.WithContext(ctx)
	for part := range adders {
		futures := make(chan tessera.IndexFuture, 2*p.Batch)
		group.Go(func() error {
			defer close(futures)
			for n := part; n < all.count(); n += adders {
				futures <- p.appender.Add(ctx, tessera.NewEntry(all.at(n)))
			}
			return nil
		})
		group.Go(func() (failed error) {
			for future := range futures {
				if index, err := future(); failed == nil && (err != nil || index.IsDup) {
					failed = fmt.Errorf("the peer did not append an event: %+v, %w", index, err)
				}
			}
			return failed
		})
	}
	return group.Wait()
}

func (p *peer) finish(ctx context.Context) error {
	for {
		indexed, err := p.indexed(ctx)
		if err != nil {
			return err
		}
		if indexed >= uint64(p.Events) {
			time.Sleep(3 * time.Second) // for its collection of partial tiles
			return p.shutdown(ctx)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func leafHashes(raw []byte) (hashes [][]byte, err error) {
	var bundle api.EntryBundle
	err = bundle.UnmarshalText(raw)
	for _, entry := range bundle.Entries {
		hashes = append(hashes, rfc6962.DefaultHasher.HashLeaf(entry))
	}
	return hashes, err
}
