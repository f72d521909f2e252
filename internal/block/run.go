package block

import (
	"time"

	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/internal/window"
)

// A Run is the requests from the end of one wait to the refusals that begin the next.
type Run struct {
	Began Time
	Sent  int
	// Unseen is how long before it began the allowance may have been regaining.
	Unseen time.Duration
	// Outside is how many went meanwhile that the block does not cover.
	Outside int
	// BeganEmpty is set if it followed a wait, and Before is how many the run before that
	// sent. Most is the most that any earlier run had served.
	BeganEmpty   bool
	Before, Most int
	// The first to be refused went at StopAt, at StopPlace in the counter's order,
	// and was told to wait for Wait. Beside others were in flight.
	StopAt    Time
	StopPlace int
	Wait      time.Duration
	Beside    int
	// Due is when that wait ends if it was rounded up, and zero if none was stated.
	Due Time
	// Crowded is set if that was for concurrency, and Unstated if it named no wait.
	Crowded, Unstated bool
	// Of those in flight then, Refusals were refused, and Passed went after the
	// first and were served.
	Refusals, Passed int
	// Owed is how many of the calls that were refused, then or since, still have their retry.
	Owed int
}

func (r *Run) stop(o *outcome, out int) {
	after := o.Report.RetryAfter
	r.StopAt, r.StopPlace, r.Wait, r.Beside = o.Ticket.Sent, o.Ticket.Before.Calls, after.In+after.Step, out
	r.Crowded, r.Unstated, r.Refusals = o.Report.Crowded || o.Lane != "", !after.Known, 1
	if after.In > 0 {
		r.Due = o.Now.Add(after.In)
	}
}

// areFew reports whether so many refusals together can be by chance. More can, of
// many in flight, if the last wait was followed by a long run.
func (r *Run) areFew() bool {
	const few, part = 2, 8
	return r.Refusals <= few || r.BeganEmpty && r.Refusals <= few+min(r.Beside, r.Sent/2)/part
}

// isStray reports whether the refusals may be about their own calls: they are few
// and far apart, or many that came after them were served. A limit, unlike chance,
// refuses after about the same number of calls each time. If chance has misled us
// before, only refusals that come thick and fast are no strays.
func (r *Run) isStray(wary bool) bool {
	const apart, alike = 20, 16
	isRegular := r.Passed == 0 && max(r.Sent-r.Before, r.Before-r.Sent) <= 1+r.Before/alike && r.StopAt.Sub(r.Began) <= window.Short
	isApart := r.Sent+r.Before > apart && !isRegular || wary && r.Sent+r.Before > tellingRun
	return r.areFew() && r.isBrief() && (r.Passed >= 3*r.Refusals || isApart)
}

// isExact reports whether the wait was stated in parts of a second.
func (r *Run) isExact() bool { return r.Due != 0 && r.Wait%time.Second != 0 }

func (r *Run) isBrief() bool { return r.Wait <= traffic.BriefWait }

// servedBeside returns how many were in flight and served when it was refused.
func (r *Run) servedBeside() int { return max(1, r.Beside-r.Refusals+1) }
