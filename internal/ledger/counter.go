package ledger

import (
	"slices"

	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/internal/window"
	"github.com/headroom/headroom/quota"
)

const (
	// maxFamilies is how many kinds of route must agree to show that a counter is
	// for all of them.
	maxFamilies = 12
)

// A Counter is one count that a server keeps for an account, over one or more
// windows.
type Counter struct {
	Name    string
	Windows []window.Window
	// Out requests are in flight, and cost Flying. Ended is the cost of all that
	// have ended and may have been counted, since the first reply came at Born.
	Out           int
	Flying, Ended Cost
	Born          Time
	// SentAt is when the last request that may have spent quota was sent, and
	// BackgroundAt the last that left a reserve. DoneAt is when the last ended.
	SentAt, BackgroundAt, DoneAt Time
	// Route is the route of the last reply with a count, and Families the kinds of
	// route that have had one.
	Route    uint32
	Families [maxFamilies]uint8

	Outlier Outlier
	Silence Silence
	Probe   Probe
	// Log is nil without [Rules.EachCounter].
	Log *window.Log
}

// costOf returns what a request draws. A stated cost is in the server's unit,
// which is requests unless it counts something else.
func (c *Counter) costOf(r *Request) Cost {
	if r.Stated && !c.weighs() {
		return Cost{Calls: r.Cost.Exact, Exact: r.Cost.Exact}
	}
	return r.Cost
}

func (c *Counter) weighs() bool {
	for i := range c.Windows {
		if c.Windows[i].Scale != nil {
			return true
		}
	}
	return false
}

// check merges into wait whatever on this counter holds the request.
func (c *Counter) check(now Time, r *Request, l *Ledger, rules *Rules, wait *Wait) {
	var own Wait
	cost, flying := c.costOf(r), l.flying(c)
	mustProbe := c.Probe.Asked == 0
	for i := range c.Windows {
		w := &c.Windows[i]
		need, flying := w.Draw(&cost), w.Draw(&flying)
		if r.Rivals == 0 && w.HasPlenty(need+flying+mostReserved(r, w)) {
			continue
		}
		if d := (demand{r, c, w, now, need, flying}); !c.Silence.frees(&d) && d.check(&own) {
			c.Probe.ask(w.Reset.Hi)
			mustProbe = true
		}
	}
	if c.isSilent() && len(l.Blocks) == 0 {
		own = c.scout(now, r)
	}
	switch {
	case !own.Applies():
		if !mustProbe || c.Probe.Answered || r.Hurried(now) {
			return
		}
		foreground := isForeground(r, l)
		if foreground && !rules.Fixed && c.comesAlone(r) {
			return
		}
		if own = c.Probe.check(now, foreground); !own.Applies() {
			return
		}
	case own.Reason != quota.ReasonWindow || !own.Firm:
	case own.Until.Sub(now) > traffic.Distant && now.Sub(max(c.SentAt, c.DoneAt)) >= traffic.TestInterval:
		return
	case own.Until.Sub(now) > window.ResetSlack && c.Families[0] != 0 && c.isUnseen(r, rules):
		// The count is only a guess for this route, so one request goes to see.
		if next := c.SentAt.Add(traffic.BlindPause); c.Out > 0 && now < next {
			own = Wait{Reason: quota.ReasonProbe, Until: next}
		} else {
			return
		}
	}
	if !own.Firm && own.Until <= now {
		own.Until = now.Add(traffic.BlindPause) // It waits for a reply, which may hang.
	}
	own.Part, own.Unauthorized = traffic.Part{Kind: traffic.OnCounter, Name: c.Name}, c.unauthorized()
	if own.Reason != quota.ReasonProbe && c.isUnseen(r, rules) {
		own.Part.ID = uint32(familyMark(r.Route)) // It may get to test the count.
	}
	wait.Merge(own)
}

// isForeground reports whether someone is likely to be waiting for the request.
func isForeground(r *Request, l *Ledger) bool { return !r.Background && l.laneFor(r) == "" }

func (c *Counter) take(now Time, r *Request, l *Ledger, rules *Rules, t *Ticket) {
	flying := l.flying(c)
	t.Counter, t.Cost, t.Before, t.Ended = c.Name, c.costOf(r), c.Ended.Plus(c.Flying), c.Ended
	isUnknown := c.Probe.Asked == 0
	for i := range c.Windows {
		w := &c.Windows[i]
		d := demand{Request: r, counter: c, window: w, now: now}
		d.need = w.Draw(&t.Cost)
		d.flying = w.Draw(&flying)
		isUnknown = d.take(t) || isUnknown
	}
	if t.Test && !rules.Fixed {
		c.seeFamily(r.Route) // It gets one test.
	}
	t.Bunched, c.SentAt = now.Sub(c.SentAt) < crowdGap/2, now
	if c.isSilent() {
		c.measurePool(now, r, t)
	}
	if isUnknown {
		c.Probe.take(now, r, t, isForeground(r, l))
	}
	l.holdCounter(r.Owner, c, 1, t.Cost)
}

// familyMark returns a route's family as a byte that is not zero.
func familyMark(r Route) uint8 { return uint8(r.Family%255) + 1 }

func (c *Counter) seeFamily(r Route) {
	own := familyMark(r)
	for i := range c.Families {
		if mark := &c.Families[i]; *mark == 0 || *mark == own {
			*mark = own
			return
		}
	}
}

// isUnseen reports whether nothing has shown that a request draws on this counter.
func (c *Counter) isUnseen(r *Request, rules *Rules) bool {
	return !rules.Fixed && r.Counter == "" && !r.WasRefused && c.Families[maxFamilies-1] == 0 &&
		!slices.Contains(c.Families[:], familyMark(r.Route))
}

func (c *Counter) window(name string) *window.Window {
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
	for i := range c.Windows {
		if w := &c.Windows[i]; w.Left-w.Doubt <= w.Limit/4 {
			until = max(until, w.Reset.Hi)
		}
	}
	return until
}
