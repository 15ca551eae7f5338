package effects

import (
	"cmp"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/tracer"
	"github.com/huoban-ledger/hbledger/events"
)

// Connected records a connection.
func (g *Group) Connected(p *Process, peer tracer.Peer) {
	host, local := cmp.Or(peer.Name, peer.Address.Addr().String()), peer.Address.Addr().IsLoopback() && !peer.Proxied
	if MatchesAny(g.Hosts, host) || local && g.Kind == Agent {
		return
	}
	e := &Effect{Effect: events.Effect{Type: events.NetworkAccess, Target: host, Outcome: outcomeOf(peer.Result)}}
	if g.Kind != Work {
		e.Risk = asRoutine(nil)
	}
	g.addOther(p, e)
	g.confirm(p, func(s *suspicion) []*Effect {
		if local { // a test's own server, for one
			return slices.DeleteFunc(slices.Clone(s.onConnection), func(e *Effect) bool { return slices.Contains(s.onChange, e) })
		}
		return s.onConnection
	})
}
