package ledger

import (
	"slices"
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// A wait longer than any daily window may be the server's mistake, so one
	// request goes every scoutInterval to see whether it is real.
	distant       = 25 * time.Hour
	scoutInterval = time.Hour
	// clockStep is how far in the future a reply shows that the clock was set back.
	clockStep = time.Minute
)

// A Counter is one count that a server keeps for an account, over one or more
// windows.
type Counter struct {
	Name    string   `json:"name,omitzero"`
	Windows []Window `json:"windows,omitempty"`
	// Done is how many requests have ended, the last of them at DoneAt.
	Done   int  `json:"done,omitzero"`
	DoneAt Time `json:"done_at,omitzero"`
	// SentAt is when the last request that may have spent quota was sent.
	SentAt Time `json:"sent_at,omitzero"`
	// BackgroundAt is when the last Background request was sent.
	BackgroundAt Time `json:"background_at,omitzero"`
	// Route is the route of the last reply that was counted.
	Route uint32 `json:"route,omitzero"`
	// Rate is about how many requests were served in the second before DoneAt.
	Rate float32 `json:"rate,omitzero"`

	Probe   Probe   `json:"probe,omitzero"`
	Silence Silence `json:"silence,omitzero"`
	Stray   Stray   `json:"stray,omitzero"`
	Block   *Block  `json:"block,omitempty"`
	Pace    *Pace   `json:"pace,omitempty"`
}

// check merges into wait whatever on this counter holds the request.
func (c *Counter) check(now Time, r *Request, l *Ledger, wait *Wait) {
	if c.DoneAt.Sub(now) > clockStep {
		*c = Counter{Name: c.Name} // None of its times can be trusted.
	}
	var own Wait
	c.checkLimits(now, r, l, &own)
	if c.scouts(now, &own) {
		return
	}
	if !own.Applies() && !r.hurried(now) {
		if !c.Probe.Answered {
			own = c.Probe.check(now, isForeground(r, l))
		}
		if !own.Applies() && c.Pace != nil {
			own = c.Pace.check(now, r)
		}
	}
	if !own.Firm && own.Until <= now {
		own.Until = 0 // Only a reply can end it now.
	}
	if own.Applies() {
		own.Part.Counter, own.Unauthorized = c.Name, c.unauthorized()
		wait.Merge(own)
	}
}

// checkLimits sets wait to what the server has said that holds the request.
func (c *Counter) checkLimits(now Time, r *Request, l *Ledger, wait *Wait) {
	if c.Block != nil {
		*wait = c.Block.check(now, r)
	}
	d := demand{Request: r, now: now, flying: l.Flights.on(c.Name), counter: c}
	uncounted := c.Silence.covers(r.Route) && slices.ContainsFunc(c.Windows, func(w Window) bool { return w.Reset.Span <= shortWait })
	for i := range c.Windows {
		w := &c.Windows[i]
		if w.isOver(now, d.flying) {
			c.Probe.ask(w.lapse())
		}
		if !uncounted || w.isSpent(now) {
			if own := w.check(&d); own.Applies() {
				own.Window = w.Name
				wait.Merge(own)
			}
		}
	}
}

func (c *Counter) scouts(now Time, wait *Wait) bool {
	return wait.Firm && wait.Reason != quota.ReasonReserve && wait.Until.Sub(now) > distant &&
		now.Sub(max(c.SentAt, c.DoneAt)) >= scoutInterval
}

// isForeground reports whether someone is likely to be waiting for the request.
func isForeground(r *Request, l *Ledger) bool { return !r.Background && l.laneFor(r) == "" }

func (c *Counter) take(now Time, r *Request, l *Ledger, t *Ticket) {
	t.Counter, t.done = c.Name, serial(c.Done)
	if b := c.Block; b != nil {
		t.scout, t.first, b.Tested = now < b.Until, !b.Tested, true
	}
	flying := l.Flights.on(c.Name)
	for i := range c.Windows {
		w := &c.Windows[i]
		t.scout = t.scout || w.Said == 0 && w.isSpent(now)
		t.dripped = t.dripped || w.Known && w.Said-int(w.Doubt) <= flying && w.left(now) > flying
		w.Others.sent(1)
		w.Ordinary += int32(oneIf(!r.Background))
	}
	c.SentAt = now
	if r.Background {
		c.BackgroundAt = now
	}
	c.Probe.take(now, r, t, isForeground(r, l))
	c.Silence.take(r.Route)
	if c.Pace != nil && c.Pace.take(now, r) {
		c.Pace = nil
	}
}

func (c *Counter) window(name string) *Window {
	for i := range c.Windows {
		if c.Windows[i].Name == name {
			return &c.Windows[i]
		}
	}
	return nil
}

// unauthorized returns the number of 401s if they spent a quarter of a window.
func (c *Counter) unauthorized() (n int) {
	for i := range c.Windows {
		if w := &c.Windows[i]; w.Limit > 0 && 4*int(w.Unauthorized) >= w.Limit {
			n = max(n, int(w.Unauthorized))
		}
	}
	return n
}

func (c *Counter) keepUntil() Time {
	until := max(c.DoneAt, c.SentAt)
	if c.Block != nil {
		until = max(until, c.Block.Until)
	}
	if c.Pace != nil {
		until = max(until, c.Pace.lapsesAt())
	}
	for i := range c.Windows {
		if w := &c.Windows[i]; w.Known && w.Said-int(w.Doubt) <= w.Limit/4 {
			until = max(until, w.end())
		}
	}
	return until
}

func (c *Counter) appendBalances(all []Balance, now Time) []Balance {
	blocked := c.Block != nil && now < c.Block.Until
	if blocked && c.window(c.Block.Window) == nil {
		all = append(all, Balance{Counter: c.Name, Window: c.Block.Window, Remaining: quota.Count{Known: true}, Reset: c.Block.Until})
	}
	for i := range c.Windows {
		w := &c.Windows[i]
		b := Balance{Counter: c.Name, Window: w.Name, Limit: quota.Count{N: w.Limit, Known: w.Limit > 0}}
		switch {
		case blocked && w.Name == c.Block.Window:
			b.Remaining, b.Reset = quota.Count{Known: true}, c.Block.Until
		case w.Known && (!w.Reset.known() || now < w.end()):
			b.Remaining, b.Reset = quota.Count{N: w.Said, Known: true}, w.end()
		}
		all = append(all, b)
	}
	return all
}
