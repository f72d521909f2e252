package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

// guardInterval is how often a rejected token is tried again.
const guardInterval = time.Minute

// A Guard stops a bad token from spending the quota on 401s. Each process
// keeps its own, so that nothing about a token is stored.
type Guard struct {
	token uint64
	run   int
	next  Time
}

// Check refuses a token that has had limit 401s in a row, but for one call each
// minute. A limit of zero turns the guard off.
func (g *Guard) Check(now Time, token uint64, limit int) Wait {
	if limit == 0 || token != g.token || g.run < limit || now >= g.next {
		return Wait{}
	}
	return Wait{Reason: quota.ReasonUnauthorized, Until: g.next, Firm: true}
}

// Suspects reports whether the token's last reply was a 401. Its requests then
// go one at a time, so that a crowd cannot spend more than the limit.
func (g *Guard) Suspects(token uint64) bool { return g.run > 0 && token == g.token }

// Take notes that a request was sent.
func (g *Guard) Take(now Time, token uint64) {
	if g.Suspects(token) {
		g.next = now.Add(guardInterval)
	}
}

// Observe notes whether the server accepted the token.
func (g *Guard) Observe(now Time, token uint64, accepted bool) {
	switch {
	case !accepted:
		if token != g.token {
			*g = Guard{token: token}
		}
		g.run, g.next = g.run+1, now.Add(guardInterval)
	case token == g.token:
		*g = Guard{}
	}
}

// KeepUntil returns when the guard can be forgotten.
func (g *Guard) KeepUntil() Time { return g.next }
