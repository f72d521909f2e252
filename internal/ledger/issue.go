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
	watchedShare = max(tailShare, 1.0/drainedPart)
)

// A Credit is how many requests may go without the books hearing of them, and until when.
type Credit struct {
	n     int
	until Time
}

func (c Credit) within(other Credit) Credit {
	return Credit{min(c.n, other.n), min(c.until, other.until)}
}

// Credit returns what the books can give to requests like r, and whether that is
// worth a pass. Background requests leave the given reserve.
func (b *Books) Credit(now Time, r *Request, reserve float64) (credit Credit, ok bool) {
	account := b.Ledgers[Account]
	c := account.counterFor(r)
	if account.laneFor(r) != "" || !c.isSteady() || account.Routes != nil && c.Name == unmapped {
		return credit, false
	}
	flying := account.Flights.on(c.Name)
	credit = Credit{mostCredit - flying, never}
	for scope := Key; scope < Scopes; scope++ {
		if l := b.Ledgers[scope]; l != nil {
			credit = credit.within(l.budgetCredit(now, b.Budgets[scope], reserve))
		}
	}
	for i := range c.Windows {
		credit = credit.within(c.Windows[i].credit(now, flying, reserve))
	}
	return credit, credit.n >= leastCredit && now < credit.until
}

// Issue makes p a pass for the credit that r has just been given. Until it is
// redeemed nothing else may use the books, so they must be in memory and belong
// to one key.
func (b *Books) Issue(p *Pass, r *Request, credit Credit) {
	account := b.Ledgers[Account]
	c := account.counterFor(r)
	flying := account.Flights.on(c.Name)
	*p = Pass{
		until: credit.until, credit: int16(credit.n), routes: [passRoutes]uint32{r.Route.Exact},
		done: serial(c.Done), sentAt: c.SentAt, doneAt: c.DoneAt, rate: c.Rate, route: c.Route,
	}
	t := terms{
		counter: c.Name, asked: r.Counter, oneRoute: account.Routes != nil || account.Lanes != nil,
		background: c.BackgroundAt != 0, windows: len(c.Windows),
	}
	for i := range c.Windows {
		w := &c.Windows[i]
		p.marks[i], t.window[i] = w.mark(credit.n, flying), w.terms(b.Rules)
		t.background = t.background && c.BackgroundAt >= w.Reset.Ended
	}
	p.terms = unique.Make(t)
}

// isSteady reports whether the counter is neither held up nor finding anything out.
func (c *Counter) isSteady() bool {
	return c.Probe.Answered && c.Block == nil && c.Pace == nil && c.Stray == Stray{} &&
		len(c.Windows) <= passWindows && (len(c.Windows) == 0 || c.Silence == Silence{})
}

// credit returns what the window would let through without a wait, whatever the
// replies confirm.
func (w *Window) credit(now Time, flying int, reserve float64) Credit {
	if !w.Known || w.Unit != quota.Requests || w.Refill.Kind != AtReset || w.shared(now) || w.Reset.known() && !w.Reset.isLong() {
		return Credit{}
	}
	// A request can be in the count and in flight at once, and is then taken off twice.
	credit := Credit{(w.Said-shareOf(w.Limit, max(reserve, watchedShare)))/2 - int(w.Doubt) - flying, never}
	if w.Reset.known() {
		credit.until = min(w.Reset.Lo, w.end())
	}
	return credit
}

// budgetCredit is the same for a budget. One that spaces requests, or caps those
// in flight, has to see each.
func (l *Ledger) budgetCredit(now Time, b *quota.Budget, reserve float64) Credit {
	if b.PerSecond > 0 || b.MaxConcurrent > 0 {
		return Credit{}
	}
	credit := Credit{math.MaxInt, never}
	for i, limit := range caps(b) {
		if limit > 0 {
			p := l.Tally.current(i, now)
			credit = credit.within(Credit{l.left(p, limit) - shareOf(limit, max(reserve, b.Reserve)), p.End})
		}
	}
	return credit
}

// shareOf returns the most that a reserve of this share can be.
func shareOf(limit int, share float64) int { return int(math.Ceil(share * float64(limit))) }

func (w *Window) mark(credit, flying int) mark {
	least := max(w.Others.Floor, w.Said-int(w.Doubt)-flying) - credit
	m := mark{least: least, above: int32(w.Said - least), hi: w.Reset.Hi, spread: math.MaxInt32}
	m.narrow(w.Reset.Lo)
	return m
}

func (w *Window) terms(rules *Rules) windowTerms {
	t := windowTerms{name: w.Name, limit: w.Limit, rounding: w.Rounding}
	// Only whole seconds are ever constant, and other values would keep keys from sharing terms.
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
		w.Ordinary += int32(p.ordinary)
		if ended > 0 {
			w.Said, w.At, w.Reset.Lo = m.count(), p.doneAt, max(w.Reset.Lo, m.lo())
			w.Reset.spend(p.doneAt, ended, w.Limit-w.Said)
			w.Others.explain(ended, w.Said-int(w.Doubt)-account.Flights.on(c.Name))
		}
	}
	*p = Pass{}
	return flying
}
