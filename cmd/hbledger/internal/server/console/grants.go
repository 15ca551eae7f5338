package console

import (
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"sync/atomic"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// maxGrants bounds one sender's links or sessions, so that nobody can fill memory or crowd others out.
const maxGrants = 64

const (
	linkLifetime    = time.Hour
	sessionLifetime = 12 * time.Hour
)

// grant is a sign-in link or a session: a secret that stands for a sender's token for a while.
type grant struct {
	sender  events.Sender
	token   string
	expires time.Time
	// key is a session's second secret.
	key string
	// notice is what the session's next page says of its last action.
	notice atomic.Pointer[notice]
}

// grants are kept in memory only, by the hash of their secret.
type grants struct {
	lifetime time.Duration

	mu   sync.Mutex
	held map[[sha256.Size]byte]*grant
}

func (g *grants) add(sender events.Sender, token string) (secret string, added *grant) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held == nil {
		g.held = map[[sha256.Size]byte]*grant{}
	}
	now, count := time.Now(), 0
	var oldest [sha256.Size]byte
	for key, held := range g.held {
		if now.After(held.expires) {
			delete(g.held, key)
		} else if held.sender == sender {
			if count++; count == 1 || held.expires.Before(g.held[oldest].expires) {
				oldest = key
			}
		}
	}
	if count >= maxGrants {
		delete(g.held, oldest)
	}
	secret, added = rand.Text(), &grant{sender: sender, token: token, expires: now.Add(g.lifetime), key: rand.Text()}
	g.held[sha256.Sum256([]byte(secret))] = added
	return secret, added
}

// find returns nil for a secret that is unknown or has expired. With spend set, nobody finds the grant again.
func (g *grants) find(secret string, spend bool) *grant {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := sha256.Sum256([]byte(secret))
	held := g.held[key]
	if spend {
		delete(g.held, key)
	}
	if held == nil || time.Now().After(held.expires) {
		return nil
	}
	return held
}
