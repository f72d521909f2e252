package ledger

import (
	"time"
	"unique"

	"github.com/headroom/headroom/quota"
)

// A pass fits in two cache lines, which leaves room for this many windows, and
// for this many routes with requests in flight. More go through the books.
const (
	passWindows = 2
	passRoutes  = 4
)

// A Pass stands in for the books while they have quota to spare and nothing to
// learn. It lets requests through on credit, and adds up the replies that only
// confirm the count. Whatever it declines goes to the books, once they have
// redeemed it. They are then left with the count, the reset and the spending that
// they would have had without it. Only a doubt can last longer, and hide a request
// or two by another consumer.
//
// The zero Pass declines everything. See [Books.Issue] and [Books.Redeem].
type Pass struct {
	terms unique.Handle[terms]
	// Before until, credit more requests may go.
	until  Time
	credit int16
	// ordinary is how many have gone that were not Background.
	ordinary int16
	// These stand for the counter's fields of the same names.
	done           serial
	sentAt, doneAt Time
	rate           float32
	route          uint32
	// changes is how many more requests are in flight on each of routes than
	// the books know of.
	changes [passRoutes]int16
	routes  [passRoutes]uint32
	marks   [passWindows]mark
}

// terms are what requests and replies must be like. Keys share them.
type terms struct {
	counter string
	// asked is the counter as requests name it, if they do.
	asked string
	// oneRoute is set where another route may mean another counter or a lane.
	oneRoute bool
	// background is set once the books know that Background calls are running.
	background bool
	windows    int
	window     [passWindows]windowTerms
}

func (t *terms) cover(r *Request) bool { return r.Lane == "" && !r.SlotOnly && r.Counter == t.asked }

type windowTerms struct {
	name     string
	limit    int
	rounding Rounding
	// constant is the delay that a server may repeat without meaning a later
	// reset, or zero.
	constant time.Duration
}

// A mark is where one window stands.
type mark struct {
	// least is the lowest count that our own requests can explain once the
	// credit is spent. The count is above it by so many.
	least int
	above int32
	// The reset lies in the spread milliseconds before hi.
	spread int32
	hi     Time
}

func (m *mark) count() int { return m.least + int(m.above) }

func (m *mark) narrow(lo Time) {
	m.spread = int32(min((m.hi.Sub(lo)+time.Millisecond-1)/time.Millisecond, time.Duration(m.spread)))
}

func (m *mark) lo() Time { return m.hi.Add(-time.Duration(m.spread) * time.Millisecond) }

// Take reports whether the request may go, and if so fills in its ticket.
func (p *Pass) Take(now Time, r *Request, t *Ticket) bool {
	if p.credit == 0 || !p.isValid(now) {
		return false
	}
	terms := p.terms.Value()
	route, hasRoom := p.placeOf(r.Route, terms.oneRoute)
	if !hasRoom || !terms.cover(r) || r.Background && !terms.background {
		return false
	}
	t.fill(now, r)
	t.Counter, t.done = terms.counter, p.done
	p.credit--
	p.ordinary += int16(oneIf(!r.Background))
	p.routes[route] = r.Route.Exact
	p.changes[route]++
	p.sentAt = max(p.sentAt, now)
	return true
}

// Settle takes in a reply if it tells nothing but that the count has gone down
// by our own requests, and reports whether it did. The request may have gone
// through the books, or on an earlier pass.
func (p *Pass) Settle(r *Request, t *Ticket, reply *Reply) bool {
	if !p.isValid(reply.At) || reply.Failed() || t.probe || t.scout || t.Lane != "" {
		return false
	}
	terms, named := p.terms.Value(), reply.Report.Counter
	route, hasRoom := p.placeOf(r.Route, terms.oneRoute)
	if !hasRoom || !terms.cover(r) || t.Counter != terms.counter || named != "" && named != terms.counter {
		return false
	}
	marks, seen := p.marks, 0
	for i := range reply.Report.Windows {
		if said := &reply.Report.Windows[i]; isCount(said) {
			if seen == terms.windows || !p.advance(&marks[seen], &terms.window[seen], said, t, reply.At) {
				return false
			}
			seen++
		}
	}
	if seen < terms.windows {
		return false
	}
	p.marks, p.route, p.routes[route] = marks, r.Route.Exact, r.Route.Exact
	p.changes[route]--
	p.rate = decayed(p.rate, reply.At.Sub(p.doneAt)) + 1
	p.done, p.doneAt = p.done+1, max(p.doneAt, reply.At)
	return true
}

// advance moves a mark on to what a reply says, unless that was not to be expected.
func (p *Pass) advance(m *mark, w *windowTerms, said *quota.Window, t *Ticket, now Time) (expected bool) {
	left := said.Remaining.N
	if said.Name != w.name || said.Limit.N != w.limit || left < m.least+int(p.credit) {
		return false // It is another window, or others draw on it.
	}
	const isLong = true // No other window has a pass.
	lo, hi := resetBounds(&said.Reset, t.sent, now, isLong)
	isSooner := w.rounding.tighten(&said.Reset, now, hi) < m.hi
	isAnother := lo > m.hi && (w.constant == 0 || !repeats(&said.Reset, w.constant))
	if isSooner || isAnother {
		return false
	}
	if rise := left - m.count(); rise > 0 {
		return rise <= p.done.since(t.done) // Those that have ended since it was sent overtook it.
	}
	m.above = int32(left - m.least)
	if lo <= m.hi {
		m.narrow(lo)
	}
	return true
}

// IsVoid reports whether the pass has been redeemed, or was never issued.
func (p *Pass) IsVoid() bool { return p.until == 0 }

// UsedAt returns when a request was last sent or answered.
func (p *Pass) UsedAt() Time { return max(p.sentAt, p.doneAt) }

// isValid also notices a clock that was set back.
func (p *Pass) isValid(now Time) bool { return now < p.until && p.doneAt.Sub(now) <= clockStep }

// placeOf returns the index of a route in routes, or of a place that it can take.
func (p *Pass) placeOf(r Route, oneRoute bool) (place int, ok bool) {
	for i, route := range p.routes {
		if route == r.Exact {
			return i, true
		}
		if p.changes[i] == 0 && !oneRoute {
			place, ok = i, true
		}
	}
	return place, ok
}
