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

// sweep locks, and forgets idle passes and the keys that have nothing left to
// remember. It runs only while there are keys, so an unused transport can be collected.
func (s *scheduler) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.keys)
	s.eachKey(func(id uint64, k *key, now ledger.Time) {
		if k.pass != nil && now.Sub(k.usedAt) >= sweepInterval {
			k.pass = nil
			s.passes.remove(id)
		}
		if k.isForgettable(now) {
			delete(s.keys, id)
			s.forget(k)
		}
	})
	s.passes.compact()
	if len(s.keys) < before/2 { // A map never shrinks.
		s.keys, s.hosts = maps.Collect(maps.All(s.keys)), maps.Collect(maps.All(s.hosts))
	}
	if s.sweeping = len(s.keys) > 0; s.sweeping {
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
