package record

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/huoban-ledger/hbledger/events"
)

// Body is the content of a record: what was received, from whom, and where in the stream.
type Body struct {
	Sender events.Sender
	// Epoch counts the streams that the ledger has read before this one.
	Epoch uint64
	// Sequence is the message's stream sequence.
	Sequence uint64
	// Element is the event's index in its message.
	Element uint64
	// Code is set in a rejected record.
	Code events.Code
	// Bytes is the event or the act, exactly as received.
	Bytes []byte
}

// The tags of a body's fields. A reader must understand an odd tag, and skips an even one that it does not know.
const (
	tagSender   = 1
	tagRole     = 3
	tagEpoch    = 5
	tagSequence = 7
	tagElement  = 9
	tagCode     = 11
	tagBytes    = 13
)

// Append appends the body's encoding to b: tag, length and value of each field that is not empty or zero, by
// rising tag. Tags, lengths and numbers are shortest-form unsigned LEB128.
func (body *Body) Append(b []byte) []byte {
	b = appendField(b, tagSender, body.Sender.Name)
	b = appendField(b, tagRole, body.Sender.Role)
	b = appendNumber(b, tagEpoch, body.Epoch)
	b = appendNumber(b, tagSequence, body.Sequence)
	b = appendNumber(b, tagElement, body.Element)
	b = appendField(b, tagCode, body.Code)
	return appendField(b, tagBytes, body.Bytes)
}

func appendField[T ~string | ~[]byte](b []byte, tag byte, value T) []byte {
	if len(value) == 0 {
		return b
	}
	return append(binary.AppendUvarint(append(b, tag), uint64(len(value))), value...)
}

func appendNumber(b []byte, tag byte, n uint64) []byte {
	if n == 0 {
		return b
	}
	var buffer [binary.MaxVarintLen64]byte
	return appendField(b, tag, binary.AppendUvarint(buffer[:0], n))
}

var errBodyForm = errors.New("the body is not in canonical form")

// ParseBody reads a body, and accepts only its one canonical spelling. The result's Bytes is a slice of b.
func ParseBody(b []byte) (Body, error) {
	var body Body
	for previous := uint64(0); len(b) > 0; {
		tag, rest, tagOK := cutNumber(b)
		length, rest, lengthOK := cutNumber(rest)
		if !tagOK || !lengthOK || tag <= previous || length > uint64(len(rest)) {
			return Body{}, errBodyForm
		}
		if err := body.set(tag, rest[:length:length]); err != nil {
			return Body{}, err
		}
		previous, b = tag, rest[length:]
	}
	return body, nil
}

func (body *Body) set(tag uint64, value []byte) error {
	var number *uint64
	switch tag {
	case tagSender:
		body.Sender.Name = string(value)
	case tagRole:
		body.Sender.Role = events.Role(value)
	case tagEpoch:
		number = &body.Epoch
	case tagSequence:
		number = &body.Sequence
	case tagElement:
		number = &body.Element
	case tagCode:
		body.Code = events.Code(value)
	case tagBytes:
		body.Bytes = value
	default:
		if tag%2 == 1 {
			return &VersionError{"critical body field", tag}
		}
	}
	if number != nil {
		n, rest, ok := cutNumber(value)
		if !ok || len(rest) > 0 {
			return fmt.Errorf("field %d: %w", tag, errBodyForm)
		}
		*number = n
	}
	return nil
}

// cutNumber reads a number that is above zero and in its shortest form.
func cutNumber(b []byte) (n uint64, rest []byte, ok bool) {
	n, size := binary.Uvarint(b)
	if size <= 0 || b[size-1] == 0 {
		return 0, nil, false
	}
	return n, b[size:], true
}

// Salt keeps a body's digest from confirming a guess at the body once that is erased.
type Salt [16]byte

const bodyPrefix = "hbledger body v1\x00"

// BodyDigest returns the digest by which a leaf commits to an encoded body.
func BodyDigest(salt Salt, body []byte) Hash {
	var buffer [1024]byte // most bodies fit, and then nothing is allocated
	return sha256.Sum256(append(append(append(buffer[:0], bodyPrefix...), salt[:]...), body...))
}
