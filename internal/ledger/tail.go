package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// The last tailShare of a window is spent with growing gaps, up to maxGap.
	tailShare = 0.1
	maxGap    = 2 * time.Second
	// nearlyEmpty is the count below which those gaps are not held back.
	nearlyEmpty = 50
)

// tail returns how many of a window's last requests are slowed down.
func (w *Window) tail() float64 { return tailShare * float64(w.Limit) }

// checkMargin slows down beside other consumers. Long gaps would let the count
// grow stale, so it sends fewer requests at a time, and leaves the last few.
func (w *Window) checkMargin(d *demand, left int) Wait {
	margin := w.Others.margin(w.Limit)
	if until := w.refilled(margin, w.end()); left <= margin && d.now < until && until <= d.Hurry {
		return Wait{Reason: quota.ReasonWindow, Until: until}
	}
	// Those who wake a little later for the reset must not find it all gone, so
	// the tail is spread over that time.
	if float64(left) <= w.tail() && w.Reset.isLong() {
		gap := scale(resetSlack, (1+w.Others.ratio())/w.tail())
		if until := min(d.counter.SentAt.Add(gap), w.Reset.Ended.Add(resetSlack)); d.now < until {
			return Wait{Reason: quota.ReasonPace, Until: until}
		}
	}
	if d.flying >= w.Others.atOnce(left-margin) {
		return Wait{Reason: quota.ReasonPace}
	}
	return Wait{}
}

// slowUntil returns when a request may take one of the free ones that are left.
func (w *Window) slowUntil(d *demand, free int) Time {
	if until := w.Rounding.trialAt(&w.Reset, d, free); until != 0 {
		return until
	}
	tail := w.tail()
	if float64(free) > tail {
		return 0
	}
	// While Background calls run they do the slowing down for everyone.
	if at := d.counter.BackgroundAt; !d.Background && at != 0 && at >= w.Reset.Ended {
		return 0
	}
	sent := d.counter.SentAt
	widest := blindPause
	if w.Reset.known() {
		widest = min(maxGap, scale(w.Reset.Lo.Sub(sent), 0.5/tail))
	}
	// The cube keeps most of the tail quick. A tail of thousands would still take
	// hours, so gaps also fall away while more than a few dozen are left.
	depth, near := (tail-float64(free)+1)/tail, min(1, nearlyEmpty/float64(free))
	return sent.Add(scale(widest, depth*depth*depth*near*near))
}
