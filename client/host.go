package client

import (
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// A host is what all the keys on one host share.
type host struct {
	name     string
	provider *Provider
	rules    *ledger.Rules
	// The budgets are nil where they do not apply. The record is there all the
	// same, to queue on.
	budget, eachKey *quota.Budget
	record          *record
	accounts        map[string]*record
	address         *addressLimit
	// sole is its key, if it has never had another.
	sole *key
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

var noRules ledger.Rules

func (s *scheduler) hostFor(w *waiter) *host {
	name := hostOf(w.origin.URL)
	if h := s.hosts[name]; h != nil {
		return h
	}
	h := &host{name: name, provider: &noProvider, rules: &noRules, accounts: map[string]*record{}, record: s.named(new(record), "budget", "")}
	if w.identity.covered {
		p := &s.config.Provider
		h.provider, h.rules, h.address, h.eachKey = p, &s.rules, newAddressLimit(p), &s.config.EachKey
		if hasCaps(&s.config.Budget) {
			h.budget = &s.config.Budget
		}
	}
	if s.config.Store != nil {
		h.link = newLink(s, h)
	}
	s.hosts[name] = h
	return h
}
