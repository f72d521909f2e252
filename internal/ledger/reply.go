package ledger

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

const (
	// maxWindows bounds a counter whose server keeps naming new ones.
	maxWindows = 32
	// unmentionedLife is how long a window with no reset outlives its last report.
	unmentionedLife = time.Minute
)

// An outcome is a reply with all that is known about its request.
type outcome struct {
	*Reply
	now    Time
	route  Route
	ticket *Ticket
	fixed  bool
	// overlap is how many of the counter's other requests ended while this one
	// was out. The server may have counted any of them after it.
	overlap int
	// flying is how many are still out.
	flying int
}

// answered reports whether the limiter saw the request and we saw its verdict.
// A bare 5xx may come from a gateway in front of it.
func (o *outcome) answered() bool {
	return o.Status != 0 && (o.Status < 500 || len(o.Report.Windows) > 0)
}

// observe enters what a reply says about the count. It returns false if the
// reply cannot be about this counter as it stands now.
func (c *Counter) observe(o *outcome, l *Ledger) (fits bool) {
	t := o.ticket
	o.flying, o.overlap = l.Flights.on(c.Name), serial(c.Done).since(t.done)
	if t.Counter != c.Name {
		// It was not sent as one of ours, so only its times can place it.
		if o.overlap = 0; c.DoneAt >= t.sent {
			o.overlap = 1
		}
		for i := range c.Windows {
			c.Windows[i].Others.sent(1)
		}
	}
	c.Rate = decayed(c.Rate, o.now.Sub(c.DoneAt))
	c.Done, c.DoneAt = c.Done+1, max(c.DoneAt, o.now)
	if !o.answered() {
		if !o.Unsent {
			c.lose(o.now, 1)
		}
		return true
	}
	if !o.Refused || o.Crowded {
		c.served(o)
	}
	if len(o.Report.Windows) == 0 {
		if !o.Refused {
			c.Silence.note(o.route)
			c.refund(t)
		}
		return true
	}
	if c.isUnchanged(o) {
		c.refund(t)
	}
	if !c.count(o) {
		c.refund(t)
		return false
	}
	c.Silence, c.Route = Silence{}, o.route.Exact
	c.Stray.clear(o.route)
	return true
}

// decayed returns what is left of a count of the last second's requests after some time.
func decayed(rate float32, after time.Duration) float32 {
	return rate / (1 + float32(max(0, after))*(1/float32(time.Second)))
}

// isUnchanged reports whether a reply shows that its request was free, as a
// conditional one can be.
func (c *Counter) isUnchanged(o *outcome) bool {
	said := &o.Report.Windows[0]
	w := c.window(said.Name)
	return o.Status == http.StatusNotModified && w != nil && said.Remaining.N >= w.Said
}

// lose notes n requests that ended without telling whether they were counted.
func (c *Counter) lose(now Time, n int) {
	for i := range c.Windows {
		c.Windows[i].lose(now, n)
	}
}

// refund spares the next request the gap owed by one that spent nothing.
func (c *Counter) refund(t *Ticket) {
	if c.SentAt == t.sent {
		c.SentAt = 0
	}
}

func (c *Counter) served(o *outcome) {
	t := o.ticket
	c.Rate++
	if t.scout {
		c.Block, c.Windows, c.Probe = nil, nil, Probe{}
	}
	c.Probe.answer(t)
	if c.Block != nil && t.sent >= c.Block.Until {
		c.Block = nil
	}
	if c.Pace != nil {
		if c.Pace.Blind && len(o.Report.Windows) > 0 {
			c.Pace = nil
		} else {
			c.Pace.served(o)
		}
	}
}

// count passes each window of a reply to the window of that name, and drops
// the outdated ones that the server no longer mentions.
func (c *Counter) count(o *outcome) (fits bool) {
	fits = true
	for i := range o.Report.Windows {
		said := &o.Report.Windows[i]
		if !isCount(said) {
			continue
		}
		w := c.window(said.Name)
		if w == nil {
			if len(c.Windows) >= maxWindows {
				oldest := slices.MinFunc(c.Windows, func(a, b Window) int { return cmp.Compare(a.At, b.At) })
				c.Windows = slices.DeleteFunc(c.Windows, func(w Window) bool { return w.Name == oldest.Name })
			}
			c.Windows = append(slices.Grow(c.Windows, len(o.Report.Windows)-i), Window{Name: said.Name})
			w = &c.Windows[len(c.Windows)-1]
		}
		r := w.read(said, o)
		fits = w.observe(&r) && fits
		if o.Status == http.StatusUnauthorized {
			w.Unauthorized++
		}
	}
	if len(c.Windows) > len(o.Report.Windows) {
		c.Windows = slices.DeleteFunc(c.Windows, func(w Window) bool {
			return w.At < o.ticket.sent && (!w.Known || !w.Reset.known() && o.now.Sub(w.At) > unmentionedLife)
		})
	}
	return fits
}
