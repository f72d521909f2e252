package client

import (
	"cmp"
	"maps"
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

const (
	// A key that has been idle this long, and knows nothing that still matters,
	// is forgotten at the next sweep.
	idleLife      = 2 * time.Minute
	sweepInterval = time.Minute
	// burstSlack is the time's worth of a provider's burst that is left unused,
	// because the network bunches up requests that were sent evenly.
	burstSlack = 500 * time.Millisecond
)

// A host is what all the keys on one host share.
type host struct {
	name     string
	provider *Provider
	rules    *ledger.Rules
	// budget is nil if Config.Budget does not apply. The record is there all
	// the same, to queue on.
	budget   *quota.Budget
	record   *record
	accounts map[string]*record
	// limiter is the provider's limit on our address, or nil. It has promised
	// tokens to requests that are let through but not yet told.
	limiter  *rate.Limiter
	promised int
	// stirred are the queues that need looking at.
	stirred []*queue

	// link is nil without a store. skew is the store's clock less ours.
	link *link
	skew ledger.Time
}

// local converts a time on the store's clock to ours.
func (h *host) local(t ledger.Time) ledger.Time {
	if t == 0 {
		return 0
	}
	return t - h.skew
}

func (h *host) localize(wait *ledger.Wait) {
	wait.Until, wait.Drain.End = h.local(wait.Until), h.local(wait.Drain.End)
}

// A key is one credential on one host.
type key struct {
	host   *host
	name   string
	listed *Key
	budget *quota.Budget
	// records is indexed by ledger.Scope. The key's is nil without a budget.
	records [ledger.Scopes]*record
	guard   ledger.Guard
	// waiting counts the calls that have arrived and are not yet sent.
	waiting, flying int32
	usedAt          ledger.Time
}

func (k *key) books() ledger.Books {
	b := ledger.Books{Rules: k.host.rules}
	b.Budgets[ledger.Key], b.Budgets[ledger.Host] = k.budget, k.host.budget
	for scope, r := range k.records {
		if scope == int(ledger.Account) || r != nil && b.Budgets[scope] != nil {
			b.Ledgers[scope] = &r.Ledger
		}
	}
	return b
}

// A record is a ledger and the calls that it holds up.
type record struct {
	ledger.Ledger
	// waits is nil while it holds up none, and stored without a store.
	waits  *waits
	stored *stored
	// keys is how many keys use it.
	keys int
}

// keyFor returns the waiter's key, which it makes if need be. s.mu is held.
func (s *scheduler) keyFor(w *waiter) *key {
	if k := s.keys[w.identity.id]; k != nil {
		return k
	}
	h := s.hostFor(w)
	name, count := w.identity.names(w.origin)
	k := &key{host: h, name: name, listed: w.identity.listed}

	account, shared := "", h.provider.SharedCount
	if k.listed != nil {
		k.budget, account = &k.listed.Budget, k.listed.Account
		shared = shared || account != ""
	} else if w.identity.covered {
		k.budget = &s.config.EachKey
	}
	if !shared {
		k.records[ledger.Account] = s.newRecord("count-", count)
	} else if k.records[ledger.Account] = h.accounts[account]; h.accounts[account] == nil {
		h.accounts[account] = s.newRecord("account-", account)
		k.records[ledger.Account] = h.accounts[account]
	}
	if hasCaps(k.budget) {
		if k.listed != nil {
			count = "named-" + name
		}
		k.records[ledger.Key] = k.records[ledger.Account] // One is smaller and quicker than two.
		if shared || s.config.Store != nil {
			k.records[ledger.Key] = s.newRecord("budget-", count)
		}
	}
	k.records[ledger.Host] = h.record
	k.records[ledger.Account].keys++
	h.record.keys++

	if len(s.keys) == 0 {
		time.AfterFunc(sweepInterval, s.sweep)
	}
	s.keys[w.identity.id] = k
	return k
}

func hasCaps(b *quota.Budget) bool { return b != nil && *b != quota.Budget{Reserve: b.Reserve} }

// reserve returns the share of each window that the key's Background calls leave.
func (s *scheduler) reserve(k *key) float64 {
	if k.budget == nil {
		return defaultReserve
	}
	return max(0, cmp.Or(k.budget.Reserve, s.config.Budget.Reserve, defaultReserve))
}

var noRules ledger.Rules

func (s *scheduler) hostFor(w *waiter) *host {
	name := hostOf(w.origin.URL)
	if h := s.hosts[name]; h != nil {
		return h
	}
	h := &host{name: name, provider: &noProvider, rules: &noRules, accounts: map[string]*record{}, record: s.newRecord("budget", "")}
	if w.identity.covered {
		p := &s.config.Provider
		h.provider, h.rules = p, &s.rules
		if hasCaps(&s.config.Budget) {
			h.budget = &s.config.Budget
		}
		if p.PerSecond > 0 {
			slack := int(math.Min(float64(p.Burst/2), math.Ceil(p.PerSecond*burstSlack.Seconds())))
			h.limiter = rate.NewLimiter(rate.Limit(p.PerSecond), max(1, p.Burst-slack))
		}
	}
	if s.config.Store != nil {
		h.link = newLink(s, h)
	}
	s.hosts[name] = h
	return h
}

func (s *scheduler) newRecord(kind, name string) *record {
	if s.config.Store == nil {
		return &record{}
	}
	return &record{stored: &stored{name: kind + name}}
}

// sweep forgets the keys that have nothing left to remember. It runs for as
// long as there are any, so an unused transport can be collected.
func (s *scheduler) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, before := s.clock.now(), len(s.keys)
	for id, k := range s.keys {
		if k.isForgettable(now) {
			delete(s.keys, id)
			s.forget(k)
		}
	}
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
	h, account := k.host, k.records[ledger.Account]
	if account.keys--; account.keys == 0 {
		maps.DeleteFunc(h.accounts, func(_ string, r *record) bool { return r == account })
	}
	if h.record.keys--; h.record.keys == 0 {
		delete(s.hosts, h.name)
	}
}
