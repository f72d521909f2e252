package ledger

import (
	"cmp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/headroom/headroom/quota"
)

// maxCounters bounds what a server can make us remember about one account.
const maxCounters = 256

// A Ledger is the state of one account, key or host. The zero value is empty
// and ready to use.
type Ledger struct {
	Flights  Flights    `json:"flights,omitempty"`
	Counters []*Counter `json:"counters,omitempty"`
	// Routes is nil for as long as the host appears to keep one counter.
	Routes Routes `json:"routes,omitempty"`
	Lanes  []Lane `json:"lanes,omitempty"`
	Tally  *Tally `json:"tally,omitempty"`
	Fleet  *Fleet `json:"fleet,omitempty"`
}

func (l *Ledger) find(name string) *Counter {
	for _, c := range l.Counters {
		if c.Name == name {
			return c
		}
	}
	return nil
}

// counter returns the named counter, which is made if need be at the cost of
// the one that has been idle longest.
func (l *Ledger) counter(name string) *Counter {
	if c := l.find(name); c != nil {
		return c
	}
	if !utf8.ValidString(name) { // It would not come back from a store unchanged.
		return l.counter(strconv.Quote(name))
	}
	if len(l.Counters) >= maxCounters {
		idlest := slices.MinFunc(l.Counters, func(a, b *Counter) int { return cmp.Compare(a.keepUntil(), b.keepUntil()) })
		l.Counters = slices.DeleteFunc(l.Counters, func(c *Counter) bool { return c == idlest })
	}
	if l.Counters == nil && l.Flights == nil {
		return l.firstCounter(name)
	}
	c := &Counter{Name: name}
	l.Counters = append(l.Counters, c)
	return c
}

// firstCounter puts what every request touches side by side in memory. With very
// many keys, cache misses are most of the cost of a call.
func (l *Ledger) firstCounter(name string) *Counter {
	first := new(struct {
		counters [1]*Counter
		flights  [1]Flight
		counter  Counter
	})
	first.counter.Name, first.counters[0] = name, &first.counter
	l.Counters, l.Flights = first.counters[:], first.flights[:0]
	return &first.counter
}

func (l *Ledger) counterFor(r *Request) *Counter {
	if r.Counter != "" {
		return l.counter(r.Counter)
	}
	return l.counter(l.Routes.lookup(r.Route))
}

// observe enters a reply in the counter that it turns out to describe, which
// need not be the one that its request was sent on.
func (l *Ledger) observe(o *outcome) Wait {
	from := l.counter(o.ticket.Counter)
	from.Probe.end(o.ticket)
	c := l.attribute(from, o)
	if !c.observe(o, l) {
		c = l.placeStray(c, o)
	}
	switch {
	case o.Crowded:
		return l.crowd(o)
	case o.Refused && l.isAboutRoute(o):
		c.Probe.ask(o.now)
		return l.pause(o, routeName(o.route)).wait()
	case o.Refused:
		return c.refuse(o)
	}
	return Wait{}
}

// KeepUntil returns when forgetting the ledger will cost no more than a probe.
func (l *Ledger) KeepUntil() Time {
	until := l.Tally.end()
	for _, c := range l.Counters {
		until = max(until, c.keepUntil())
	}
	for _, lane := range l.Lanes {
		until = max(until, lane.keepUntil())
	}
	return until
}

// A Balance is what is left in one window.
type Balance struct {
	Counter, Window  string
	Limit, Remaining quota.Count
	Reset            Time
}

// Balances lists the server's windows.
func (l *Ledger) Balances(now Time) []Balance {
	var all []Balance
	for _, c := range l.Counters {
		all = c.appendBalances(all, now)
	}
	return all
}

// oneIf returns one for true and zero for false.
func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
