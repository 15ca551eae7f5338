package store

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/huoban-ledger/hbledger/internal/pebbledb"
	"github.com/huoban-ledger/hbledger/projections"
)

// save writes the changed runs and the cursor in one batch, so that the database is always as of one position.
func (s *Store) save() error {
	cursor := s.Cursor()
	if cursor == s.saved {
		return nil
	}
	batch := s.batch
	defer batch.Reset()
	changes := counterChanges{}
	for _, cached := range s.cache.unsaved {
		if err := errors.Join(s.saveRun(batch, cached), s.recount(batch, cached, changes)); err != nil {
			return err
		}
	}
	if err := s.saveCounters(batch, changes); err != nil {
		return err
	}
	value, err := json.Marshal(progress{layoutVersion, projections.NewestLogic(), cursor, s.last})
	if err == nil {
		err = errors.Join(batch.Set([]byte{prefixProgress}, value, nil), pebbledb.Stamp(batch, prefixStamp, s.saved, cursor), s.effects.Save(batch))
	}
	if err == nil {
		err = batch.Commit(pebble.NoSync)
	}
	if err != nil {
		return err
	}
	for _, cached := range s.cache.unsaved {
		cached.unsaved, cached.stored = false, true
	}
	s.saved, s.cache.unsaved = cursor, nil
	s.effects.Saved()
	return nil
}

// saveRun writes a run's state, and those of its rows and index entries that differ from the last time.
func (s *Store) saveRun(batch *pebble.Batch, cached *cachedRun) error {
	state, err := cached.run.MarshalBinary()
	if err != nil {
		return err
	}
	entries, err := s.derive(cached)
	if err != nil {
		return err
	}
	var before manifest
	if cached.stored {
		before, err = s.loadManifest(cached)
	} else {
		err = batch.Set(key(prefixRun, cached.key[:]), cached.prefix, nil)
	}
	if err != nil {
		return err
	}
	var after []byte
	for _, e := range entries {
		sum := checksumOf(e.value)
		if old, had := before[string(e.key)]; !had || old != sum {
			err = errors.Join(err, batch.Set(e.key, e.value, nil))
		}
		delete(before, string(e.key))
		after = append(append(append(after, byte(len(e.key))), e.key...), sum[:]...)
	}
	for _, stale := range slices.Sorted(maps.Keys(before)) {
		remove := batch.Delete
		// Such a key is set once, and so can vanish with its deletion. Otherwise each start would read past one for every run.
		if stale[0] == prefixUnsealed {
			remove = batch.SingleDelete
		}
		err = errors.Join(err, remove([]byte(stale), nil))
	}
	return errors.Join(err,
		batch.Set(cached.prefix.row(rowManifest), after, nil),
		batch.Set(cached.prefix.row(rowState), slices.Concat(cached.rules[:], state), nil))
}

// manifest lists the keys that were derived from a run, each with a checksum of its value.
type manifest map[string]checksum

type checksum [8]byte

func checksumOf(value []byte) checksum {
	sum := sha256.Sum256(value)
	return checksum(sum[:])
}

func (s *Store) loadManifest(cached *cachedRun) (manifest, error) {
	value, err := get(s.db, cached.prefix.row(rowManifest))
	keys := manifest{}
	for len(value) > 0 {
		end := 1 + int(value[0])
		if len(value) < end+len(checksum{}) {
			return nil, errors.New("a run's index entries are unreadable; run `hbledger rebuild`")
		}
		keys[string(value[1:end])], value = checksum(value[end:]), value[end+len(checksum{}):]
	}
	return keys, err
}
