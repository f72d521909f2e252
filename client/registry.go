package client

import (
	"cmp"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// A key is one credential on one host.
type key struct {
	host   *host
	name   string
	listed *Key
	// records is indexed by ledger.Scope. The key's is nil without a budget.
	records [ledger.Scopes]*record
	// guard is nil unless a token is being rejected.
	guard *ledger.Guard
	// pass is nil unless one has been issued of late.
	pass *pass
	// waiting counts the calls that have arrived and are not yet sent.
	waiting, flying int32
	usedAt          ledger.Time
}

// budget is nil on a host that Config.Hosts leaves out.
func (k *key) budget() *quota.Budget {
	if k.listed != nil {
		return &k.listed.Budget
	}
	return k.host.eachKey
}

func (k *key) books() *ledger.Books {
	b := &ledger.Books{Rules: k.host.rules}
	b.Budgets[ledger.Key], b.Budgets[ledger.Host] = k.budget(), k.host.budget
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
	name, countID := w.identity.names(w.origin)
	// A key and its own record are side by side, which saves a cache miss.
	both := &struct {
		key
		own record
	}{key: key{host: h, name: name, listed: w.identity.listed}}
	k := &both.key
	account, budgetID := "", countID
	if k.listed != nil {
		account, budgetID = k.listed.Account, "named-"+name
	}

	shared := k.sharesAccount()
	if shared {
		k.records[ledger.Account] = s.accountFor(h, account)
	} else {
		k.records[ledger.Account] = s.named(&both.own, "count-", countID)
	}
	switch {
	case !hasCaps(k.budget()):
	case shared || h.link != nil:
		k.records[ledger.Key] = s.named(new(record), "budget-", budgetID)
	default:
		k.records[ledger.Key] = k.records[ledger.Account] // One is smaller and quicker than two.
	}
	k.records[ledger.Host] = h.record
	k.records[ledger.Account].keys++
	h.record.keys++
	if h.sole != nil {
		s.recall(h.sole)
		h.sole = nil
	} else if h.record.keys == 1 {
		h.sole = k
	}

	if !s.sweeping {
		s.sweeping = true
		time.AfterFunc(sweepInterval, s.sweep)
	}
	s.keys[w.identity.id] = k
	return k
}

func (k *key) sharesAccount() bool {
	return k.host.provider.SharedCount || k.listed != nil && k.listed.Account != ""
}

func (s *scheduler) accountFor(h *host, name string) *record {
	if h.accounts[name] == nil {
		h.accounts[name] = s.named(new(record), "account-", name)
	}
	return h.accounts[name]
}

func hasCaps(b *quota.Budget) bool { return b != nil && *b != quota.Budget{Reserve: b.Reserve} }

// reserve returns the share of each window that the key's Background calls leave.
func (s *scheduler) reserve(k *key) float64 {
	if k.budget() == nil {
		return defaultReserve
	}
	return max(0, cmp.Or(k.budget().Reserve, s.config.Budget.Reserve, defaultReserve))
}

// named gives a new record its name in the store, if there is one.
func (s *scheduler) named(r *record, kind, id string) *record {
	if s.config.Store != nil {
		r.stored = &stored{name: kind + id}
	}
	return r
}

// keyBatch is how many keys are looked at before other calls get the lock.
const keyBatch = 256

// eachKey calls visit with every key and its books up to date. It lets go of
// s.mu between batches, so that very many keys hold up no call for long.
func (s *scheduler) eachKey(visit func(id uint64, k *key, now ledger.Time)) {
	now, seen := s.clock.now(), 0
	for id, k := range s.keys {
		s.recall(k)
		visit(id, k, now)
		if seen++; seen%keyBatch == 0 {
			s.mu.Unlock()
			s.mu.Lock()
			now = s.clock.now()
		}
	}
}
