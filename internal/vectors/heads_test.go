package vectors

import (
	"encoding/base64"
	"fmt"
	"strings"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/verify"
)

func (b *builder) headForms() {
	all, last := b.all, len(b.all)-1
	const size = "\n15\n"
	root := strings.Split(b.head, "\n")[2]
	for _, c := range []struct {
		name, from, to string
		cause          verify.Cause
		position       int
	}{
		{"a head of size 0", size, "\n0\n", verify.Unreadable, 0},
		{"a size with a leading zero", size, "\n015\n", verify.Unreadable, 0},
		{"the largest size", size, fmt.Sprintf("\n%d\n", uint64(1<<62-1)), verify.Cut, len(all)},
		{"a size of 2^62", size, fmt.Sprintf("\n%d\n", uint64(1<<62)), verify.Unreadable, 0},
		{"a root of 29 bytes", root, root[4:], verify.Unreadable, 0},
		{"a root with a spare bit set", root, root[:42] + string(rune(root[42]+1)) + "=", verify.Unreadable, 0},
		{"a head with an extension line", "\n\n", "\nmore\n\n", verify.Unreadable, 0},
		{"a head with an empty origin", lt.Origin + size, size, verify.WrongKey, 0},
	} {
		b.add(c.name, all, c.cause, c.position).Head = b.replaced(b.head, c.from, c.to)
	}
	const notAHead = "ledger.test\n4\n"
	b.add("a saved head that is not one", all, refused, 0).SavedHead = notAHead
	neither := b.add("two heads that are none", all, verify.Unreadable, 0)
	neither.Head, neither.SavedHead = notAHead, notAHead

	const received = 17
	other := all.flipped(last, received)
	b.add("another root, signed by the retired key", all, verify.Rewritten, last).SavedHead = b.sign(other, lt.Origin, 0)
	b.add("another root, signed by a stranger", all, verify.WrongKey, last).SavedHead = b.sign(other, lt.Origin, 2)
	b.add("a longer saved head of another ledger", all, verify.WrongKey, 0).SavedHead = b.sign(b.continued, "other.test", 1)
}

func (b *builder) signatureLines() {
	text, own, _ := strings.Cut(b.head, "\n\n")
	line := func(name string, content []byte) string {
		return "— " + name + " " + base64.StdEncoding.EncodeToString(content) + "\n"
	}
	content, err := base64.StdEncoding.DecodeString(strings.Fields(own)[2])
	lt.Must(b, err)
	renamed := line("other.test", content)
	content[len(content)/2] ^= 1
	bad, shortest := line(lt.Origin, content), make([]byte, 5)
	foreign := line("w", shortest)
	for _, c := range []struct {
		name, lines string
		cause       verify.Cause
	}{
		{"a good signature, then a bad one with its name and id", own + bad, ok},
		{"a bad signature, then a good one with its name and id", bad + own, verify.WrongKey},
		{"a signature after one with its name and another id", line(lt.Origin, shortest) + own, ok},
		{"a signature under another name", renamed, verify.WrongKey},
		{"100 signature lines", strings.Repeat(foreign, 99) + own, ok},
		{"101 signature lines", own + strings.Repeat(foreign, 100), verify.WrongKey},
		{"no signature line", "", verify.WrongKey},
		{"a signature line with no end", strings.TrimSuffix(own, "\n"), verify.WrongKey},
		{"an empty line after the signature", own + "\n", verify.WrongKey},
		{"a further line with a hyphen for the dash", own + b.replaced(foreign, "—", "-"), verify.WrongKey},
		{"a further line that is not base64", own + b.replaced(foreign, "=", ""), verify.WrongKey},
		{"a further line of 4 bytes", own + line("w", shortest[:4]), verify.WrongKey},
		{"a further line with a plus sign in its name", own + line("w+w", shortest), verify.WrongKey},
		{"a further line with a no-break space in its name", own + line("w\u00a0w", shortest), verify.WrongKey},
		{"a further line with a control character", own + line("w\x01", shortest), verify.WrongKey},
	} {
		b.add(c.name, b.all, c.cause, len(b.all)-1).Head = text + "\n\n" + c.lines
	}
}
