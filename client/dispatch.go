package client

import (
	"slices"
	"time"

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
		s.place(w, s.check(w, now), now)
	}
	s.rest(h, now)
}

// check returns what holds a waiter. If nothing does, it enters the request in
// its books, and place or else uncheck must follow.
func (s *scheduler) check(w *waiter, now ledger.Time) ledger.Wait {
	k, h, books := w.key, w.key.host, w.key.books()
	h.link.touch(w, now)
	w.request.Since, w.request.Hurry, w.request.Backlog = w.since+h.skew, w.hurry+h.skew, k.waiting > 1
	w.request.Held = w.hold.laneOn(k.records[ledger.Account], w.request.Lane)
	wait := books.Check(now+h.skew, &w.request)
	h.localize(&wait)
	if !w.request.SlotOnly {
		if guard := k.guard.Check(now, w.identity.token, h.provider.MaxUnauthorized); guard.Firm {
			return guard
		} else if guard.Holds() && now < w.hurry {
			wait.Merge(guard)
		}
		if h.limiter != nil {
			wait.Merge(h.checkRate(now))
		}
	}
	if !wait.Holds() {
		w.ticket = books.Take(now+h.skew, &w.request)
		k.flying++
		if !w.request.SlotOnly {
			k.guard.Take(now, w.identity.token)
		}
		h.promised += w.tokens()
	}
	return wait
}

// uncheck takes back this process's part in letting a waiter through. The books
// are restored from the store.
func (w *waiter) uncheck() {
	w.key.flying--
	w.key.guard.Untake(w.identity.token)
	w.key.host.promised -= w.tokens()
}

// tokens returns how many of the host's limiter the waiter needs.
func (w *waiter) tokens() int {
	if w.key.host.limiter == nil || w.request.SlotOnly {
		return 0
	}
	return 1
}

func (h *host) checkRate(now ledger.Time) ledger.Wait {
	short := float64(h.promised+1) - h.limiter.TokensAt(now.Std())
	if short <= 0 {
		return ledger.Wait{}
	}
	delay := time.Duration(min(short/float64(h.limiter.Limit()), foreverWait.Seconds()) * float64(time.Second))
	return ledger.Wait{Reason: quota.ReasonPace, Window: "second", Until: now.Add(delay + 1), Firm: true, Scope: ledger.Host}
}

// place acts on the outcome of check: the waiter is sent, turned away or parked.
func (s *scheduler) place(w *waiter, wait ledger.Wait, now ledger.Time) {
	k, h := w.key, w.key.host
	switch {
	case !wait.Holds():
		if w.tokens() > 0 {
			h.promised--
			h.limiter.ReserveN(now.Std(), 1)
		}
		s.release(w, sending)
		if w.abandoned {
			s.forfeit(w)
		}
	case w.abandoned || wait.Reason == quota.ReasonUnauthorized || !w.canWait(now, &wait):
		w.wait = wait
		s.release(w, rejected)
	case !w.wait.Holds() && !w.isRetry && int(k.waiting) > s.config.MaxQueue:
		w.wait = ledger.Wait{Reason: quota.ReasonQueueFull, Until: wait.Until}
		s.release(w, rejected)
	default:
		s.park(w, wait, now)
	}
}

func (s *scheduler) release(w *waiter, to state) {
	w.state = to
	w.key.waiting--
	w.signal()
}

// park puts a waiter in the queue of whatever holds it.
func (s *scheduler) park(w *waiter, wait ledger.Wait, now ledger.Time) {
	if wait.Firm && w.hurry < wait.Until {
		w.setHurry(wait.Until)
	}
	hurried := now >= w.hurry
	if w.due = w.hurry; hurried {
		w.due = w.limit
	}
	q := w.key.records[wait.Scope].queueFor(kind{wait.Part, w.rank(), w.request.Background, w.request.Refused, hurried})
	isNew, was := !w.wait.Holds(), q.wait
	q.wait, q.open = wait, false
	q.push(w)
	w.key.host.note(q)

	s.announce(w, wait, now)
	switch {
	case !wait.Firm:
	case isNew && was.Firm:
		s.cull(w, q.len()-1, now)
	case !was.Firm && q.byDue.waiters[0].due < wait.Behind(q.len()-1):
		ahead := 0
		for _, other := range slices.SortedFunc(slices.Values(q.inOrder.waiters), (*waiter).compare) {
			if !s.cull(other, ahead, now) {
				ahead++
			}
		}
	}
	if wait.Firm && s.config.listens() && isNews(wait, was, now) {
		for _, other := range q.inOrder.waiters {
			s.announce(other, wait, now)
		}
	}
}

// cull turns a queued waiter away if its turn cannot come in time, and reports
// whether it did.
func (s *scheduler) cull(w *waiter, ahead int, now ledger.Time) bool {
	turn := w.queue.wait
	if turn.Until = turn.Behind(ahead); ahead == 0 || w.canWait(now, &turn) {
		return false
	}
	w.queue.remove(w)
	w.wait = turn
	s.release(w, rejected)
	return true
}

// announce tells a waiter what holds it, and wakes it if it has an event to emit.
func (s *scheduler) announce(w *waiter, wait ledger.Wait, now ledger.Time) {
	if s.config.listens() && isNews(wait, w.wait, now) {
		w.signal()
	}
	w.wait = wait
}

// rest leaves the queues that cannot move to their records' timers.
func (s *scheduler) rest(h *host, now ledger.Time) {
	h.stirred = slices.DeleteFunc(h.stirred, func(q *queue) bool {
		if q.len() > 0 && (q.open || q.overdue(now) != nil) {
			return false
		}
		q.stirred = false
		if r := q.record; r.waits != nil {
			s.setTimer(h, r, r.waits.nextWake(now, h.link.isUp() && r.IsShared()), now)
		}
		return true
	})
}

func (s *scheduler) setTimer(h *host, r *record, at, now ledger.Time) {
	ws := r.waits
	switch {
	case at == 0:
		if r.waits = nil; ws.timer != nil {
			ws.timer.Stop()
		}
	case ws.timer == nil:
		ws.wakeAt, ws.timer = at, time.AfterFunc(at.Sub(now), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			ws.wakeAt = 0
			h.stir(r)
			s.dispatch(h, s.clock.now())
		})
	case at < ws.wakeAt || ws.wakeAt <= now:
		// A timer that is early costs one look, so it is only ever brought forward.
		ws.wakeAt = at
		ws.timer.Reset(at.Sub(now))
	}
}
