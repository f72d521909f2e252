package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// guardInterval is how often a rejected token is tried again.
	guardInterval = time.Minute
	// suspectWait is the longest that calls wait to hear how a token fared.
	suspectWait = time.Second
)

// A Guard stops a bad token from spending the quota on 401s. Each process
// keeps its own, so that nothing about a token is stored. A nil Guard suspects none.
type Guard struct {
	token uint64
	// run is how many 401s in a row the token has had.
	run int
	// at is when it was last rejected or, if trying is set, sent again.
	at     Time
	trying bool
}

func (g *Guard) suspects(token uint64) bool { return g != nil && token == g.token }

// Check refuses a token that has had limit 401s in a row, but for one call each
// minute. Short of that, its requests go one at a time after a 401, so that a
// crowd does not overshoot the limit.
func (g *Guard) Check(now Time, token uint64, limit int, hurried bool, wait *Wait) {
	switch {
	case !g.suspects(token):
	case g.run >= limit && now < g.at.Add(guardInterval):
		*wait = Wait{Reason: quota.ReasonUnauthorized, Until: g.at.Add(guardInterval), Firm: true}
	case g.trying && now < g.at.Add(suspectWait) && !hurried:
		wait.Merge(Wait{Reason: quota.ReasonProbe, Until: g.at.Add(suspectWait), Part: Part{Token: token}})
	}
}

// Take notes that a request was let through.
func (g *Guard) Take(now Time, token uint64) {
	if g.suspects(token) {
		g.at, g.trying = now, true
	}
}

// Untake notes that it was not sent after all.
func (g *Guard) Untake(token uint64) {
	if g.suspects(token) {
		g.at, g.trying = 0, false
	}
}

// Observe returns the guard that follows from whether the server accepted the token.
func (g *Guard) Observe(now Time, token uint64, accepted bool) *Guard {
	switch {
	case !accepted && g.suspects(token):
		return &Guard{token: token, run: g.run + 1, at: now}
	case !accepted:
		return &Guard{token: token, run: 1, at: now}
	case g.suspects(token):
		return nil
	}
	return g
}
