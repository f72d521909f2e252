package client

import (
	"sync"

	"github.com/headroom/headroom/internal/ledger"
)

// A pass takes a key's calls past the scheduler while there is quota to spare.
// The scheduler recalls it before it looks at the key's books, so only calls
// that the pass declines take the lock that all keys share. A nil pass declines all.
type pass struct {
	// mu is taken after scheduler.mu. Issuing and recalling take both.
	mu sync.Mutex
	ledger.Pass
}

// take locks, and reports whether a request may go.
func (p *pass) take(c *clock, a *attempt) bool {
	if p == nil {
		return false
	}
	now := c.now()
	p.mu.Lock()
	ok := p.Take(now, &a.request, &a.ticket)
	p.mu.Unlock()
	return ok
}

// settle locks, and reports whether the scheduler need not hear of a reply.
func (p *pass) settle(a *attempt, reply *ledger.Reply) bool {
	if p == nil {
		return false
	}
	p.mu.Lock()
	ok := p.Settle(&a.request, &a.ticket, reply)
	p.mu.Unlock()
	return ok
}

// issue gives a pass to the key of a request that has just been let through, if
// it can have one.
func (s *scheduler) issue(a *attempt, now ledger.Time) {
	k := a.key
	if !k.isIndependent() || k.waiting > 0 || k.guard != nil {
		return
	}
	books := k.books()
	credit, ok := books.Credit(now, &a.request, s.reserve(k))
	if !ok {
		return
	}
	if k.pass == nil {
		k.pass = new(pass)
		s.passes.add(a.identity.id, k.pass)
	}
	k.pass.mu.Lock()
	books.Issue(&k.pass.Pass, &a.request, credit)
	k.pass.mu.Unlock()
	a.pass = k.pass
}

// isIndependent reports whether nothing but its own calls changes what the key may send.
func (k *key) isIndependent() bool {
	h := k.host
	return h.link == nil && h.address == nil && (h.sole == k || h.budget == nil && !k.sharesAccount())
}

// recall brings the key's books up to date with its pass, which it voids.
func (s *scheduler) recall(k *key) {
	if k.pass == nil || k.pass.IsVoid() {
		return
	}
	books := k.books()
	k.pass.mu.Lock()
	defer k.pass.mu.Unlock()
	k.usedAt = max(k.usedAt, k.pass.UsedAt())
	k.flying += int32(books.Redeem(&k.pass.Pass, s.owner))
}
