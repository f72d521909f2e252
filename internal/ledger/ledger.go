package ledger

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/internal/block"
	"github.com/headroom/headroom/internal/budget"
	"github.com/headroom/headroom/internal/roster"
	"github.com/headroom/headroom/internal/window"
	"github.com/headroom/headroom/quota"
)

const (
	// maxCounters bounds what a server can make us remember about one account.
	maxCounters = 256
)

// A Ledger is the state of one account or budget. The zero value is empty and
// ready to use.
type Ledger struct {
	// At is about the latest time that it has seen.
	At Time
	// Out is how many requests await their replies, on all counters.
	Out      int
	Counters []*Counter
	// Routes is nil for as long as the host appears to keep one counter.
	Routes Routes
	Blocks block.Blocks
	Lanes  []Lane
	// Log is nil without [Rules.EachAccount].
	Log   *window.Log
	Tally *budget.Tally
	Fleet *roster.Roster
}

// advance forgets what the server has said if the clock was set back, since none
// of those times can be trusted.
func (l *Ledger) advance(now Time) {
	if l.At.Sub(now) > window.ClockStep {
		l.Forget()
	}
	if l.At.Sub(now) > window.ClockStep || now.Sub(l.At) > window.ClockStep/2 { // Seldom, so that a look is no write.
		l.At = now
	}
}

// Forget drops all that the server has said, and keeps what is spent or in flight.
func (l *Ledger) Forget() {
	l.Blocks, l.Log = nil, nil
	for _, c := range l.Counters {
		*c = Counter{Name: c.Name, Out: c.Out, Flying: c.Flying, Ended: c.Ended}
	}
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
	if len(l.Counters) == 1 && name == unmapped && l.Counters[0].Name == unmapped {
		return l.Counters[0] // Most hosts keep no other.
	}
	return l.counterAmongMany(name)
}

func (l *Ledger) counterAmongMany(name string) *Counter {
	if c := l.find(name); c != nil {
		return c
	}
	if len(l.Counters) >= maxCounters {
		idlest := slices.MinFunc(l.Counters, func(a, b *Counter) int {
			return cmp.Or(cmp.Compare(a.Out, b.Out), cmp.Compare(a.keepUntil(), b.keepUntil()))
		})
		l.Counters = slices.DeleteFunc(l.Counters, func(c *Counter) bool { return c == idlest && c.Flying == Cost{} })
	}
	c := &Counter{Name: name}
	l.Counters = append(l.Counters, c)
	return c
}

func (l *Ledger) counterFor(r *Request) *Counter {
	if r.Counter != "" {
		return l.counter(r.Counter)
	}
	return l.counter(l.Routes.lookup(r.Route))
}

// flying returns what is in flight and may draw on a counter: its own requests,
// and those whose counter is not yet known.
func (l *Ledger) flying(c *Counter) (all Cost) {
	all = c.Flying
	for i := 0; c.Name != unmapped && i < len(l.Counters); i++ {
		if other := l.Counters[i]; other.Name == unmapped {
			return all.Plus(other.Flying)
		}
	}
	return all
}

// KeepUntil returns when forgetting the ledger will cost no more than a probe.
func (l *Ledger) KeepUntil() Time {
	until := max(l.Tally.KeepUntil(), l.Blocks.KeepUntil())
	for _, c := range l.Counters {
		until = max(until, c.keepUntil())
	}
	for i := range l.Lanes {
		until = max(until, l.Lanes[i].keepUntil())
	}
	return until
}

// Balances lists the server's windows, and the refusals that hold calls.
func (l *Ledger) Balances(now Time) (all []Balance) {
	for _, c := range l.Counters {
		for i := range c.Windows {
			w := &c.Windows[i]
			b := Balance{Counter: c.Name, Window: w.Name, Limit: quota.Count{N: w.Limit, Known: w.Limit > 0}}
			if w.Reset.Hi == 0 || now < w.Reset.Hi {
				b.Remaining, b.Reset = quota.Count{N: w.Left, Known: true}, w.Reset.Hi
			}
			all = append(all, b)
		}
	}
	for _, b := range l.Blocks {
		if now >= b.Until {
			continue
		}
		i := slices.IndexFunc(all, func(w Balance) bool { return w.Counter == b.Target.Counter && w.Window == b.Window })
		switch {
		case i < 0:
			all = append(all, Balance{Counter: b.Target.Counter, Window: b.Window, Remaining: quota.Count{Known: true}, Reset: b.Until})
		case b.Target.Reach >= quota.ReachKey:
			all[i].Remaining, all[i].Reset = quota.Count{Known: true}, b.Until
		}
	}
	return all
}
