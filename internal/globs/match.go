package globs

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// set has a bit for each state.
type set []uint64

func (a *Automaton) newSet(states ...int) set {
	s := make(set, (len(a.states)+63)/64)
	for _, i := range states {
		s.add(i)
	}
	return s
}

func (s set) add(i int) { s[i/64] |= 1 << (i % 64) }

func (s set) has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

func (s set) intersects(other set) bool {
	for i, word := range s {
		if word&other[i] != 0 {
			return true
		}
	}
	return false
}

// statesMatching returns the states that match a character.
func (a *Automaton) statesMatching(c rune) set {
	const maxCached = 256
	matching, cached := a.matching[c]
	if cached {
		return matching
	}
	matching = a.newSet()
	for i := range a.states {
		if a.states[i].matches(c) {
			matching.add(i)
		}
	}
	if len(a.matching) < maxCached {
		a.matching[c] = matching
	}
	return matching
}

// step sets to the states that a character leads to, and reports whether there is any.
func (a *Automaton) step(from set, c rune, to set) bool {
	clear(to)
	var carry uint64
	for i, word := range from {
		one, two, three, four := word&a.shifts[1][i], word&a.shifts[2][i], word&a.shifts[3][i], word&a.shifts[4][i]
		to[i] |= carry | word&a.shifts[0][i] | one<<1 | two<<2 | three<<3 | four<<4
		carry = one>>63 | two>>62 | three>>61 | four>>60
		for jumps := word & a.jumps[i]; jumps != 0; jumps &= jumps - 1 {
			for _, next := range a.states[64*i+bits.TrailingZeros64(jumps)].next {
				to.add(next)
			}
		}
	}
	var alive uint64
	for i, word := range a.statesMatching(c) {
		to[i] &= word
		alive |= to[i]
	}
	return alive != 0
}

// Match reports whether the glob matches name.
func (a *Automaton) Match(name string) bool {
	current, next := a.newSet(0), a.newSet()
	for _, c := range name {
		if !a.step(current, c, next) {
			return false
		}
		current, next = next, current
	}
	return current.intersects(a.accepting)
}

// MaxCompareSteps bounds [Automaton.Compare]. Globs that people write take a few hundred.
const MaxCompareSteps = 4096

// Compare reports whether a matches some, and all, of the clean paths that inner matches. Where that takes more than
// [MaxCompareSteps] to tell, the answer is some but not all.
func (a *Automaton) Compare(inner *Automaton) (some, all bool) {
	// The search follows inner one state at a time, and a with all the states that the same characters lead to.
	type place struct {
		inner      int
		outer      set
		afterSlash bool
	}
	chars, steps := distinctChars(a, inner), 0
	pending, seen := []place{{outer: a.newSet(0)}}, map[string]bool{}
	all = true
	for len(pending) > 0 && (all || !some) {
		from := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for _, i := range inner.states[from.inner].next {
			s, tried := &inner.states[i], chars
			if s.kind == literal {
				tried = []rune{s.char}
			}
			for _, c := range tried {
				if steps++; steps > MaxCompareSteps {
					return true, false
				}
				if !s.matches(c) || c == '/' && (from.afterSlash || s.kind == '[') {
					continue
				}
				to := place{i, a.newSet(), c == '/' && from.inner != 0} // a share starts with two slashes
				if !a.step(from.outer, c, to.outer) {
					all = false
					continue
				}
				if inner.accepting.has(i) && !to.afterSlash {
					matched := to.outer.intersects(a.accepting)
					some, all = some || matched, all && matched
				}
				key, _ := binary.Append(binary.AppendUvarint(nil, uint64(i)), binary.BigEndian, []uint64(to.outer))
				if to.afterSlash {
					key = append(key, '/')
				}
				if !seen[string(key)] {
					seen[string(key)], pending = true, append(pending, to)
				}
			}
		}
	}
	return some, some && all
}

// distinctChars returns a character of each range that outer, or a class of inner, tells apart from the others.
func distinctChars(outer, inner *Automaton) []rune {
	chars := []rune{'/', '\U0010FFFD'} // the second stands for all that neither names
	for _, s := range outer.states {
		if s.kind == literal {
			chars = append(chars, s.char)
		}
	}
	for _, s := range slices.Concat(outer.states, inner.states) {
		if s.kind == '[' {
			for _, c := range s.text {
				chars = append(chars, c-1, c, c+1)
			}
		}
	}
	slices.Sort(chars)
	return slices.Compact(chars)
}
