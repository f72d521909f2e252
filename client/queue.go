package client

import (
	"container/heap"

	"github.com/headroom/headroom/internal/ledger"
)

// maxRivals is how many queues are compared to see whose waiter goes first. More
// are open at once only when they belong to different keys.
const maxRivals = 32

// A kind is what the waiters of a queue have in common. It is enough that
// whatever holds the first of them holds them all, so nothing waits behind a
// call that is held by something which does not concern it.
type kind struct {
	part  ledger.Part
	rank  rank
	class ledger.Class
}

// A queue is the waiters of one kind that one record holds up.
type queue struct {
	record *record
	kind   kind
	// wait is what held the last waiter that was checked.
	wait ledger.Wait
	// open is set when that may have changed, and stirred while the queue is in
	// its host's list of those to look at.
	open, stirred bool
	// mixed is set unless all its waiters draw on the same things.
	mixed bool
	// follows is set when wait is another record's. See [queue.follow].
	follows bool

	inOrder, byDue waiterHeap
}

func (r *record) queueFor(k kind) *queue {
	if r.waits == nil {
		r.waits = &waits{}
	}
	for _, q := range r.waits.queues {
		if q.kind == k {
			return q
		}
	}
	q := &queue{record: r, kind: k, byDue: waiterHeap{which: 1}}
	r.waits.queues = append(r.waits.queues, q)
	return q
}

func (q *queue) len() int { return len(q.inOrder.waiters) }

func (q *queue) push(w *waiter) {
	if q.len() == 0 {
		q.mixed = false
	} else if !w.drawsLike(q.inOrder.waiters[0]) {
		q.mixed = true
	}
	w.queue, w.state = q, queued
	heap.Push(&q.inOrder, w)
	heap.Push(&q.byDue, w)
}

func (q *queue) remove(w *waiter) {
	heap.Remove(&q.inOrder, w.index[0])
	heap.Remove(&q.byDue, w.index[1])
	w.state = deciding
}

// follow closes the queue if what now holds a waiter that has left it holds them
// all. They stay until that one has moved on: were they to move too, two limits that
// take turns would move every waiter for every request.
func (q *queue) follow(leader *waiter, wait ledger.Wait) {
	if q.len() > 0 && q.open && (wait.Scope == ledger.Host || !q.mixed && leader.drawsLike(q.inOrder.waiters[0])) {
		q.wait, q.open, q.follows, leader.leads = wait, false, true, true
	}
}

// stopLeading reopens the queue that follows the waiter, if one does.
func (w *waiter) stopLeading() {
	if w.leads {
		w.leads = false
		w.key.stir()
	}
}

// overdue returns a waiter that must be checked out of turn: its time to hurry
// or to give up has come, or will before the queue can move.
func (q *queue) overdue(now ledger.Time) *waiter {
	if w := q.byDue.waiters[0]; w.due <= now || q.wait.Firm && w.due < q.wait.Until {
		return w
	}
	return nil
}

// note adds q to the queues to look at.
func (h *host) note(q *queue) {
	if !q.stirred {
		q.stirred = true
		h.stirred = append(h.stirred, q)
	}
}

// stir reopens a record's queues, because something has changed.
func (h *host) stir(r *record) {
	if r == nil || r.waits == nil {
		return
	}
	for _, q := range r.waits.queues {
		q.open = true
		h.note(q)
	}
}

// stir reopens the queues that can hold the key's calls.
func (k *key) stir() {
	for _, r := range k.records {
		k.host.stir(r)
	}
}

// next takes the waiter to check next out of its queue, or returns nil.
func (h *host) next(now ledger.Time) *waiter {
	var best *waiter
	rivals := 0
	for _, q := range h.stirred {
		if best != nil && rivals == maxRivals {
			break
		}
		if q.len() == 0 {
			continue
		}
		w := q.inOrder.waiters[0]
		if !q.open {
			w = q.overdue(now)
		}
		if w == nil {
			continue
		}
		rivals++
		if best == nil || w.compare(best) < 0 {
			best = w
		}
	}
	if best != nil {
		best.queue.remove(best)
	}
	return best
}
