package verify

import (
	"errors"
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/ledger/record"
)

type signedHead struct {
	record.Head
	signed []byte
	saved  bool
}

// parseHeads returns the ledger's own head, and then the saved one if there is one.
func parseHeads(options LedgerOptions) ([]signedHead, error) {
	own, err := record.ParseHead(options.Head)
	if err != nil || own.Size == 0 {
		return nil, fault(0, Unreadable, "the ledger's own head is missing or unreadable, so nothing vouches for its records")
	}
	heads := []signedHead{{own, options.Head, false}}
	if options.SavedHead != nil {
		saved, err := parseSavedHead(options.SavedHead)
		if err != nil {
			return nil, err
		}
		heads = append(heads, saved)
	}
	return heads, nil
}

func parseSavedHead(signed []byte) (signedHead, error) {
	saved, err := record.ParseHead(signed)
	if err == nil && saved.Size == 0 {
		err = errors.New("it covers no records")
	}
	if err != nil {
		return signedHead{}, fmt.Errorf("the saved head: %w", err)
	}
	return signedHead{saved, signed, true}, nil
}

func (h signedHead) name() string {
	if h.saved {
		return "the saved head"
	}
	return "the ledger's head"
}

// check holds the head against the root and the keys that its records give.
func (h signedHead) check(keys *keyChain, root record.Hash) error {
	if h.Origin != keys.origin {
		return fault(0, WrongKey, "%s is of the ledger %q, and this is %q", h.name(), h.Origin, keys.origin)
	}
	if h.Root != root && h.signedByAny(keys) {
		if h.saved {
			return fault(h.Size-1, Rewritten, "history was rewritten at or before this position: the saved head has root %s, and the first %d records give %s", short(h.Root), h.Size, short(root))
		}
		return fault(h.Size-1, Rewritten, "this record was altered, or the chain was rewritten before it: the signed root is %s, and the records give %s", short(h.Root), short(root))
	}
	if _, err := record.OpenHead(h.signed, keys.current()); err != nil {
		return fault(h.Size-1, WrongKey, "%s is not signed by the ledger's key", h.name())
	}
	return nil
}

// beyond blames a head that covers more than the size records there are.
func (h signedHead) beyond(keys *keyChain, size uint64) error {
	if size > 0 && h.Origin != keys.origin {
		return h.check(keys, record.Hash{})
	}
	detail := fmt.Sprintf("the tail was cut: %s covers %d records, and there are only %d", h.name(), h.Size, size)
	if size > 0 && !h.signedByAny(keys) {
		detail += " (that head is signed by none of the keys left, so it is either forged or from after a key rotation)"
	}
	return &Fault{&size, Cut, detail}
}

func (h signedHead) signedByAny(keys *keyChain) bool {
	return slices.ContainsFunc(keys.all, func(key record.Key) bool {
		_, err := record.OpenHead(h.signed, key)
		return err == nil
	})
}
