package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

// nudge keeps a window from being opened right on a second, where the
// way in which the server rounds its next reset would be down to chance.
const nudge = 100 * time.Millisecond

// A reading is one reply's word on one window.
type reading struct {
	*outcome
	*quota.Window
	left int
	// The reset lies between lo and hi, which are zero if none was given.
	lo, hi Time
}

func (w *Window) read(said *quota.Window, o *outcome) (r reading) {
	r.outcome, r.Window, r.left = o, said, said.Remaining.N
	r.lo, r.hi = resetBounds(&said.Reset, o.ticket.sent, o.now, w.Reset.isLong())
	return r
}

// resetBounds returns between when and when a reset lies, or zeros if it is
// unknown. A long window is not worth any risk for the sake of a second.
func resetBounds(d *quota.Delay, sent, received Time, isLong bool) (lo, hi Time) {
	if !d.Known {
		return 0, 0
	}
	lo, hi = sent.Add(d.In-d.Step), received.Add(d.In+d.Step)
	switch {
	case !d.Absolute || d.Step != time.Second:
	case isFromDate(d):
		lo = lo.Add(-d.Step) // Date is rounded too.
	case d.In > briefWindow+d.Step || isLong:
		// Clocks can differ by most of a second without Date showing it.
		hi = received.Add(ceilSeconds(d.In) + d.Step)
	default:
		hi = hi.Add(nudge)
	}
	return lo, hi
}

// isCount reports whether a window is an allowance that requests use up. A
// limit of zero is a pause, and not a capacity to remember.
func isCount(w *quota.Window) bool {
	return w.Remaining.Known && w.Remaining.N >= 0 && w.Unit != quota.Concurrent && (!w.Limit.Known || w.Limit.N > 0)
}

// IsEmpty reports whether a window has nothing left for now.
func IsEmpty(w quota.Window) bool {
	return w.Remaining == quota.Count{Known: true} && w.Unit != quota.Concurrent
}

// opens reports whether the request was the first of its window.
func (r *reading) opens() bool { return r.Limit.Known && r.left == r.Limit.N-1 }

// isAlone reports whether no other request of ours was out at the same time.
func (r *reading) isAlone() bool { return r.overlap+r.flying == 0 }

// isFromDate reports whether the instant of a reset was measured from the Date
// header, which leaves whole seconds, and not from our own clock.
func isFromDate(d *quota.Delay) bool { return d.In%time.Second == 0 }

// secondsToInstant returns the time to the instant of the reset from the start
// of the second in which the request was sent.
func (r *reading) secondsToInstant() time.Duration {
	if isFromDate(&r.Reset) {
		return r.Reset.In
	}
	return ceilSeconds(r.Reset.In + r.now.Sub(r.ticket.sent))
}

// predates reports whether a count is of the day before the one that its reset
// is of. That reset is worked out when the reply arrives, which can be after
// midnight though the request was counted before.
func (r *reading) predates() bool {
	began := r.now.Add(r.Reset.In - r.Length)
	return r.Reset.Absolute && r.Length == day && r.ticket.sent < began && r.left < r.Limit.N/2
}
