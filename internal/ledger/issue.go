package ledger

import (
	"math"
	"time"
	"unique"

	"github.com/headroom/headroom/quota"
)

const (
	// A pass is for this many requests at least, or it would not repay the
	// issuing, and at most, so that its counts fit their fields.
	leastCredit = 8
	mostCredit  = math.MaxInt16 / 4
	// watchedShare is the part of a window that no pass reaches into: the tail,
	// and the counts from which a [Refill] is learned.
	watchedShare = 0.25
)

// Issue returns a pass for requests like r, which has just been taken, and
// reports whether the books can do without hearing of them. Background requests
// leave the given reserve. Until the pass is redeemed, nothing else may use the
// books, so they must be in memory and belong to one key.
func (b *Books) Issue(now Time, r *Request, reserve float64) (p Pass, ok bool) {
	account := b.Ledgers[Account]
	c := account.counterFor(r)
	if account.laneFor(r) != "" || !c.isSteady() || account.Routes != nil && c.Name == unmapped {
		return p, false
	}
	flying := account.Flights.on(c.Name)
	credit, until := mostCredit-flying, never
	for i := range c.Windows {
		n, end := c.Windows[i].spare(now, flying, reserve)
		credit, until = min(credit, n), min(until, end)
	}
	for scope := Key; scope < Scopes; scope++ {
		if l := b.Ledgers[scope]; l != nil {
			n, end := l.spareBudget(now, b.Budgets[scope], reserve)
			credit, until = min(credit, n), min(until, end)
		}
	}
	if credit < leastCredit || now >= until {
		return p, false
	}

	p = Pass{
		until: until, credit: int16(credit), flying: int16(flying), routes: [passRoutes]uint32{r.Route.Exact},
		done: serial(c.Done), sentAt: c.SentAt, doneAt: c.DoneAt, rate: c.Rate, route: c.Route,
	}
	t := terms{
		counter: c.Name, stated: r.Counter, oneRoute: account.Routes != nil || account.Lanes != nil,
		background: c.BackgroundAt != 0, windows: len(c.Windows),
	}
	for i := range c.Windows {
		w := &c.Windows[i]
		p.marks[i], t.window[i] = w.mark(credit, flying), w.terms(b.Rules)
		t.background = t.background && c.BackgroundAt >= w.Reset.Ended
	}
	p.terms = unique.Make(t)
	return p, true
}

// isSteady reports whether the counter is neither held up nor finding anything out.
func (c *Counter) isSteady() bool {
	return c.Probe.Answered && c.Block == nil && c.Pace == nil && c.Stray == Stray{} &&
		len(c.Windows) <= passWindows && (len(c.Windows) == 0 || c.Silence == Silence{})
}

// spare returns how many requests the window would let through at once, and
// until when, whatever their replies confirm.
func (w *Window) spare(now Time, flying int, reserve float64) (n int, until Time) {
	if !w.Known || w.Unit != quota.Requests || w.Refill.Kind != AtReset || w.shared(now) || w.Reset.known() && w.Reset.Span <= shortWindow {
		return 0, 0
	}
	// A request can be in the count and in flight at once, and is then taken off twice.
	n = (w.Said-shareOf(w.Limit, max(reserve, watchedShare)))/2 - int(w.Doubt) - flying
	if !w.Reset.known() {
		return n, never
	}
	return n, min(w.Reset.Lo, w.end())
}

// spareBudget is the same for a budget. One that spaces or counts requests in
// flight has to see each.
func (l *Ledger) spareBudget(now Time, b *quota.Budget, reserve float64) (n int, until Time) {
	if b.PerSecond > 0 || b.MaxConcurrent > 0 {
		return 0, 0
	}
	n, until = math.MaxInt, never
	for i, limit := range caps(b) {
		if limit > 0 {
			p := l.Tally.current(i, now)
			n, until = min(n, l.left(p, limit)-shareOf(limit, max(reserve, b.Reserve))), min(until, p.End)
		}
	}
	return n, until
}

func (w *Window) mark(credit, flying int) mark {
	least := max(w.Others.Floor, w.Said-int(w.Doubt)-flying) - credit
	m := mark{least: least, above: int32(w.Said - least), hi: w.Reset.Hi, spread: math.MaxInt32}
	m.narrow(w.Reset.Lo)
	return m
}

func (w *Window) terms(rules *Rules) windowTerms {
	t := windowTerms{name: w.Name, limit: w.Limit}
	if w.Reset.known() && w.Reset.First%time.Second == 0 && w.Rounding != Late && !rules.Fixed {
		t.constant = w.Reset.First
	}
	return t
}

// Redeem enters all that a pass has taken in for owner's requests, and voids it.
// It returns how many more requests that leaves in flight.
func (b *Books) Redeem(p *Pass, owner Owner) (flying int) {
	account := b.Ledgers[Account]
	c := account.counter(p.terms.Value().counter)
	for i, n := range p.changes {
		account.Flights.add(use{Owner: owner, Counter: c.Name, Route: p.routes[i]}, int(n))
		flying += int(n)
	}
	ended := p.done.since(serial(c.Done))
	b.spend(p.sentAt, &Request{Owner: owner}, ended+flying)
	b.occupy(owner, flying)

	c.Done, c.DoneAt, c.SentAt, c.Rate, c.Route = c.Done+ended, p.doneAt, p.sentAt, p.rate, p.route
	for i := range c.Windows {
		w, m := &c.Windows[i], &p.marks[i]
		w.Others.sent(ended + flying)
		if ended > 0 {
			w.Said, w.At, w.Reset.Lo = m.said(), p.doneAt, max(w.Reset.Lo, m.lo())
			w.Reset.spend(p.doneAt, ended, w.Limit-w.Said)
			w.Others.explain(ended, w.Said-int(w.Doubt)-int(p.flying))
		}
	}
	*p = Pass{}
	return flying
}
