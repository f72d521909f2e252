package client

import (
	"maps"
	"time"

	"github.com/headroom/headroom/internal/ledger"
)

// A key that has been idle for idleLife, and knows nothing that still matters,
// is forgotten at the next sweep.
const (
	idleLife      = 2 * time.Minute
	sweepInterval = time.Minute
)

// sweep forgets the keys that have nothing left to remember, and idle passes. It
// runs for as long as there are keys, so an unused transport can be collected.
func (s *scheduler) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, before := s.clock.now(), len(s.keys)
	for id, k := range s.keys {
		s.recall(k)
		switch {
		case k.isForgettable(now):
			delete(s.keys, id)
			s.forget(k)
		case now.Sub(k.usedAt) >= sweepInterval:
			k.pass = nil
		}
	}
	s.passes.rebuild(func(id uint64) bool { return s.keys[id] != nil && s.keys[id].pass != nil })
	if len(s.keys) < before/2 { // A map never shrinks.
		s.keys, s.hosts = maps.Collect(maps.All(s.keys)), maps.Collect(maps.All(s.hosts))
	}
	if len(s.keys) > 0 {
		time.AfterFunc(sweepInterval, s.sweep)
	}
}

func (k *key) isForgettable(now ledger.Time) bool {
	if k.waiting+k.flying > 0 || now.Sub(k.usedAt) < idleLife {
		return false
	}
	for _, r := range k.records {
		// The last key to use a record keeps it.
		if r != nil && r.keys <= 1 && k.host.local(r.KeepUntil()).Add(idleLife) > now {
			return false
		}
	}
	return true
}

func (s *scheduler) forget(k *key) {
	h := k.host
	for _, r := range k.records {
		if r != nil && r.keys <= 1 {
			h.link.forget(r)
		}
	}
	account := k.records[ledger.Account]
	account.keys--
	if account.keys == 0 {
		maps.DeleteFunc(h.accounts, func(_ string, r *record) bool { return r == account })
	}
	h.record.keys--
	if h.record.keys == 0 {
		delete(s.hosts, h.name)
	}
}
