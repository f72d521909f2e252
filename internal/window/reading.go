package window

import (
	"time"

	"github.com/headroom/headroom/quota"
)

// A Reading is one reply's word on one window. Amounts are in the window's unit.
type Reading struct {
	*quota.Window
	// Sent is when the request went, and Now when its reply came.
	Sent, Now Time
	// Own is what the request drew. Overlap is what other requests that ended in
	// the meantime drew, any of which the server may have counted after it.
	Own, Overlap int
	// Flying is what is still in flight, and Later what was sent after this one.
	Flying, Later int
	// Fixed is set if quota is known to return only at a reset.
	Fixed   bool
	Refused bool
	// Bunched is set if the request may have overtaken those just before it.
	Bunched bool

	// The reset lies between lo and hi, which are zero if none was given.
	lo, hi Time
}

func (r *Reading) left() int { return r.Remaining.N }

// A relation is how a reading stands to what a window already knows.
type relation uint8

const (
	current relation = iota // of this window, as far as can be told
	next                    // of a later window
	earlier                 // of an earlier window, and overtaken
	unclear                 // of this window or the one before
	outlier                 // not of this count: from a cache, or another counter
)

// classify places a reading.
func (w *Window) classify(r *Reading) relation {
	reset := &w.Reset
	isAhead := r.Now < reset.Lo
	switch {
	case r.crossesMidnight():
		return earlier
	case w.At == 0:
		return next
	case r.Sent < reset.Began && reset.isAfter(r):
		return earlier
	case r.Sent < reset.Began && r.hi != 0 && r.lo <= reset.Began && r.left() < w.Left:
		return unclear
	case !isAhead && r.Fixed && r.endsTooSoon(w):
		return outlier
	case !isAhead && (reset.isBefore(r) || reset.Hi != 0 && r.Sent >= reset.Hi && w.At < reset.Hi):
		return next
	case reset.isAfter(r) && r.Overlap > 0 && r.left() >= w.Left:
		return earlier
	case isAhead && r.Fixed && (reset.isAfter(r) || reset.isBefore(r)), isAhead && w.isTooMuch(r):
		return outlier
	}
	return current
}

// crossesMidnight reports whether a count is of the day before the one that its
// reset is of. That reset is worked out when the reply arrives, which can be
// after midnight though the request was counted before.
func (r *Reading) crossesMidnight() bool {
	return r.Length == 24*time.Hour && r.Reset.Absolute && r.Sent < r.Now.Add(r.Reset.In-r.Length) && r.left() < r.Limit.N/2
}

// endsTooSoon reports whether a low count has a reset that no window after this
// one could have. A cache replays such replies.
func (r *Reading) endsTooSoon(w *Window) bool {
	return w.Reset.isBefore(r) && r.hi < w.Reset.Lo.Add(w.Length.Longest-ResetSlack) && r.left() < w.Limit/2
}

// mayBeOvertaken reports whether the server may have counted the request before
// the one that gave the window its count.
func (r *Reading) mayBeOvertaken(w *Window) bool {
	return r.Sent < w.At || r.Sent == w.At && r.Overlap > 0
}

// isTooMuch reports whether a count is higher than any refill since the last explains.
func (w *Window) isTooMuch(r *Reading) bool {
	gain := r.left() - r.Overlap - w.Left
	if gain <= 0 || w.Scale != nil || w.Drips() {
		return false
	}
	if r.mayBeOvertaken(w) {
		gain -= r.Flying
		if w.Shared(r.Now) {
			return false
		}
	}
	if r.Fixed || w.Limit == 0 || w.Slides() {
		return r.Fixed && gain > 0
	}
	const allowance = 1.5 // for our estimate of the window's length
	elapsed := r.Now.Sub(w.At) + r.Now.Sub(r.Sent)
	return w.Left > 0 && float64(gain) > allowance*float64(w.Limit)*min(1, float64(elapsed)/float64(max(w.Length.Longest, 1)))
}

// Record enters a reading, unless that is an outlier.
func (w *Window) Record(r *Reading) (fits bool) {
	if r.Limit.Known && r.Limit.N != w.Limit {
		*w = New(r.Window)
	}
	w.Fixed = r.Fixed
	r.lo, r.hi = bounds(&r.Reset, r.Sent, r.Now, w.Length.Longest > Short)
	relation := w.classify(r)
	if relation == outlier {
		w.Refund(r.Now, r.Sent, r.Own, r.Flying)
		return false
	}
	if w.Models != nil && !r.Refused {
		w.Models.Log.End(r.Now, r.Sent, r.Own, r.Flying, w.Limit)
	}
	switch relation {
	case unclear:
		w.Doubt += r.Own
	case next:
		w.open(r)
		w.learn(r, true)
	case current:
		w.follow(r)
		w.learn(r, false)
	}
	if w.Drips() {
		w.Models.Drip.raise(r.Now, w.Counted(r.Flying), w.Limit)
	}
	if w.isCarried() {
		w.Models.awaitCarry(w, r)
	}
	return true
}

// learn passes on a reading that the core has taken, and that opens a window or not.
func (w *Window) learn(r *Reading, opens bool) {
	w.Asked = max(w.Asked, r.Sent)
	w.Length.record(r)
	w.Fit.record(r, w.Length.Longest)
	if w.Models == nil && w.Limit > 0 && (w.Left < w.Limit/2 || w.Fit.isBucket()) {
		w.startModels(r.Now, r.Flying)
	}
	if w.Models != nil && !r.Fixed {
		w.Models.record(w, r, opens)
	}
}

// open starts a window with its first reading.
func (w *Window) open(r *Reading) {
	doubt := r.Overlap
	if w.At != 0 && w.Reset.isBefore(r) {
		doubt = min(doubt, w.Doubt) // Every count so far was of an earlier window.
	}
	if w.At != 0 {
		w.Reset.Began = min(r.Now, w.Reset.Hi)
	}
	w.Left, w.At, w.Doubt = r.left(), r.Now, doubt
	w.Reset.Lo, w.Reset.Hi = r.lo, r.hi
	w.Unauthorized, w.Ordinary = 0, 0
	w.Others.open(r)
	if w.Fit.isRuledOut() && !w.isCarried() {
		w.Fit = Fit{}
	}
}

// follow takes a further reading. Either its request was the last to be counted,
// or at most those that overlapped it came after, so two bounds hold.
func (w *Window) follow(r *Reading) {
	if w.Scale == nil {
		w.Others.record(r, w.At)
	}
	// A long window that does not slide is the same for as long as its count falls.
	w.Reset.record(r, w.Length.Longest > Short && r.left() < w.Left && !w.Slides())
	switch {
	case r.left() <= w.Left:
		w.Left, w.At, w.Doubt = r.left(), r.Now, min(w.Doubt, r.Overlap)
	case r.left()-r.Overlap > w.Left-w.Doubt && !r.mayBeOvertaken(w):
		w.Left, w.At, w.Doubt = r.left(), r.Now, r.Overlap
	}
}
