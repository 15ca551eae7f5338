package transparency

import "testing"

func TestVerifyHoldsTheLedgerAgainstACosignedHead(t *testing.T) {
	l := newLedger(t)
	w := startWitness(t, l)
	l.grow(3, "a")
	l.run("witness", "add", w.URL, w.key)
	l.grow(3, "a")
	mustContain(t, l.run("verify", "--witness", w.key), "its first 5 records were not rewritten")
	mustContain(t, l.run("verify", "--witness", w.key, "--head", l.file(l.run("head", "--cosigned"))), "witness.test/w1 cosigned")
	l.exits(1, "verify", "--witness", w.key, "--head", l.file(l.run("head")))
}
