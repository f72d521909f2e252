package client

import (
	"cmp"
	"net/http"
	"time"

	"github.com/headroom/headroom/internal/ledger"
)

// A state is where a waiter is in the scheduler.
type state uint8

const (
	idle     state = iota
	queued         // in a queue
	deciding       // out of its queue, to be checked against the ledger
	rejected       // turned away
	sending        // let through, and not yet settled
	settling       // its reply is on the way to the store
)

// A waiter is the part of a call that the scheduler sees.
type waiter struct {
	// The call sets these before it arrives.
	origin   *http.Request
	identity identity
	request  ledger.Request
	hold     *hold
	isRetry  bool
	patience time.Duration
	// timeout is the time to the deadline, or zero if there is none.
	timeout time.Duration

	// It sets this before it settles.
	reply ledger.Reply

	// busy belongs to the call. It is set from arriving until the scheduler has
	// let go of the waiter.
	busy bool
	// So does aftermath, which is a copy of left.
	aftermath aftermath

	// The rest is guarded by scheduler.mu.
	key    *key
	state  state
	ticket ledger.Ticket
	// verdict is the latest, and wait what the call has been told holds it.
	verdict verdict
	wait    ledger.Wait
	// left is what its reply left behind.
	left aftermath
	// wake tells the call to look again.
	wake chan struct{}
	// abandoned is set if the call left while the store was being asked.
	abandoned bool
	// detached is set on a copy that stands in for a call which has returned.
	detached bool

	// order is its place among all arrivals, and since the time of its own.
	order uint64
	since ledger.Time
	// From hurry on, precautions no longer hold it. At limit, which is never
	// after its deadline, it is turned away.
	hurry, limit, deadline ledger.Time
	// due is the next of those two.
	due ledger.Time
	// queue is the one that it is in or last left, and index its place in the two heaps.
	queue *queue
	index [2]int
	// leads is set if a queue that it left is waiting for it to go.
	leads bool
	// overflows is set if the key's queue was full when it arrived.
	overflows bool
}

// An aftermath is what stands in the way of a retry.
type aftermath struct {
	// refusal is the wait that the reply began, if it was a refusal.
	refusal ledger.Wait
	// clearAt is the earliest that the call could be sent again.
	clearAt ledger.Time
}

// A rank says who goes first. Within a rank, the first to come does.
type rank uint8

const (
	retryRank rank = iota
	ordinaryRank
	backgroundRank
)

func (w *waiter) rank() rank {
	switch {
	case w.isRetry:
		return retryRank
	case w.request.Background:
		return backgroundRank
	}
	return ordinaryRank
}

func (w *waiter) compare(other *waiter) int {
	return cmp.Or(cmp.Compare(w.rank(), other.rank()), cmp.Compare(w.order, other.order))
}

func (w *waiter) drawsLike(other *waiter) bool {
	return w.key == other.key && w.request.DrawsLike(&other.request)
}

// schedule sets the times of a waiter that has just arrived.
func (w *waiter) schedule(now ledger.Time) {
	w.since, w.limit, w.deadline = now, now.Add(w.patience), 0
	if w.timeout != 0 {
		w.deadline = now.Add(w.timeout)
		w.limit = min(w.limit, w.deadline)
	}
	w.setHurry(now)
}

// reschedule sets when a waiter that has to wait must be checked out of turn.
func (w *waiter) reschedule(wait *ledger.Wait, now ledger.Time) {
	if wait.Firm && w.hurry < wait.Until {
		w.setHurry(wait.Until)
	}
	w.due = w.hurry
	if now >= w.hurry {
		w.due = w.limit
	}
}

// setHurry allows precautions half of the time from then to the deadline.
func (w *waiter) setHurry(from ledger.Time) {
	w.hurry = w.limit
	if w.deadline != 0 {
		w.hurry = min(w.limit, from+(w.deadline-from)/2)
	}
}

// canWait reports whether the waiter could still be sent after wait.
func (w *waiter) canWait(now ledger.Time, wait *ledger.Wait) bool {
	if !wait.Firm {
		return now < w.limit
	}
	return now < w.limit && wait.Until <= w.limit && (w.deadline == 0 || wait.Until < w.deadline)
}

// listen prepares for signals. A call that goes straight through needs none.
func (w *waiter) listen() {
	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
	}
}

func (w *waiter) signal() {
	if w.wake == nil {
		return // It has not started to wait.
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// failed reports whether the last attempt got no response, or an error response.
func (w *waiter) failed() bool { return w.reply.Status == 0 || w.reply.Status >= http.StatusBadRequest }
