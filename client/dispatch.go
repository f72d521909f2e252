package client

import (
	"context"
	"slices"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// dispatch lets out the waiters that can go, and sets timers for the rest.
func (s *scheduler) dispatch(h *host, now ledger.Time) {
	if len(h.stirred) == 0 {
		return
	}
	if h.link.isUp() {
		h.link.wake()
		return
	}
	for w := h.next(now); w != nil; w = h.next(now) {
		s.judge(w, now)
		s.apply(w, now)
	}
	s.rest(h, now)
}

// A verdict is what holds a waiter, or else what fails it. The zero verdict
// lets it go.
type verdict struct {
	wait ledger.Wait
	err  error
}

func (v *verdict) admits() bool { return v.err == nil && !v.wait.Applies() }

// judge sets a waiter's verdict, and if that lets it go, enters its request in
// the books. The waiter hears nothing until apply.
func (s *scheduler) judge(w *waiter, now ledger.Time) {
	if w.abandoned {
		w.verdict = verdict{err: context.Canceled}
		return
	}
	k, h, r, books := w.key, w.key.host, &w.request, w.key.books()
	h.link.touch(k, now)
	h.link.reportOutage()
	r.Since, r.Hurry, r.Backlog = w.since+h.skew, w.hurry+h.skew, k.waiting > 1
	if !r.SlotOnly {
		r.Held = w.hold.laneOn(k.records[ledger.Account], r.Lane)
	}
	w.verdict = verdict{}
	wait := &w.verdict.wait
	books.Check(now+h.skew, r, wait)
	h.localize(wait)
	if !r.SlotOnly {
		h.address.check(now, wait)
		k.guard.Check(now, w.identity.token, h.provider.MaxUnauthorized, now >= w.hurry, wait)
	}
	if wait.Applies() {
		return
	}
	books.Take(now+h.skew, r, &w.ticket)
	k.flying++
	if !r.SlotOnly {
		h.address.promise(1)
		k.guard.Take(now, w.identity.token)
	}
}

// retract takes back this process's part in a verdict. The books are restored
// from the store.
func (w *waiter) retract() {
	if !w.verdict.admits() {
		return
	}
	w.key.flying--
	if !w.request.SlotOnly {
		w.key.host.address.promise(-1)
		w.key.guard.Untake(w.identity.token)
	}
}

// apply acts on a verdict: the waiter is sent, turned away or parked.
func (s *scheduler) apply(w *waiter, now ledger.Time) {
	wait := &w.verdict.wait
	switch {
	case w.verdict.admits():
		if !w.request.SlotOnly {
			w.key.host.address.take(now)
		}
		s.release(w, sending)
		if w.abandoned {
			w.state = gone
			reply := s.noResponse()
			reply.Unsent = true
			s.forfeit(&w.attempt, reply)
		}
	case w.verdict.err != nil || w.abandoned || wait.Reason == quota.ReasonUnauthorized || !w.canWait(now, wait):
		s.reject(w, *wait)
	case w.overflows && !w.isRetry:
		s.reject(w, ledger.Wait{Reason: quota.ReasonQueueFull, Until: wait.Until})
	default:
		s.park(w, *wait, now)
	}
}

func (s *scheduler) reject(w *waiter, wait ledger.Wait) {
	w.wait = wait
	s.release(w, rejected)
}

// release ends a waiter's wait.
func (s *scheduler) release(w *waiter, to state) {
	w.state = to
	w.key.waiting--
	w.signal()
	w.stopLeading()
}

// park puts a waiter in the queue of whatever holds it.
func (s *scheduler) park(w *waiter, wait ledger.Wait, now ledger.Time) {
	h := w.key.host
	w.reschedule(&wait, now)
	w.request.Hurry = w.hurry + h.skew
	q := w.key.records[wait.Scope].queueFor(kind{wait.Part, w.rank(), w.request.Class(now + h.skew)})
	if from := w.queue; from != nil && from != q {
		w.stopLeading()
		from.follow(w, wait)
	}
	isNew, was := !w.wait.Applies(), q.wait
	q.wait, q.open, q.follows = wait, false, false
	q.push(w)
	h.note(q)

	s.announce(w, wait, now)
	if !wait.Firm {
		return
	}
	if isNew && was.Firm {
		s.cull(w, q.len()-1, now)
	} else if !was.Firm {
		s.cullAll(q, now)
	}
	if s.config.listens() && isNews(wait, was, now) {
		for _, other := range q.inOrder.waiters {
			s.announce(other, wait, now)
		}
	}
}

// cull turns a queued waiter away if its turn cannot come in time, and reports
// whether it did.
func (s *scheduler) cull(w *waiter, ahead int, now ledger.Time) bool {
	turn := w.queue.wait
	turn.Until = turn.Behind(ahead)
	if ahead == 0 || w.canWait(now, &turn) {
		return false
	}
	w.queue.remove(w)
	s.reject(w, turn)
	return true
}

func (s *scheduler) cullAll(q *queue, now ledger.Time) {
	if q.wait.Behind(q.len()-1) <= q.byDue.waiters[0].due {
		return
	}
	ahead := 0
	for _, w := range slices.SortedFunc(slices.Values(q.inOrder.waiters), (*waiter).compare) {
		if !s.cull(w, ahead, now) {
			ahead++
		}
	}
}

// announce tells a waiter what holds it, and wakes it if it has an event to emit.
func (s *scheduler) announce(w *waiter, wait ledger.Wait, now ledger.Time) {
	if s.config.listens() && isNews(wait, w.wait, now) {
		w.signal()
	}
	w.wait = wait
}
