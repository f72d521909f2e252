package ledger

import (
	"slices"
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// When a refusal names no wait, the first is firstGuess, and each refusal
	// in a row doubles it up to longestGuess.
	firstGuess   = 500 * time.Millisecond
	longestGuess = time.Minute
	// retryPatience is how many guesses long a refused call waits. It has one
	// retry, so it is better that another call tests the guess.
	retryPatience = 4
	// shortestPause follows any refusal, even one that says to retry at once.
	shortestPause = 250 * time.Millisecond
	// resetSlack is how far two rounded statements of one reset can be apart.
	resetSlack = 2 * time.Second
)

// A Block is the wait that follows a refusal. It lasts until a request is served.
type Block struct {
	Until Time `json:"until"`
	// RetryAt is when calls that were refused may go; never before Until.
	RetryAt Time   `json:"retry_at"`
	Window  string `json:"window,omitzero"`
	// Counted is set if it is about a window, as far as the reply shows.
	Counted bool `json:"counted,omitzero"`
	// Tested is set once a request has gone after it.
	Tested bool `json:"tested,omitzero"`
	// Strikes is how many times in a row the wait proved too short.
	Strikes int `json:"strikes,omitzero"`
}

func (b *Block) wait() Wait {
	return Wait{Reason: quota.ReasonRefused, Window: b.Window, Counted: b.Counted, Until: b.Until, Firm: true}
}

func (b *Block) check(now Time, r *Request) Wait {
	wait := b.wait()
	switch {
	case now < b.Until:
		return wait
	case r.WasRefused && now < b.RetryAt && !r.hurried(now):
		wait.Until, wait.Firm = b.RetryAt, false
		return wait
	}
	return Wait{}
}

// padded returns a wait that outlasts the given one however it was rounded, and
// also if the server is a little optimistic.
func padded(d quota.Delay) time.Duration {
	return max(shortestPause, d.In+min(time.Second, d.Step+d.In/20+50*time.Millisecond))
}

// refuse begins or extends the block, and returns it as a wait.
func (c *Counter) refuse(o *outcome) Wait {
	b := c.Block
	if b == nil {
		b = &Block{}
		c.Block = b
	} else if o.ticket.sent >= b.Until {
		// If others went before it and were not refused, the wait was long enough.
		b.Strikes, b.Tested = (b.Strikes+1)*oneIf(o.ticket.first), false
	}
	b.Tested = b.Tested && !o.ticket.scout
	spent := c.spentWindow(o)
	until, retryAt := c.blockEnd(o, spent)
	if o.ticket.scout || until > b.Until {
		b.Until, b.Window = until, nameRefusal(o, spent)
		b.Counted = spent != nil || len(o.Report.Windows) == 0 && o.Report.RetryAfter.Known
	}
	b.RetryAt = max(b.Until, retryAt)

	if spent != nil {
		spent.refuse(o, b.Until)
	} else if !c.explains(o) {
		c.slowDown(o, b.Until)
	}
	c.Probe.ask(b.Until)
	wait := b.wait()
	wait.Unauthorized = c.unauthorized()
	return wait
}

// blockEnd returns when calls may go after a refusal, and when those on their
// only retry may.
func (c *Counter) blockEnd(o *outcome, spent *Window) (until, retryAt Time) {
	guess := doubled(firstGuess, c.Block.Strikes, longestGuess)
	if until = c.statedEnd(o, spent); until != 0 {
		if c.Block.Strikes > 0 {
			until = max(until, o.now.Add(guess))
		}
		return until, until
	}
	patience := min(retryPatience*guess, 2*longestGuess)
	if c.Pace != nil {
		patience = max(patience, c.Pace.Drought)
	}
	return o.now.Add(guess), o.now.Add(patience)
}

// spentWindow returns the window that a refusal is about, if we can tell: the
// last to reset of those that it shows empty, or, when it shows no counts, the
// one whose reset matches its wait.
func (c *Counter) spentWindow(o *outcome) (spent *Window) {
	for i := range o.Report.Windows {
		said := &o.Report.Windows[i]
		w := c.window(said.Name)
		if w == nil || !isCount(said) || said.Remaining.N > 0 {
			continue
		}
		r := w.read(said, o)
		if isLate := o.overlap > 0 && w.Reset.isAfter(&r); !isLate && (spent == nil || w.end() > spent.end()) {
			spent = w
		}
	}
	if after := o.Report.RetryAfter; after.Known && len(o.Report.Windows) == 0 {
		at := o.now.Add(after.In)
		for i := range c.Windows {
			if w := &c.Windows[i]; w.Known && at >= w.Reset.Lo.Add(-resetSlack) && at <= w.Reset.Hi.Add(resetSlack) {
				return w
			}
		}
	}
	return spent
}

// statedEnd returns when the server says that calls will be served, or zero.
// Retry-After outranks a reset, unless it is about the same or has proved wrong.
func (c *Counter) statedEnd(o *outcome, spent *Window) (until Time) {
	for i := range o.Report.Windows {
		if w := o.Report.Windows[i]; IsEmpty(w) && w.Reset.Known && w.Reset.In > 0 {
			until = max(until, o.now.Add(padded(w.Reset)))
		}
	}
	after := o.Report.RetryAfter
	if !after.Known {
		if until == 0 && spent != nil && spent.end() > o.now {
			return spent.end()
		}
		return until
	}
	asked := o.now.Add(padded(after))
	if until > asked && (until.Sub(asked) <= resetSlack || c.Block.Strikes > 0 && spent != nil && spent.Refill.Kind != Bucket) {
		return until
	}
	return asked
}

// explains reports whether the count accounts for a refusal that names no
// window: it shows a pause, or the count was unknown when the request went.
func (c *Counter) explains(o *outcome) bool {
	return slices.ContainsFunc(o.Report.Windows, IsEmpty) || len(o.Report.Windows) == 0 && len(c.Windows) > 0 && o.ticket.probe && c.Pace == nil
}

// refuse empties the window until the block ends, and unlearns whatever
// shortcut led to the refusal.
func (w *Window) refuse(o *outcome, until Time) {
	switch t := o.ticket; {
	case w.shared(o.now):
	case t.dripped:
		w.Refill.disprove()
	case t.probe && w.Rounding == Up && w.Reset.Grid != 0:
		w.Rounding, w.Refill = Down, Refill{}
		w.Reset.Life += time.Second
	case t.probe && w.Reset.Ended != 0 && t.sent.Sub(w.Reset.Ended) < resetSlack:
		w.Rounding = Late
	case w.left(o.now) > o.flying+1 && w.Unit == quota.Requests:
		w.Others.SeenAt = o.now
	}
	// A bucket has something back long before it is full.
	if w.Refill.Kind == AtReset && !o.fixed && until.Sub(o.now) < w.Reset.Lo.Sub(o.now)/2 {
		w.Refill.become(Bucket)
	}
	w.Known, w.Said, w.At, w.Refill.Every = true, 0, o.now, 0
	if !w.Reset.known() && !o.Report.RetryAfter.Known {
		return // The block is only a guess at its reset.
	}
	w.Reset.Lo, w.Reset.Hi, w.Reset.Due, w.Reset.Trial = min(w.Reset.Lo, until), until, 0, 0
}

// nameRefusal returns the name of the window that a refusal is about.
func nameRefusal(o *outcome, spent *Window) string {
	after := o.Report.RetryAfter
	switch {
	case spent != nil && spent.Name != "":
		return spent.Name
	case o.Window != "":
		return o.Window
	case spent == nil && after.In > time.Hour && (time.Duration(o.now)+after.In+resetSlack)%day < 2*resetSlack:
		return "day" // It ends at midnight, and no hourly window is that long.
	}
	return ""
}
