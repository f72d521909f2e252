package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

// Rules are what a provider adds to its headers.
type Rules struct {
	// Fixed says that there is one counter, whose quota returns only at its reset.
	Fixed bool
	// Lanes holds the size of each named lane.
	Lanes map[string]int
}

// A Request is an attempt that asks to be sent.
type Request struct {
	Owner Owner
	Route Route
	// Counter is the counter that the user says it draws on; empty to learn it.
	Counter string
	// Lane is the lane that it asks to join, and Held one in which it already
	// has a slot.
	Lane, Held string
	// SlotOnly asks for a slot in Lane and sends nothing.
	SlotOnly   bool
	Background bool
	// Refused is set on the retry of a 429, which has no other.
	Refused bool
	// Backlog is set when other requests wait behind this one.
	Backlog bool
	// Reserve is the share of each window that a Background request leaves,
	// unless the window's own budget says otherwise.
	Reserve float64
	// Since is when it began to wait, and Hurry when precautions stop holding
	// it and only real limits do.
	Since, Hurry Time
}

func (r *Request) hurried(now Time) bool { return now >= r.Hurry }

// A Ticket is the ledger's record of a request that it let through.
type Ticket struct {
	use
	sent Time
	// done is how many of the counter's requests had ended when it was sent.
	done int

	stated     bool // the user named its counter
	refused    bool // it is the retry of a 429
	probe      bool // it went to learn the count
	foreground bool // as a probe, users' calls wait for it
	scout      bool // it went to see whether a distant block is real
	dripped    bool // it spent quota that we only worked out had come back
}

// A Reply is how a request ended.
type Reply struct {
	// Status is zero when no response came.
	Status int
	// Unsent says that the request certainly never reached the server.
	Unsent bool
	Report *quota.Report
	// Refused marks a 429, or a response that means the same.
	Refused bool
	// Crowded marks a refusal for too many requests at once, and Lane names
	// their lane where the provider knows it.
	Crowded bool
	Lane    string
	// Window is the window that the body of a refusal names.
	Window string
}

// A Scope is one of a request's three ledgers.
type Scope uint8

// The scopes, which index [Books.Ledgers].
const (
	Account Scope = iota
	Key
	Host
	Scopes // how many there are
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

// Holds reports whether the request has to wait.
func (w *Wait) Holds() bool { return w.Reason != "" }

// Merge keeps the wait that says more about when the request can go: the
// longest firm one, else the first.
func (w *Wait) Merge(other Wait) {
	if !w.Holds() || other.Firm && (!w.Firm || other.Until > w.Until) {
		*w = other
	}
}

// doubled returns d doubled n times, up to most.
func doubled(d time.Duration, n int, most time.Duration) time.Duration {
	for ; n > 0 && d < most; n-- {
		d *= 2
	}
	return min(d, most)
}
