package ledger

import (
	"net/http"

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
	// WasRefused is set on the retry of a 429, which has no other.
	WasRefused bool
	// Backlog is set when other requests wait behind this one.
	Backlog bool
	// Reserve is the share of each window that a Background request leaves,
	// unless the window's own budget says otherwise.
	Reserve float64
	// Since is when it began to wait, and Hurry when precautions stop holding
	// it and only real limits do.
	Since, Hurry Time
}

// A Class is all that makes one [Part] of a ledger treat requests differently.
// Whatever there holds a request holds the others of its class.
type Class struct {
	reserve                               float64
	background, wasRefused, held, hurried bool
}

// Class returns the request's class.
func (r *Request) Class(now Time) Class {
	return Class{reserve: r.Reserve, background: r.Background, wasRefused: r.WasRefused, held: r.Held != "", hurried: r.hurried(now)}
}

// DrawsLike reports whether two requests of one key draw on the same parts.
func (r *Request) DrawsLike(other *Request) bool {
	return r.Route == other.Route && r.Counter == other.Counter && r.Lane == other.Lane && r.SlotOnly == other.SlotOnly
}

func (r *Request) hurried(now Time) bool { return now >= r.Hurry }

// A Ticket is the ledger's record of a request that it let through.
type Ticket struct {
	use
	sent Time
	// done is how many of the counter's requests had ended when it was sent.
	done serial

	stated     bool // the user named its counter
	refused    bool // it is the retry of a 429
	probe      bool // it went to learn the count
	foreground bool // as a probe, users' calls wait for it
	first      bool // it was the first to go after a block
	scout      bool // it went to see whether a distant block is real
	dripped    bool // it spent quota that we only worked out had come back
}

// fill starts a ticket with what the request itself tells.
func (t *Ticket) fill(now Time, r *Request) {
	*t = Ticket{}
	t.sent, t.stated, t.refused = now, r.Counter != "", r.WasRefused
	t.Owner, t.Route, t.SlotOnly = r.Owner, r.Route.Exact, r.SlotOnly
}

// A serial is the low bits of [Counter.Done], which are enough to take a difference.
type serial int32

func (s serial) since(earlier serial) int { return max(0, int(s-earlier)) }

// A Reply is how a request ended.
type Reply struct {
	// At is when, on this process's clock, which Report's delays were read against.
	At Time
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

// Failed reports whether there was no response, or an error response.
func (r *Reply) Failed() bool { return r.Status == 0 || r.Status >= http.StatusBadRequest }

// A Scope is one of a request's three ledgers.
type Scope uint8

// The scopes, which index [Books.Ledgers].
const (
	Account Scope = iota
	Key
	Host
	Scopes // how many there are
)
