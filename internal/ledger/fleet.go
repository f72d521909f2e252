package ledger

import "github.com/headroom/headroom/internal/roster"

// holdCounter adds to what is in flight on a counter, or with negative amounts takes
// from it. holdLane and holdBudget do likewise.
func (l *Ledger) holdCounter(owner Owner, c *Counter, n int, cost Cost) {
	l.Out, c.Out, c.Flying = l.Out+n, c.Out+n, c.Flying.Plus(cost)
	if l.Fleet != nil {
		l.Fleet.Member(owner).Hold(roster.Holding{Kind: roster.HoldsCounter, Name: c.Name, N: n, Cost: cost})
	}
}

func (l *Ledger) holdLane(owner Owner, name string, n int) {
	l.lane(name).InUse += n
	if l.Fleet != nil {
		l.Fleet.Member(owner).Hold(roster.Holding{Kind: roster.HoldsLane, Name: name, N: n})
	}
}

func (l *Ledger) holdBudget(owner Owner, n int, cost Cost) {
	l.tally().Hold(n, cost)
	if l.Fleet != nil {
		l.Fleet.Member(owner).Hold(roster.Holding{Kind: roster.HoldsBudget, N: n, Cost: cost})
	}
}

func (l *Ledger) total(h roster.Holding) {
	switch h.Kind {
	case roster.HoldsCounter:
		c := l.counter(h.Name)
		l.Out, c.Out, c.Flying = l.Out+h.N, c.Out+h.N, c.Flying.Plus(h.Cost)
	case roster.HoldsLane:
		l.lane(h.Name).InUse += h.N
	case roster.HoldsBudget:
		l.tally().Hold(h.N, h.Cost)
	}
}

// Recount works out what is in flight from the members' holdings.
func (l *Ledger) Recount() {
	l.Out = 0
	for _, c := range l.Counters {
		c.Out, c.Flying = 0, Cost{}
	}
	for i := range l.Lanes {
		l.Lanes[i].InUse = 0
	}
	if l.Tally != nil {
		l.Tally.Release()
	}
	for i := 0; l.Fleet != nil && i < len(l.Fleet.Members); i++ {
		for _, h := range l.Fleet.Members[i].Holdings {
			l.total(h)
		}
	}
}

// Owes reports whether the ledger has spending that the store has not heard of.
func (l *Ledger) Owes() bool { return l.Tally.Owes() }

// Renew extends self's lease if that is due, and ends those that have run out.
func (l *Ledger) Renew(now Time, self Owner) {
	if l.Fleet == nil {
		l.Fleet = &roster.Roster{Born: now}
	}
	l.expire(now, self)
	l.Fleet.Renew(now, self)
}

// CutOff prepares the ledger to be used without its store.
func (l *Ledger) CutOff(now Time, self Owner) {
	if l.Fleet == nil {
		l.Fleet = &roster.Roster{}
	}
	l.Fleet.Away = true
	l.expire(now, self)
}

// expire gives up on requests whose replies we will never hear of.
func (l *Ledger) expire(now Time, self Owner) {
	lost := l.Fleet.Expire(now, self)
	if len(lost) > 0 {
		l.Recount()
	}
	for _, h := range lost {
		if h.Kind == roster.HoldsCounter {
			l.counter(h.Name).lose(now, now, h.Cost, l)
		}
	}
}
