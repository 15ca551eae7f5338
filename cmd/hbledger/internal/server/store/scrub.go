package store

import (
	"context"

	"github.com/huoban-ledger/hbledger/internal/purge"
)

// Scrub removes from the store's files all that the erasures folded so far have removed from the projections. Folding
// and reads go on meanwhile, but no other Scrub may. The bytes are gone once gone returns nil, which earlier reads hold up.
//
// A run's rows and index entries lie all over the store, so all of it is written anew, however many runs are erased.
func (s *Store) Scrub(ctx context.Context) (gone func(context.Context) error, _ error) {
	s.mu.Lock()
	err := s.save()
	s.mu.Unlock()
	if err == nil {
		err = s.files().All(ctx, []byte{0}, []byte{0xfe})
	}
	if err == nil {
		err = s.files().Logs(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.files().Gone()
}

func (s *Store) files() purge.Store {
	return purge.Store{DB: s.db, FS: s.options.files(), Dir: s.options.Dir, Writers: &s.mu}
}
