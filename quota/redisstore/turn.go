package redisstore

import (
	"context"
	"math"
	"math/rand/v2"
	"time"
)

const (
	// turnSuffix cannot end a record's key, where "/" is escaped.
	turnSuffix = "/turn"
	// minClaim lets a turn survive its holder's being descheduled, and maxClaim
	// bounds how long a holder that has died keeps others waiting.
	minClaim, maxClaim = 20 * time.Millisecond, time.Second
	// Pauses grow by pauseStep with each loss, up to maxPause, so that a crowd
	// of waiting processes leaves the server free for the one whose turn it is.
	pauseStep, maxPause = time.Millisecond, 20 * time.Millisecond
)

// A turn is an update's standing among those that contend for its records. It
// only serves fairness: comparing the records is what makes updates atomic.
type turn struct {
	losses int
	// ticket is the server's time at the first loss. The lowest goes first.
	ticket int64
	// claim is how long to hold back other writers if the next try loses too.
	claim time.Duration
}

// firstTurn yields to everyone and claims nothing: in a fleet, a first guess is
// usually out of date, and the second try usually succeeds.
var firstTurn = turn{ticket: math.MaxInt64}

// lose notes a try that took the given time and failed at the server's time now.
func (t *turn) lose(now time.Time, took time.Duration) {
	t.losses++
	t.ticket = min(t.ticket, now.UnixMicro())
	t.claim = min(minClaim+2*took, maxClaim)
}

// pause waits a moment for the turn's holder to finish, or until ctx ends.
func (t *turn) pause(ctx context.Context) {
	select {
	case <-time.After(rand.N(min(time.Duration(t.losses)*pauseStep, maxPause))):
	case <-ctx.Done():
	}
}
