package traffic

import (
	"math/bits"
	"time"

	"github.com/headroom/headroom/internal/window"
)

type (
	// A Time is an instant on the wall clock.
	Time = window.Time
	// A Cost is what requests draw.
	Cost = window.Cost
)

// Rules are what a provider adds to its headers.
type Rules struct {
	// Fixed says that the provider's page vouches for one counter, whose quota returns
	// only at its reset. Nothing is then guessed about counters, models or reach.
	Fixed bool
	Lanes []LaneSize
	// EachAccount and EachCounter are limits that no header shows.
	EachAccount, EachCounter Rate
	// PerSecond and Burst are the limit on our address, if not zero.
	PerSecond float64
	Burst     int
	// MaxUnauthorized is how many 401s in a row stop a token, if not zero.
	MaxUnauthorized int
}

// A LaneSize is how many requests a lane holds.
type LaneSize struct {
	Name string
	Max  int
}

// A Rate is at most so many Calls in any span of time, and so many AtOnce.
// Zero is no limit, for either.
type Rate struct {
	Calls  int
	Per    time.Duration
	AtOnce int
}

// An Owner identifies a process among those that share a store.
type Owner uint64

// A Request is an attempt that asks to be sent.
type Request struct {
	Owner Owner
	Route Route
	// Account and Token are hashes that tell accounts and credentials apart.
	Account uint32
	Token   uint64
	// Counter is the counter that the user says it draws on; empty to learn it.
	Counter string
	// Lane is the lane that it asks to join, and Held one in which it already has a slot.
	Lane, Held string
	// Cost has Calls of one. Stated is set if its Exact is the whole of it.
	Cost   Cost
	Stated bool
	// SlotOnly asks for a slot in Lane and sends nothing.
	SlotOnly   bool
	Background bool
	// WasRefused is set on the retry of a refusal, which has no other.
	WasRefused bool
	// Backlog is how many other requests wait on its key, and Retries how many of
	// all that wait there were refused.
	Backlog, Retries int
	// Reserve is the share of each window that is kept for those who come later,
	// unless the window's own budget says otherwise.
	Reserve float64
	// Usage is its tenant's, and Rivals is how many tenants are busy. That is zero
	// if it has no tenant, or there is no other.
	Usage  *Usage
	Rivals int
	// Since is when it began to wait. From Hurry on only real limits hold it, and
	// not precautions. At Limit it gives up.
	Since, Hurry, Limit Time
}

// Hurried reports whether only real limits hold the request.
func (r *Request) Hurried(now Time) bool { return now >= r.Hurry }

// Fresh returns how many requests on its key wait and still have their retry. It may be one of them.
func (r *Request) Fresh() int { return r.Backlog + 1 - r.Retries }

// Estimate returns what the request holds of a budget in cost until it is settled.
// Calls is one if nothing says how large its output can be.
func (r *Request) Estimate() Cost {
	if r.Stated || r.Cost.Output > 0 {
		return Cost{Exact: r.Cost.Weight()}
	}
	return Cost{Calls: 1, Exact: r.Cost.Weight()}
}

// A Class is all that makes one [Part] of a ledger treat requests differently,
// but for their tenants' usage. What holds a request there holds its whole class.
type Class struct {
	reserve float64
	// size is the cost, to within a factor of two.
	size                                  uint8
	Background, wasRefused, held, hurried bool
}

// Class returns the request's class.
func (r *Request) Class(now Time) Class {
	size := uint8(bits.Len(uint(r.Cost.Weight())))
	if r.Rivals > 0 {
		size = 0 // In one line, a tenant's large call is not passed by another's small ones.
	}
	return Class{r.Reserve, size, r.Background, r.WasRefused, r.Held != "", r.Hurried(now)}
}
