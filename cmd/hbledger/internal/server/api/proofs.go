package api

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// proofQuery reads the number that the named parameter must give, and size, which is the ledger's by default.
func (c *call) proofQuery(name string) (number, size uint64, err error) {
	size = c.service.Ledger.Size()
	parameter(c, &err, name, &number, parseCount)
	switch parameter(c, &err, "size", &size, parseCount); {
	case err != nil:
	case c.query.Get(name) == "":
		err = apiv1.Invalid("give the parameter %s", name)
	case size > c.service.Ledger.Size():
		err = apiv1.Invalid("size: the ledger has only %d records", c.service.Ledger.Size())
	}
	return number, size, err
}

func getInclusion(c *call) error {
	position, size, err := c.proofQuery("position")
	if err != nil {
		return err
	} else if position >= size {
		return apiv1.Invalid("there is no position %d in a tree of %d records", position, size)
	}
	raw, err := c.service.Ledger.At(position)
	if err != nil {
		return err
	}
	hashes, err := c.service.Ledger.ProveInclusion(position, size)
	if err != nil {
		return err
	}
	return c.answer(apiv1.Proof{Size: size, Leaf: raw.Leaf, Hashes: hashes})
}

func getConsistency(c *call) error {
	older, size, err := c.proofQuery("from")
	if err != nil {
		return err
	} else if older == 0 || older > size {
		return apiv1.Invalid("from: want a size from 1 to %d", size)
	}
	hashes, err := c.service.Ledger.ProveConsistency(older, size)
	if err != nil {
		return err
	}
	return c.answer(apiv1.Proof{Size: size, Hashes: hashes})
}
