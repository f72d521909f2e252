package ledger

import (
	"github.com/headroom/headroom/internal/budget"
	"github.com/headroom/headroom/quota"
)

func (l *Ledger) tally() *budget.Tally {
	if l.Tally == nil {
		l.Tally = new(budget.Tally)
	}
	return l.Tally
}

func (l *Ledger) checkBudget(now Time, r *Request, b *quota.Budget, scope Scope, wait *Wait) {
	t, free := l.tally(), 0
	if b.MaxConcurrent > 0 {
		free = l.Fleet.Free(now, r, "", b.MaxConcurrent-t.Running)
	}
	t.Check(now, r, b, scope, free, wait)
}

func (l *Ledger) spend(now Time, r *Request, b *quota.Budget, scope Scope, t *Ticket) {
	var estimate Cost
	if b.Cost != (quota.Caps{}) {
		estimate = r.Estimate()
		t.Costs.Add(scope, true)
	}
	if b.MaxConcurrent > 0 {
		t.Slotted = true
		t.Streams.Add(scope, b.Streams)
	}
	l.tally().Spend(now, r, b, l.Fleet.IsAway())
	l.holdBudget(r.Owner, 1, estimate)
	if l.Fleet != nil {
		l.Fleet.Spend(r, estimate.Exact)
	}
}

// BudgetBalances lists what is left in each calendar window of b.
func (l *Ledger) BudgetBalances(now Time, b *quota.Budget) []Balance {
	return l.tally().Balances(now, b)
}
