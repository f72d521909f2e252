package client

import (
	"math/rand/v2"
	"sync"

	"github.com/headroom/headroom/internal/ledger"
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
	passes passTable

	mu       sync.Mutex
	keys     map[uint64]*key
	hosts    map[string]*host
	arrivals uint64
	// sweeping is set while a sweep is due or under way.
	sweeping bool
}

func newScheduler(config *Config) *scheduler {
	s := &scheduler{config: config, keys: map[uint64]*key{}, hosts: map[string]*host{}}
	s.owner = ledger.Owner(rand.Uint64()>>11 | 1) // It fits a JSON number, and is not zero.
	s.rules = ledger.Rules{Fixed: config.Provider.FixedWindows, Lanes: map[string]int{}}
	for _, lane := range config.Provider.Lanes {
		s.rules.Lanes[lane.Name] = lane.Max
	}
	s.clock.init()
	s.passes.init()
	return s
}

// arrive locks, and lets a waiter through or starts its wait.
func (s *scheduler) arrive(w *waiter) state {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, k := s.clock.now(), s.keyFor(w)
	h := k.host
	s.recall(k)
	s.arrivals++
	w.key, w.order = k, s.arrivals
	w.overflows = int(k.waiting) >= s.config.MaxQueue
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
	switch w.state {
	case sending:
		s.issue(&w.attempt, now)
	case deciding, queued:
		w.wake = make(chan struct{}, 1)
	}
	return w.state
}

// poll locks, and returns where a waiter stands.
func (s *scheduler) poll(w *waiter) (state, ledger.Wait) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return w.state, w.wait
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
		s.release(w, gone)
		h.note(q)
		s.dispatch(h, s.clock.now())
	case deciding:
		w.abandoned = true
	case sending:
		w.state = gone
		s.forfeit(&w.attempt, s.noResponse())
	}
}
