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
	deciding state = iota // out of any queue, to be checked against the ledger
	queued                // in a queue
	rejected              // turned away
	sending               // let through
	gone                  // abandoned by its call
)

// A waiter is an attempt that has asked the scheduler to let it go.
type waiter struct {
	// The call sets these before it arrives.
	attempt
	origin   *http.Request
	hold     *hold
	isRetry  bool
	patience time.Duration
	// timeout is the time to the deadline, or zero if there is none.
	timeout time.Duration

	// From then on all is guarded by scheduler.mu.
	state state
	// verdict is the latest, and wait what the call has been told holds it.
	verdict verdict
	wait    ledger.Wait
	// wake tells the call to look again. It is nil if the call went straight through.
	wake chan struct{}
	// abandoned is set if the call left while the store was being asked.
	abandoned bool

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

// A rank says who goes first. Within a rank, the first to come does.
type rank uint8

const (
	retryRank rank = iota
	ordinaryRank
	// A batch job's retries come in crowds, which users must not wait behind.
	backgroundRetryRank
	backgroundRank
)

func (w *waiter) rank() rank {
	switch {
	case w.request.Background && w.isRetry:
		return backgroundRetryRank
	case w.request.Background:
		return backgroundRank
	case w.isRetry:
		return retryRank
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
	w.since, w.limit = now, now.Add(w.patience)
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

func (w *waiter) signal() {
	if w.wake == nil {
		return // It has not started to wait.
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
