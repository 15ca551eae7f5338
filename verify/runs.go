package verify

import "github.com/huoban-ledger/hbledger/ledger/record"

// runChains follows the chain of every run, and the reserved ones.
type runChains struct {
	ends  map[record.Hash]*runEnd
	rules record.Hash
	count uint64
}

type runEnd struct {
	count uint64
	last  record.Hash
	// firstBodiless is the position of the first record whose missing body no erasure has accounted for yet, or 0.
	firstBodiless uint64
	erased        bool
}

func (c *runChains) next(r *checked) error {
	end := c.ends[r.RunKey]
	if end == nil {
		end = new(runEnd)
		if c.ends[r.RunKey] = end; r.InRun() {
			end.last = c.rules
			c.count++
		}
	}
	switch {
	case r.Index != end.count:
		return fault(r.Position, Altered, "the record has index %d in its run, which has %d before it", r.Index, end.count)
	case r.RunPrevious != end.last && r.Index == 0:
		return fault(r.Position, Altered, "the run's first record names the rules %s, but %s were in force", short(r.RunPrevious), short(end.last))
	case r.RunPrevious != end.last:
		return fault(r.Position, Altered, "the record names %s as its run's previous one, which is %s", short(r.RunPrevious), short(end.last))
	case r.erased && !r.InRun() && r.RunKey != record.StrayChain():
		return fault(r.Position, BodyMissing, "the body is missing, and rules, keys and epochs are never erased")
	}
	end.count, end.last = end.count+1, r.hash
	switch {
	case r.erased && !end.erased && end.firstBodiless == 0:
		end.firstBodiless = r.Position
	case r.act != nil && r.act.Erasure != nil:
		end.firstBodiless, end.erased = 0, r.InRun()
	case r.act != nil && r.act.Rules != nil:
		c.rules = r.hash
	}
	return nil
}

func (c *runChains) end() error {
	var first uint64
	for _, end := range c.ends {
		if end.firstBodiless != 0 && (first == 0 || end.firstBodiless < first) {
			first = end.firstBodiless
		}
	}
	if first != 0 {
		return fault(first, BodyMissing, "the body is missing, and no erasure record accounts for it")
	}
	return nil
}
