package transcript

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// Release 1 gave its events other IDs. A session that it began may be read again or go on, and must not get its calls twice.
//
//	started
//	call/2/3/toolu_01              the second of that call's three effects. A script or a damaged line is one call
//	unlisted/9f2c…/2/3/exec-7      the same for a call that a hook saw in a script, with a digest of the effect
const release1StartID = "started"

// release1Calls holds the calls that release 1 recorded in full. The zero value has none.
type release1Calls struct {
	ids map[string]bool
	// unlisted counts the first effects, by digest, of the hooks' calls that the session does not know by their IDs.
	unlisted map[string]int
}

func readRelease1(recorded []string, calls []*Call) release1Calls {
	has, known := release1Calls{map[string]bool{}, map[string]int{}}, map[string]bool{}
	for _, call := range calls {
		known[call.ID] = true
	}
	for _, id := range recorded {
		prefix, rest, _ := strings.Cut(id, "/")
		digest := ""
		if prefix == "unlisted" {
			digest, rest, _ = strings.Cut(rest, "/")
		} else if prefix != "call" {
			continue
		}
		fields := strings.SplitN(rest, "/", 3)
		if len(fields) < 3 {
			continue
		}
		if fields[0] == fields[1] {
			has.ids[fields[2]] = true
		}
		if digest != "" && fields[0] == "1" && !known[fields[2]] {
			has.unlisted[digest]++
		}
	}
	return has
}

// take reports whether call is among them. Each unlisted call stands for one only.
func (r release1Calls) take(call *Call) bool {
	// Release 1 dropped a call that reused an ID.
	if r.ids[call.Script] || r.ids[call.ID] && (!call.Reused || call.Unlisted) {
		return true
	}
	if len(r.unlisted) == 0 || len(call.Effects) == 0 || call.Origin.Line == 0 {
		return false
	}
	digest := release1Digest(call.Effects[0])
	r.unlisted[digest]--
	return r.unlisted[digest] >= 0
}

func release1Digest(effect events.Effect) string {
	sum := sha256.Sum256([]byte(string(effect.Type) + " " + effect.Target))
	return hex.EncodeToString(sum[:8])
}
