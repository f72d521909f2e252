package client

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// The scheduler owns the ledgers and the calls that wait on them. A call that
// cannot go is parked at the record that holds it, and checked again when a
// reply or that record's timer may have changed things.
//
// Methods that lock say so; the others need mu held. Its times are on the local
// clock, and are converted where they meet a ledger's.
type scheduler struct {
	config *Config
	rules  ledger.Rules
	owner  ledger.Owner
	clock  clock

	mu       sync.Mutex
	keys     map[uint64]*key
	hosts    map[string]*host
	arrivals uint64
}

func newScheduler(config *Config) *scheduler {
	s := &scheduler{config: config, keys: map[uint64]*key{}, hosts: map[string]*host{}}
	s.owner = ledger.Owner(rand.Uint64()>>11 | 1) // It fits a JSON number, and is not zero.
	s.rules = ledger.Rules{Fixed: config.Provider.FixedWindows, Lanes: map[string]int{}}
	for _, lane := range config.Provider.Lanes {
		s.rules.Lanes[lane.Name] = lane.Max
	}
	s.clock.init()
	return s
}

// arrive locks, and lets a waiter through or starts its wait.
func (s *scheduler) arrive(w *waiter) state {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, k := s.clock.now(), s.keyFor(w)
	h := k.host
	s.arrivals++
	w.key, w.state, w.order, w.wait, w.queue = k, deciding, s.arrivals, ledger.Wait{}, nil
	w.overflows = int(k.waiting) >= s.config.MaxQueue
	w.request.Owner = s.owner
	if w.request.Background {
		w.request.Reserve = s.reserve(k)
	}
	w.schedule(now)
	k.waiting++
	k.usedAt = now

	// Those who were here first go first, even if their timer is running late.
	for _, r := range k.records {
		if r != nil && r.waits != nil && (r.waits.wakeAt <= now || h.link.isUp()) {
			h.stir(r)
		}
	}
	if h.link.isUp() {
		h.link.ask(w)
	} else {
		s.dispatch(h, now)
		s.judge(w, now)
		s.apply(w, now)
		s.dispatch(h, now)
	}
	if w.state != sending {
		w.listen()
	}
	return w.state
}

// poll locks, and returns where a waiter stands.
func (s *scheduler) poll(w *waiter) (state, ledger.Wait, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return w.state, w.wait, w.verdict.err
}

// settle locks, and enters a waiter's reply. With a store it returns once that
// has what matters in the reply, so that a process which then exits forgets nothing.
func (s *scheduler) settle(ctx context.Context, w *waiter) {
	s.mu.Lock()
	s.finish(w)
	for w.state == settling && ctx.Err() == nil {
		w.listen()
		s.mu.Unlock()
		select {
		case <-w.wake:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	w.busy = w.state == settling
	if w.failed() {
		w.aftermath = w.left
	}
	s.mu.Unlock()
}

// abandon locks, and takes back whatever a waiter holds, because its call has
// been cancelled or has panicked.
func (s *scheduler) abandon(w *waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch w.state {
	case queued:
		h, q := w.key.host, w.queue
		q.remove(w)
		s.release(w, idle)
		h.note(q)
		s.dispatch(h, s.clock.now())
	case deciding:
		w.abandoned = true
	case sending:
		s.forfeit(w, false)
	}
	w.busy = w.state == deciding || w.state == settling
}

var noReport quota.Report

// forfeit settles a waiter that was let through and will have no reply.
func (s *scheduler) forfeit(w *waiter, unsent bool) {
	w.reply = ledger.Reply{At: s.clock.now(), Unsent: unsent, Report: &noReport}
	s.finish(w)
}

// finish enters a waiter's reply, or hands it to the store, and lets out
// whoever that makes room for.
func (s *scheduler) finish(w *waiter) {
	k, h := w.key, w.key.host
	status := w.reply.Status
	if h.provider.MaxUnauthorized > 0 && status != 0 && status < http.StatusInternalServerError && !w.reply.Refused {
		k.guard.Observe(w.reply.At, w.identity.token, status != http.StatusUnauthorized)
	}
	k.flying--
	k.usedAt = max(k.usedAt, w.reply.At)
	w.state = settling
	k.stir()
	if h.link.isUp() {
		h.link.tell(w)
		return
	}
	s.enter(w)
	w.state = idle
	if len(h.stirred) > 0 {
		s.dispatch(h, s.clock.now())
	}
}

// enter writes a waiter's reply in its books.
func (s *scheduler) enter(w *waiter) {
	h, books := w.key.host, w.key.books()
	h.link.touch(w, w.reply.At)
	now := w.reply.At + h.skew
	refusal := books.Settle(now, &w.request, &w.ticket, &w.reply)
	if w.failed() && !w.request.SlotOnly {
		h.localize(&refusal)
		w.left = aftermath{refusal, refusal.Until}
		w.request.Since = 0 // It is only asking.
		var next ledger.Wait
		books.Check(now, &w.request, &next)
		if next.Firm {
			w.left.clearAt = max(refusal.Until, h.local(next.Until))
		}
	}
}
