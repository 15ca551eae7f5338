package projections

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"
)

// codec writes values or reads them, so that one function for each type gives both directions and they cannot drift
// apart. Numbers are varints; strings and lists have their length first. It is several times quicker and half the
// size of JSON, which matters because most runs are short and each is saved at least once.
type codec struct {
	reading bool
	out     []byte
	in      string
	// copyText keeps a short text from holding on to all of a long input.
	copyText bool
	// damaged says that reading met something that writing never gives. All later values are then zero.
	damaged bool
}

func (c *codec) number(values ...*uint64) {
	for _, value := range values {
		if !c.reading {
			c.out = binary.AppendUvarint(c.out, *value)
			continue
		}
		n, size := binary.Uvarint([]byte(c.in[:min(len(c.in), binary.MaxVarintLen64)]))
		if size <= 0 {
			c.damaged, c.in = true, ""
			return
		}
		*value, c.in = n, c.in[size:]
	}
}

// length codes a count of things that each take a byte or more.
func (c *codec) length(n int) int {
	coded := uint64(n)
	if c.number(&coded); c.reading && coded > uint64(len(c.in)) {
		c.damaged, c.in = true, ""
		return 0
	}
	return int(coded)
}

func (c *codec) small(value *int) {
	coded := uint64(*value)
	if c.number(&coded); c.reading {
		*value = int(coded & (1<<31 - 1))
	}
}

// present codes a bool, and returns it.
func (c *codec) present(is bool) bool {
	coded := oneIf(is)
	c.number(&coded)
	return coded != 0
}

func (c *codec) flag(values ...*bool) {
	for _, value := range values {
		if is := c.present(*value); c.reading {
			*value = is
		}
	}
}

func (c *codec) text(values ...*string) {
	for _, value := range values {
		codeText(c, value)
	}
}

func codeText[T ~string](c *codec, value *T) {
	if n := c.length(len(*value)); c.reading {
		if *value, c.in = T(c.in[:n]), c.in[n:]; c.copyText {
			*value = T(strings.Clone(string(*value)))
		}
	} else {
		c.out = append(c.out, *value...)
	}
}

func codeBytes[T ~[]byte](c *codec, value *T) {
	if n := c.length(len(*value)); c.reading {
		*value, c.in = T(c.in[:n]), c.in[n:]
	} else {
		c.out = append(c.out, *value...)
	}
}

// time codes times in UTC.
func (c *codec) time(values ...*time.Time) {
	for _, value := range values {
		if !c.present(!value.IsZero()) {
			continue
		}
		seconds, nanoseconds := uint64(value.Unix()), uint64(value.Nanosecond())
		if c.number(&seconds, &nanoseconds); c.reading {
			*value = time.Unix(int64(seconds), int64(nanoseconds)).UTC()
		}
	}
}

// codeList keeps an empty list apart from a nil one.
func codeList[S ~[]T, T any](c *codec, list *S, code func(*codec, *T)) {
	if !c.present(*list != nil) {
		return
	}
	if n := c.length(len(*list)); c.reading {
		*list = make(S, n)
	}
	for i := range *list {
		code(c, &(*list)[i])
	}
}

// codePointers codes a list in which no pointer is nil.
func codePointers[T any](c *codec, list *[]*T, code func(*codec, *T)) {
	codeList(c, list, func(c *codec, member **T) {
		if c.reading {
			*member = new(T)
		}
		code(c, *member)
	})
}

func codeOptional[T any](c *codec, pointer **T, code func(*codec, *T)) {
	if !c.present(*pointer != nil) {
		return
	}
	if c.reading {
		*pointer = new(T)
	}
	code(c, *pointer)
}

func codeMap[M ~map[string]V, V any](c *codec, m *M, code func(*codec, *V)) {
	var keys []string
	if len(*m) > 0 {
		keys = slices.Sorted(maps.Keys(*m))
	}
	if codeList(c, &keys, codeText); c.reading && keys != nil {
		*m = make(M, len(keys))
	}
	for _, key := range keys {
		value := (*m)[key]
		if code(c, &value); c.reading {
			(*m)[key] = value
		}
	}
}
