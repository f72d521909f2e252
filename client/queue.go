package client

import (
	"container/heap"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/headroom/headroom/internal/ledger"
)

const (
	// recheckInterval is the longest that a timer is trusted. Timers stand still
	// while a machine is suspended, and the server's windows do not.
	recheckInterval = time.Minute
	// A store is polled less often the longer a call has waited, within these bounds.
	quickestPoll = 50 * time.Millisecond
	slowestPoll  = time.Second
)

// waits are the queues of one record, with the one timer that serves them.
type waits struct {
	queues []*queue
	timer  *time.Timer
	wakeAt ledger.Time
}

// A kind is what the waiters of a queue have in common. It is enough that
// whatever holds the first of them holds them all, so nothing waits behind a
// call that is held by something which does not concern it.
type kind struct {
	part                         ledger.Part
	rank                         rank
	background, refused, hurried bool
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
	w.queue, w.state = q, queued
	heap.Push(&q.inOrder, w)
	heap.Push(&q.byDue, w)
}

func (q *queue) remove(w *waiter) {
	heap.Remove(&q.inOrder, w.index[0])
	heap.Remove(&q.byDue, w.index[1])
	w.queue, w.state = nil, deciding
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

// next takes the waiter to check next out of its queue, or returns nil.
func (h *host) next(now ledger.Time) *waiter {
	var best *waiter
	for _, q := range h.stirred {
		if q.len() == 0 {
			continue
		}
		w := q.inOrder.waiters[0]
		if !q.open {
			w = q.overdue(now)
		}
		if w != nil && (best == nil || w.compare(best) < 0) {
			best = w
		}
	}
	if best != nil {
		best.queue.remove(best)
	}
	return best
}

// nextWake returns when the record's queues next need looking at, or zero if they
// are all empty, which it also drops. If other processes share the record, no
// reply of ours tells when they make room, so it has to be polled.
func (ws *waits) nextWake(now ledger.Time, shared bool) ledger.Time {
	ws.queues = slices.DeleteFunc(ws.queues, func(q *queue) bool { return q.len() == 0 })
	if len(ws.queues) == 0 {
		return 0
	}
	at := now.Add(recheckInterval)
	for _, q := range ws.queues {
		at = min(at, q.byDue.waiters[0].due)
		if q.wait.Until != 0 {
			at = min(at, q.wait.Until)
		}
		if shared && !q.wait.Firm {
			poll := min(max(now.Sub(q.inOrder.waiters[0].since)/20, quickestPoll), slowestPoll)
			at = min(at, now.Add(poll/2+rand.N(poll/2))) // Jitter keeps processes out of step.
		}
	}
	return max(at, now+1)
}

// A waiterHeap holds waiters in order of arrival (which is 0) or by due time (1).
type waiterHeap struct {
	waiters []*waiter
	which   int
}

func (h *waiterHeap) Len() int { return len(h.waiters) }

func (h *waiterHeap) Less(i, j int) bool {
	a, b := h.waiters[i], h.waiters[j]
	if h.which == 0 {
		return a.order < b.order
	}
	return a.due < b.due
}

func (h *waiterHeap) Swap(i, j int) {
	ws := h.waiters
	ws[i], ws[j] = ws[j], ws[i]
	ws[i].index[h.which], ws[j].index[h.which] = i, j
}

func (h *waiterHeap) Push(x any) {
	w := x.(*waiter)
	w.index[h.which] = len(h.waiters)
	h.waiters = append(h.waiters, w)
}

func (h *waiterHeap) Pop() any {
	last := len(h.waiters) - 1
	h.waiters[last], h.waiters = nil, h.waiters[:last]
	return nil
}
