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
	batch := s.db.NewBatchWithSize(s.effects.UnsavedBytes() + s.cache.unsavedWeight()) // so as not to grow by copying
	defer batch.Close()
	changes, written := counterChanges{}, make([]writtenRows, len(s.cache.unsaved))
	for i, cached := range s.cache.unsaved {
		before, err := s.writtenRows(cached)
		if err == nil {
			written[i].manifest, err = s.saveRun(batch, cached, before.manifest)
		}
		if err == nil {
			written[i].contribution, err = s.recount(batch, cached, before.contribution, changes)
		}
		if err != nil {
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
	for i, cached := range s.cache.unsaved {
		cached.unsaved, cached.stored, cached.written = false, true, written[i]
	}
	s.saved, s.cache.unsaved = cursor, nil
	s.effects.Saved()
	return nil
}

func (s *Store) writtenRows(cached *cachedRun) (rows writtenRows, err error) {
	if !cached.stored || cached.written.contribution != nil {
		return cached.written, nil
	}
	if rows.manifest, err = get(s.db, cached.prefix.row(rowManifest)); err == nil {
		rows.contribution, err = get(s.db, cached.prefix.row(rowContribution))
	}
	return rows, err
}

// saveRun writes a run's state, and those of its rows and index entries that differ from the last time. It takes the
// run's last manifest, and returns the new one.
func (s *Store) saveRun(batch *pebble.Batch, cached *cachedRun, lastManifest []byte) (after []byte, err error) {
	state, err := cached.run.MarshalBinary()
	if err != nil {
		return nil, err
	}
	entries, err := s.derive(cached)
	if err != nil {
		return nil, err
	}
	before, err := parseManifest(lastManifest)
	if err == nil && !cached.stored {
		err = batch.Set(key(prefixRun, cached.key[:]), cached.prefix, nil)
	}
	if err != nil {
		return nil, err
	}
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
	return after, errors.Join(err,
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

func parseManifest(value []byte) (manifest, error) {
	keys := manifest{}
	for len(value) > 0 {
		end := 1 + int(value[0])
		if len(value) < end+len(checksum{}) {
			return nil, errors.New("a run's index entries are unreadable; run `hbledger rebuild`")
		}
		keys[string(value[1:end])], value = checksum(value[end:]), value[end+len(checksum{}):]
	}
	return keys, nil
}
