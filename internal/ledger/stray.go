package ledger

import "slices"

// strayRun is how many replies in a row outvote the count that they do not fit.
const strayRun = 3

// A Stray is the last reply whose count did not fit its counter. One alone may be
// from a cache. But a cache repeats a count, and a counter counts down.
type Stray struct {
	Route uint32 `json:"route,omitzero"`
	Left  int32  `json:"left,omitzero"`
	// Run is how many strays before it counted down to it.
	Run int32 `json:"run,omitzero"`
}

func (s *Stray) note(o *outcome) {
	next := Stray{Route: o.route.Exact, Left: int32(o.Report.Windows[0].Remaining.N)}
	if fell := int(s.Left - next.Left); s.Route == next.Route && fell > 0 && fell <= 1+o.overlap+o.flying {
		next.Run = s.Run + 1
	}
	*s = next
}

func (s *Stray) clear(r Route) {
	if s.Route == r.Exact {
		*s = Stray{}
	}
}

// placeStray deals with a reply that does not fit c, and returns its counter.
func (l *Ledger) placeStray(c *Counter, o *outcome) *Counter {
	c.Stray.note(o)
	switch {
	case c.isApart(o):
		c = l.assign(o.route, routeName(o.route))
		c.observe(o, l)
	case c.Stray.Run+1 >= strayRun && !c.isReplayed(o):
		// The quota was topped up, or it was our count that was wrong.
		c.Windows, c.Stray = nil, Stray{}
		c.count(o)
	}
	return c
}

// isApart reports whether a stray shows that its route has a counter of its
// own, with the same limit.
func (c *Counter) isApart(o *outcome) bool {
	if o.ticket.stated || o.fixed || o.Report.Counter != "" || c.Route == o.route.Exact ||
		slices.ContainsFunc(c.Windows, func(w Window) bool { return w.Refill.isActive() }) {
		return false
	}
	isNew := o.ticket.Counter != c.Name && o.overlap == 0
	return isNew || c.Stray.Run > 0
}

// isReplayed reports whether a stray's reset is too late, as it is on a cache's
// copies of replies that once counted down.
func (c *Counter) isReplayed(o *outcome) bool {
	said := &o.Report.Windows[0]
	w := c.window(said.Name)
	if w == nil {
		return false
	}
	r := w.read(said, o)
	return w.Reset.isBefore(&r) || !w.Known
}
