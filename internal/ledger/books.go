package ledger

import (
	"slices"

	"github.com/headroom/headroom/quota"
)

// Books are the ledgers that one request draws on. It goes only when all of
// them allow it, and is then entered in all.
type Books struct {
	// Ledgers is indexed by Scope. The key's and the host's are nil without a
	// budget, and the key's can be the account's if no other key shares that.
	Ledgers [Scopes]*Ledger
	// Budgets has the budget of each ledger but the account's.
	Budgets [Scopes]*quota.Budget
	Rules   *Rules
}

// Check merges into wait whatever holds the request. It spends nothing, but
// it does bring the ledgers up to now.
func (b *Books) Check(now Time, r *Request, wait *Wait) {
	account := b.Ledgers[Account]
	if lane := account.laneFor(r); lane != "" {
		account.checkLane(now, r, lane, b.Rules, wait)
	}
	if r.SlotOnly {
		return
	}
	for scope := Key; scope < Scopes; scope++ {
		if l := b.Ledgers[scope]; l != nil {
			var own Wait
			if l.checkBudget(now, r, b.Budgets[scope], &own); own.Applies() {
				own.Scope = scope
				wait.Merge(own)
			}
		}
	}
	account.counterFor(r).check(now, r, account, wait)
}

// ClearAt returns the time before which the request surely cannot go, or zero.
func (b *Books) ClearAt(now Time, r Request) Time {
	r.Since = 0 // It is not waiting, so it gets no place in line.
	var wait Wait
	if b.Check(now, &r, &wait); !wait.Firm {
		return 0
	}
	return wait.Until
}

// Take enters a request that [Books.Check] has just let through, and fills in its ticket.
func (b *Books) Take(now Time, r *Request, t *Ticket) {
	account := b.Ledgers[Account]
	t.fill(now, r)
	if t.Lane = account.laneFor(r); t.Lane != "" && t.Lane == r.Held {
		t.Lane = heldLane
	}
	if t.Lane != "" {
		account.Fleet.endTurn(r, t.Lane)
	}
	if !r.SlotOnly {
		account.counterFor(r).take(now, r, account, t)
		b.spend(now, r, 1)
		b.occupy(r.Owner, 1)
	}
	account.Flights.add(t.use, 1)
}

// Settle enters how a request ended. For a refusal it returns the wait that
// the refusal began.
func (b *Books) Settle(now Time, r *Request, t *Ticket, reply *Reply) Wait {
	account := b.Ledgers[Account]
	account.Flights.add(t.use, -1)
	if t.SlotOnly {
		return Wait{}
	}
	b.occupy(t.Owner, -1)
	return account.observe(&outcome{now: now, route: r.Route, ticket: t, Reply: reply, fixed: b.Rules.Fixed})
}

// spend enters n requests like r in each budget.
func (b *Books) spend(now Time, r *Request, n int) {
	for scope := Key; scope < Scopes; scope++ {
		if l := b.Ledgers[scope]; l != nil {
			l.spend(now, r, b.Budgets[scope], n)
		}
	}
}

// occupy enters n more requests in flight in the ledgers that keep only a budget.
func (b *Books) occupy(owner Owner, n int) {
	for _, l := range b.Ledgers[Key:] {
		if l != nil && l != b.Ledgers[Account] {
			l.Flights.add(use{Owner: owner}, n)
		}
	}
}

// HoldsSlot reports whether other requests may be waiting for this one to end.
func (b *Books) HoldsSlot(t *Ticket) bool {
	capped := func(budget *quota.Budget) bool { return budget != nil && budget.MaxConcurrent > 0 }
	return t.Lane != "" || t.probe || slices.ContainsFunc(b.Budgets[:], capped)
}
