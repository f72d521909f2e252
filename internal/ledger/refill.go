package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

// A window with no more than one part in drainedPart left is nearly empty.
const drainedPart = 5

// A Refill is what we know of quota that comes back before the reset. Without
// it an empty window is waited out, which is safe under every algorithm.
type Refill struct {
	Kind RefillKind `json:"kind,omitzero"`
	// Every is a time in which at least one request comes back, if quota drips.
	Every time.Duration `json:"every,omitzero"`
	// WhenFull is a step more than the longest reset that was given with most
	// of the limit left, or zero if the window was not seen full.
	WhenFull time.Duration `json:"when_full,omitzero"`
	// Log is our recent requests, if Kind is SlidingLog.
	Log *Log `json:"log,omitempty"`
}

// A RefillKind is a way in which quota comes back.
type RefillKind uint8

// The kinds of refill.
const (
	// AtReset is assumed until the server shows otherwise.
	AtReset RefillKind = iota
	// Bucket refills steadily, and its reset is when it will be full.
	Bucket
	// SlidingCounter gives back the last window's requests in the course of this one.
	SlidingCounter
	// SlidingLog gives back each request one window after it was made.
	SlidingLog
	// Disproved is a server that looked like one of those, and then refused.
	Disproved
)

func (f *Refill) drips() bool { return f.Every > 0 && (f.Kind == Bucket || f.Kind == SlidingCounter) }

func (f *Refill) isActive() bool { return f.drips() || f.Log != nil }

// left returns what is left in w, given what the last count left.
func (f *Refill) left(w *Window, counted int, now Time) int {
	switch {
	case f.drips():
		return min(w.Limit-int(w.Doubt), counted+int(max(0, now.Sub(w.At))/f.Every))
	case f.Log != nil && !w.shared(now):
		return max(counted, w.Limit-f.Log.counting(now))
	}
	return counted
}

// exceeds returns when more than n will be left in w, or zero if only its reset can tell.
func (f *Refill) exceeds(w *Window, n int) Time {
	switch {
	case f.drips() && n+int(w.Doubt) < w.Limit:
		return w.At.Add(f.Every * time.Duration(n+1+int(w.Doubt)-w.Said))
	case f.Log != nil && !w.shared(w.At):
		return f.Log.fallsBelow(w.Limit - n)
	}
	return 0
}

// isOpen reports whether the kind of refill is still to be learned from r.
func (f *Refill) isOpen(w *Window, r *reading) bool {
	return (f.Kind == AtReset || f.Kind == SlidingLog) && !r.fixed && r.hi != 0 && r.Unit == quota.Requests && r.Limit.N > 1 && !w.shared(r.now)
}

func (f *Refill) become(kind RefillKind) { f.Kind, f.Log = kind, nil }

// see looks at every reading. Only a bucket gives a longer reset when it is
// nearly empty than when it was nearly full.
func (f *Refill) see(w *Window, r *reading) {
	if f.Log != nil && !w.outlives(f.Log.Life, r.Reset.In, r) {
		f.Log = nil // What we took for its length was a part of a window on the clock.
	}
	f.Log.add(r.now, 1)
	switch missing := w.Limit - r.left; {
	case !f.isOpen(w, r):
	case r.now < w.Reset.Trial && r.left > w.Said && !r.opens() && r.isAlone():
		f.become(Bucket) // Some has come back, and sooner than any window could end.
	case !r.opens() && (r.Reset.In-r.Reset.Step)/time.Duration(max(missing, 1)) > f.WhenFull:
		f.WhenFull = 0 // A bucket would need less time than that for each request.
	case !r.opens() && w.rollsOver(r):
		f.WhenFull = 0
	case r.opens(), f.WhenFull != 0 && missing <= w.Limit/3:
		f.WhenFull = max(f.WhenFull, r.Reset.In+r.Reset.Step)
	case f.WhenFull != 0 && r.left <= w.Limit/drainedPart && r.Reset.In >= f.WhenFull:
		// Its reset moves with each request, and never by a whole window at once.
		taken := max(0, w.Said-r.left) + 1 + r.overlap
		f.WhenFull = 0
		if r.lo <= w.Reset.Hi.Add(scale(r.Reset.In, float64(taken)/float64(missing))) {
			f.become(Bucket)
		}
	}
}

// rollsOver reports whether a short reset has leapt in a moment while the count
// stood still, which a bucket's does not.
func (w *Window) rollsOver(r *reading) bool {
	return r.left >= w.Said && r.ticket.sent.Sub(w.At) < time.Second && r.Reset.In <= shortWindow && w.Reset.isBefore(r)
}

// open looks at a window's first reading, before its reset is entered. If the
// reset that we have just seen pass did not bring everything back, the window slides.
func (f *Refill) open(w *Window, r *reading) {
	span, missing := w.Reset.Span, w.Limit-r.left-r.flying-max(r.overlap, int(w.Doubt))
	if f.isOpen(w, r) && w.Reset.Ended != 0 && r.now.Sub(w.Reset.Ended) < max(span/3, time.Second) && missing > 1 {
		switch {
		case f.Kind == AtReset && r.left <= w.Limit/10 && r.Reset.In >= span*2/3:
			f.become(SlidingCounter) // It names a whole new window, and has nothing in it yet.
		case !r.Refused:
			f.Kind = SlidingLog
		}
	}
	if f.Kind == SlidingLog && f.Log == nil && !r.Refused && w.outlives(w.Reset.Life, max(span, r.Reset.In), r) {
		f.Log = &Log{Life: w.Reset.Life}
		f.Log.add(r.now, w.Limit-r.left+r.overlap)
	}
	if f.Kind != Bucket {
		f.measure(r, missing)
	}
}

// outlives reports whether life is as long as a window must be to have given
// this delay, in the way that r gives delays.
func (w *Window) outlives(life, delay time.Duration, r *reading) bool {
	if r.Length == 0 && !r.Reset.Absolute && w.Rounding != Up {
		return life > delay // It may have been rounded down.
	}
	return life+r.Reset.Step > delay
}

// isSameWindow reports whether a count that rose near the reset is more of a
// sliding counter's trickle.
func (f *Refill) isSameWindow(w *Window, r *reading) bool {
	return f.Kind == SlidingCounter && r.hi.Sub(w.Reset.Hi) <= w.Reset.Span/2
}

// rose notes a count that rose before the reset, and left that where it was.
func (f *Refill) rose(w *Window, r *reading) {
	if f.isOpen(w, r) && r.lo <= w.Reset.Hi && r.Reset.In < w.Reset.First+r.Reset.Step && w.Reset.Ended != 0 {
		f.become(SlidingCounter)
	}
}

// disprove answers a refusal of a request that should have found quota.
func (f *Refill) disprove() {
	next := Disproved
	if f.Kind == SlidingLog {
		next = SlidingCounter // The two look alike at a reset.
	}
	*f = Refill{Kind: next}
}

// count looks at a reading that has become the window's count.
func (f *Refill) count(r *reading) {
	if f.Kind == Bucket {
		f.measure(r, r.Limit.N-r.left)
	}
}

// measure spreads what is missing from a window over the time to its reset. The
// count is rounded down, so one less may be missing than it shows.
func (f *Refill) measure(r *reading, missing int) {
	f.Every = 0
	if r.hi != 0 && missing > 1 {
		f.Every = r.hi.Sub(r.now) / time.Duration(missing-1)
	}
}
