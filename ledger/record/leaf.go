package record

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// The versions that this package reads and writes. Genesis names both. A later version gets a constant of its own.
const (
	FormatV1    = 1
	AdmissionV1 = 1
)

// Hash is a SHA-256 digest. As text it is hex.
type Hash [sha256.Size]byte

// String returns lower-case hex.
func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText writes lower-case hex.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads only what MarshalText writes.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) == hex.EncodedLen(len(h)) {
		if _, err := hex.Decode(h[:], text); err == nil && h.String() == string(text) {
			return nil
		}
	}
	return fmt.Errorf("%.80q is not 64 lower-case hex digits", text)
}

// Kind says what a record holds.
type Kind uint8

// The kinds of record.
const (
	KindEvent    Kind = 1 // an admitted event
	KindRejected Kind = 2 // bytes that failed admission
	KindSystem   Kind = 3 // an act of the operator
)

// String returns event, rejected or system.
func (k Kind) String() string {
	if k < KindEvent || k > KindSystem {
		return fmt.Sprintf("kind %d", uint8(k))
	}
	return [...]string{"event", "rejected", "system"}[k-KindEvent]
}

// LeafSize is the length of an encoded leaf in bytes.
const LeafSize = 1 + 1 + 8 + 8 + 32 + 32 + 8 + 32 + 32

// Leaf is the public part of a record. It holds no readable content.
type Leaf struct {
	Kind     Kind
	Position uint64
	// Received is the broker's timestamp in nanoseconds since 1970. It may run backwards.
	Received int64
	// Previous is the hash of the leaf at Position-1, and zero at position 0.
	Previous Hash
	RunKey   Hash
	// Index counts the earlier records with this RunKey.
	Index uint64
	// RunPrevious is the hash of the run's previous leaf. At Index 0 it is that of the rules record then in force,
	// and zero if there was none or the chain is a reserved one.
	RunPrevious Hash
	BodyDigest  Hash
}

// Append appends the leaf's encoding to b.
func (l *Leaf) Append(b []byte) []byte {
	b = append(b, FormatV1, byte(l.Kind))
	b = binary.BigEndian.AppendUint64(b, l.Position)
	b = binary.BigEndian.AppendUint64(b, uint64(l.Received))
	b = append(b, l.Previous[:]...)
	b = append(b, l.RunKey[:]...)
	b = binary.BigEndian.AppendUint64(b, l.Index)
	b = append(b, l.RunPrevious[:]...)
	return append(b, l.BodyDigest[:]...)
}

// ParseLeaf reads what [Leaf.Append] writes.
func ParseLeaf(b []byte) (Leaf, error) {
	switch {
	case len(b) > 0 && b[0] != FormatV1:
		return Leaf{}, &VersionError{"format version", uint64(b[0])}
	case len(b) != LeafSize:
		return Leaf{}, fmt.Errorf("a leaf has %d bytes, not %d", LeafSize, len(b))
	case Kind(b[1]) < KindEvent || Kind(b[1]) > KindSystem:
		return Leaf{}, fmt.Errorf("unknown record kind %d", b[1])
	}
	return Leaf{
		Kind:        Kind(b[1]),
		Position:    binary.BigEndian.Uint64(b[2:]),
		Received:    int64(binary.BigEndian.Uint64(b[10:])),
		Previous:    Hash(b[18:]),
		RunKey:      Hash(b[50:]),
		Index:       binary.BigEndian.Uint64(b[82:]),
		RunPrevious: Hash(b[90:]),
		BodyDigest:  Hash(b[122:]),
	}, nil
}

// Hash returns the leaf's RFC 6962 hash, which both chains and the tree use.
func (l *Leaf) Hash() Hash {
	var buffer [LeafSize]byte
	return Hash(tlog.RecordHash(l.Append(buffer[:0])))
}

// VersionError says that data was written by a later release than this one.
type VersionError struct {
	What    string
	Version uint64
}

// Error names what is not known.
func (e *VersionError) Error() string {
	return fmt.Sprintf("%s %d is not known to this release of hbledger; a later one may read it", e.What, e.Version)
}

// RunKey returns the digest by which leaves name the run with this full name.
func RunKey(run string) Hash {
	var buffer [128]byte // most names fit, and then nothing is allocated
	return sha256.Sum256(append(append(buffer[:0], "hbledger run v1\x00"...), run...))
}

// The reserved chains. A run's full name holds a slash and these names do not, so no run can take their keys.
var (
	keysChain   = RunKey("keys")
	rulesChain  = RunKey("rules")
	ledgerChain = RunKey("ledger")
	strayChain  = RunKey("strays")
)

// KeysChain is the run key of genesis and of every key rotation.
func KeysChain() Hash { return keysChain }

// RulesChain is the run key of the rules records.
func RulesChain() Hash { return rulesChain }

// LedgerChain is the run key of the operator's other acts that belong to no run, such as epochs.
func LedgerChain() Hash { return ledgerChain }

// StrayChain is the run key of rejected records that belong to no run.
func StrayChain() Hash { return strayChain }

// InRun reports whether the leaf belongs to a run and not to a reserved chain.
func (l *Leaf) InRun() bool {
	return l.RunKey != keysChain && l.RunKey != rulesChain && l.RunKey != ledgerChain && l.RunKey != strayChain
}
