package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

// recent is how long a count is good for when it had plenty left. Buckets
// report a reset moments away, and probing after each would slow every call.
const recent = 3 * time.Second

// A Window is what we know of one allowance. Its promise is that Said, less
// Doubt and the requests in flight, is never more than the server would serve
// to a sole consumer, in whatever order replies arrive.
type Window struct {
	Name string `json:"name,omitzero"`
	// Limit is zero when unknown.
	Limit int `json:"limit,omitzero"`
	// Said is the lowest count reported since the last refill, and At is when.
	// It means nothing unless Known is set.
	Said int  `json:"said,omitzero"`
	At   Time `json:"at,omitzero"`
	// Doubt is how many requests have ended that Said may not include.
	Doubt int32 `json:"doubt,omitzero"`
	// Unauthorized is how many requests in this window got a 401.
	Unauthorized int32      `json:"unauthorized,omitzero"`
	Known        bool       `json:"known,omitzero"`
	Unit         quota.Unit `json:"unit,omitzero"`

	Rounding Rounding `json:"rounding,omitzero"`
	Reset    Reset    `json:"reset,omitzero"`
	Refill   Refill   `json:"refill,omitzero"`
	Others   Others   `json:"others,omitzero"`
}

// A reading is one reply's word on one window.
type reading struct {
	*outcome
	*quota.Window
	left int
	// The reset lies between lo and hi, which are zero if none was given.
	lo, hi Time
}

func newReading(w *quota.Window, o *outcome) reading {
	r := reading{outcome: o, Window: w, left: w.Remaining.N}
	if d := w.Reset; d.Known {
		r.lo, r.hi = o.ticket.sent.Add(d.In-d.Step), o.now.Add(d.In+d.Step)
		switch {
		case !d.Absolute || d.Step != time.Second:
		case d.In%time.Second == 0:
			r.lo = r.lo.Add(-d.Step) // It was measured from Date, which is rounded too.
		case d.In > briefWindow+d.Step:
			// Clocks can differ by most of a second without Date showing it.
			r.hi = o.now.Add((d.In + time.Second - 1).Truncate(time.Second) + d.Step)
		}
	}
	return r
}

// predates reports whether a count is of the day before the one that its reset
// is of. That reset is worked out when the reply arrives, which can be after
// midnight though the request was counted before.
func (r *reading) predates() bool {
	began := r.now.Add(r.Reset.In - r.Length)
	return r.Reset.Absolute && r.Length == 24*time.Hour && r.ticket.sent < began && r.left < r.Limit.N/2
}

// opens reports whether the request was the first of its window.
func (r *reading) opens() bool { return r.Limit.Known && r.left == r.Limit.N-1 }

// end returns when the window has surely reset, or zero if that is unknown.
func (w *Window) end() Time {
	if w.Rounding != Late || !w.Reset.known() {
		return w.Reset.end()
	}
	// Such a server has nothing at the reset itself, but soon has one request's worth.
	return w.Reset.Hi.Add(w.Reset.Span / time.Duration(max(w.Limit, 10)))
}

// left returns how many more requests the server will count, those in flight included.
func (w *Window) left(now Time) int {
	return w.Refill.left(w, w.Said-int(w.Doubt), now)
}

// isSpent reports whether the window is empty until a known time.
func (w *Window) isSpent(now Time) bool { return w.Known && w.Reset.known() && w.left(now) <= 0 }

func (w *Window) isOver(now Time, flying int) bool {
	// Where quota comes back bit by bit, a request in flight may have taken the
	// one that the reset promised.
	if !w.Known || !w.Reset.known() || now < w.end() || flying > 0 && w.Refill.isActive() {
		return false
	}
	return now.Sub(w.At) > recent || w.Limit == 0 || w.left(now) <= w.Limit/2
}

// lapse forgets the count of a window that is over, and returns when it ended.
func (w *Window) lapse() Time {
	if w.Rounding == Untried && w.Said == 0 {
		w.Rounding = Wanted
	}
	w.Reset.close(w.end())
	w.Refill.WhenFull = 0
	w.Known, w.Said, w.Doubt, w.Unauthorized = false, 0, 0, 0
	return w.Reset.Ended
}

// observe enters a reading, unless it cannot be about this window as it stands:
// it is then from a cache, or from another counter.
func (w *Window) observe(r *reading) (fits bool) {
	if w.Known && r.Limit.Known && r.Limit.N != w.Limit {
		*w = Window{Name: w.Name}
	}
	if r.predates() {
		return true
	}
	if w.Known {
		w.Rounding.judge(&w.Reset, r, r.left >= w.Said)
	}
	if w.Rounding == Up && r.hi != 0 && !r.Reset.Absolute {
		r.hi = r.now.Add(r.Reset.In)
	}
	w.Refill.Log.add(r.now, 1)
	w.Refill.see(w, r)
	if fits = w.enter(r); fits {
		w.Reset.spend(r.now, w.Limit-w.Said)
	}
	return fits
}

// enter works out whether a reading is of this window, the last or the next.
func (w *Window) enter(r *reading) (fits bool) {
	before := r.now < w.Reset.Lo // the reset has surely not come
	later := r.hi != 0 && w.Reset.known() && r.lo > w.Reset.Hi
	earlier := r.hi != 0 && r.hi < w.Reset.Lo
	switch {
	case r.ticket.sent < w.Reset.Ended && r.lo <= w.Reset.Ended:
		// It is about the last window, or it is too late to tell.
		if !earlier && w.Unit == quota.Requests {
			w.Doubt++
		}
	case r.fixed && !w.Known && r.hi != 0 && r.hi < w.Reset.Ended.Add(w.Reset.Span-resetSlack) && r.left < w.Limit/2:
		return false // No window that began after the last can end so soon.
	case !w.Known:
		w.open(r, int32(r.overlap))
	case later && !before:
		w.open(r, w.Doubt) // The server counted it after all that we have seen.
	case earlier && r.overlap > 0:
		return r.left >= w.Said // It was overtaken, unless it has less left.
	case r.fixed && before && (earlier || later):
		return false
	case r.left <= w.Said:
		w.fall(r, before)
	default:
		return w.rise(r, before)
	}
	return true
}

// open starts a window with its first reading.
func (w *Window) open(r *reading, doubt int32) {
	if w.Known {
		w.Reset.close(min(r.now, w.Reset.Hi))
	}
	w.Known, w.Unit, w.Limit, w.Unauthorized = true, r.Unit, max(0, r.Limit.N), 0
	if r.Unit != quota.Requests {
		doubt = 0
	}
	w.Said, w.Doubt, w.At = r.left, min(doubt, int32(r.overlap)), r.now
	w.Refill.see(w, r)
	w.Refill.open(w, r)
	w.Refill.count(r)
	w.Reset.open(r, &w.Rounding)
	w.Others.open(r)
}

// fall enters a count that is no higher than the last.
func (w *Window) fall(r *reading, before bool) {
	fell := r.left < w.Said-int(w.Doubt) && !r.ticket.dripped
	if w.Unit == quota.Requests {
		w.Others.observe(r, w.At)
		w.Refill.count(r)
	}
	switch {
	case w.Refill.Kind == Bucket:
		w.Reset.move(r)
	case r.overlap > 0 && w.Reset.Span <= shortWindow && w.Limit > 0 && int(w.Reset.Spent) >= w.Limit-r.left:
		// The count does not include all of ours, so they straddled a reset.
		w.Reset.widen(r)
	case before || fell && r.overlap == 0:
		w.Reset.narrow(r, w.Rounding != Late)
	default:
		// Quota may have come back unseen, and the reset moved on with it.
		w.Reset.widen(r)
	}
	w.Said, w.Doubt, w.At = r.left, min(w.Doubt, int32(r.overlap)), r.now
}

// rise enters a count that is higher than the last. That proves a refill only
// if the request was sent after the last count arrived.
func (w *Window) rise(r *reading, before bool) (fits bool) {
	gain := r.left - r.overlap - w.Said
	overtaken := r.overlap > 0 && r.ticket.sent <= w.At
	switch {
	case before && !overtaken && gain > w.couldRefill(r),
		before && !w.shared(r.now) && gain-r.flying > w.couldRefill(r):
		return false
	case gain <= 0 || overtaken:
		w.Doubt += int32(b2i(w.Refill.drips()))
	case w.Reset.known() && !before && (w.Refill.Kind != SlidingCounter || r.hi.Sub(w.Reset.Hi) > w.Reset.Span/2):
		w.open(r, int32(r.overlap))
	default:
		w.Said, w.At = r.left, r.now
		if w.Unit == quota.Requests {
			w.Doubt = int32(r.overlap)
			w.Others.observe(r, w.At)
			w.Refill.rose(w, r)
			w.Refill.count(r)
		}
		w.Reset.move(r)
	}
	return true
}

// couldRefill returns the most that can have trickled back since the last count.
func (w *Window) couldRefill(r *reading) int {
	switch {
	case r.fixed:
		return 0
	case w.Limit == 0 || w.Unit != quota.Requests:
		return r.left
	}
	const allowance = 1.5 // for our estimate of the window's length
	elapsed := r.now.Sub(w.At) + r.now.Sub(r.ticket.sent)
	return int(allowance * float64(w.Limit) * min(1, float64(elapsed)/float64(max(w.Reset.Span, time.Millisecond))))
}

func (w *Window) shared(now Time) bool { return w.Others.present(now, w.Reset.Span) }

func b2i(b bool) int {
	if b {
		return 1
	}
	return 0
}
