package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

// The names of limits that are not windows of time.
const (
	PerSecond  = "second"
	Concurrent = "concurrent"
)

// A Wait says why a request may not go yet. The zero Wait lets it go.
type Wait struct {
	Reason quota.Reason
	Window string
	// Until is when to ask again. A wait that is not Firm may also end when
	// another request does, and only then if Until is zero.
	Until Time
	Firm  bool
	Drain Drain
	// Scope and Part name what holds the request. It holds all requests of the
	// same kind that draw on it, so they can share a queue.
	Scope Scope
	Part  Part
	// Counted marks a refusal that is about a window, even if Window is empty.
	Counted bool
	// Unauthorized is the number of 401s, if they spent much of the window.
	Unauthorized int
}

// A Part is a counter, a lane or a token of an account, or else a whole ledger.
type Part struct {
	Counter, Lane string
	Token         uint64
}

// A Drain is the fastest that a queue can move once its wait is over: Batch
// requests at once, and as many again after each Every, until all go at End, if
// that is set. The zero Drain sets no bound.
type Drain struct {
	Batch int
	Every time.Duration
	End   Time
}

// Behind returns the earliest that a request can go with others ahead of it.
func (w *Wait) Behind(ahead int) Time {
	d := w.Drain
	if !w.Firm || d.Batch <= 0 || d.Every <= 0 {
		return w.Until
	}
	const horizon = 100 * 365 * 24 * time.Hour
	at := w.Until.Add(d.Every * min(time.Duration(ahead/d.Batch), horizon/d.Every))
	if d.End != 0 {
		return max(w.Until, min(at, d.End))
	}
	return at
}

// Applies reports whether the request has to wait.
func (w *Wait) Applies() bool { return w.Reason != "" }

// Merge keeps the wait that says more about when the request can go: the
// longest firm one, else the first.
func (w *Wait) Merge(other Wait) {
	if !w.Applies() || other.Firm && (!w.Firm || other.Until > w.Until) {
		*w = other
	}
}
