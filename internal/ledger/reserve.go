package ledger

import (
	"math"
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// releaseLead is how long before a window ends its reserve is gone, so that
	// the last of it reaches the server in time.
	releaseLead = 250 * time.Millisecond
	// mostHeldOver is the share of a window that may go unused for users' sake.
	mostHeldOver = 0.01
)

// A reserve is the part of a window that Background calls leave for others. It
// shrinks in step with the time left in which others could use it.
type reserve struct {
	share  float64
	limit  int
	length time.Duration
	// gone is the earliest that the window can end, or zero if that is unknown.
	gone Time
}

// at returns the size of the reserve. It always leaves one request, so that a
// tiny limit still makes progress.
func (r reserve) at(now Time) int {
	size := r.share * float64(r.limit)
	if r.gone != 0 {
		size *= min(1, float64(r.gone.Sub(now)-releaseLead)/float64(max(r.length, 1)))
	}
	return max(0, min(int(math.Ceil(size)), r.limit-1))
}

// fallsBelow returns when the reserve will be smaller than n, or zero if it never will.
func (r reserve) fallsBelow(n int) Time {
	if r.gone == 0 {
		return 0
	}
	// A microsecond late, so that rounding cannot make it early.
	return r.gone.Add(time.Microsecond - releaseLead - scale(r.length, float64(n-1)/(r.share*float64(r.limit))))
}

// drain returns how fast the reserve is given up.
func (r reserve) drain() Drain {
	return Drain{Batch: 1, Every: scale(r.length, min(1, 1/(r.share*float64(r.limit)))), End: r.gone}
}

// heldOver returns how many requests outlast the reserve. That is gone by the
// earliest that the window can end, and these are what users will ask for, at
// their rate so far, until the latest.
func (w *Window) heldOver(now Time, share float64) int {
	if now >= w.end() || w.Refill.isActive() {
		return 0
	}
	unsure := w.end().Sub(w.Reset.Lo) + releaseLead
	expected := float64(w.Ordinary) * float64(unsure) / float64(max(w.Reset.Span, unsure, 1))
	return int(max(0, min(expected, min(share, mostHeldOver)*float64(w.Limit))))
}

// checkReserve holds a Background request that would take from the reserve.
func (w *Window) checkReserve(d *demand, left int) Wait {
	res := reserve{share: d.Reserve, limit: w.Limit, length: w.Reset.Span, gone: w.Reset.Lo}
	if log := w.Refill.Log; log != nil {
		// A sliding log's reset is always near, but brings back only one request.
		res.length, res.gone = log.Life, max(res.gone, log.fallsBelow(log.counting(d.now)-int(d.Reserve*float64(w.Limit))))
	}
	keep := res.at(d.now)
	left -= w.heldOver(d.now, d.Reserve)
	switch {
	case left <= d.flying:
		return Wait{Reason: quota.ReasonReserve, Until: w.end(), Firm: left <= 0}
	case left <= keep:
		wait := w.await(d, quota.ReasonReserve, keep, res.fallsBelow(left))
		if !w.Refill.isActive() {
			wait.Drain = res.drain()
		}
		return wait
	case left-d.flying <= keep:
		return Wait{Reason: quota.ReasonReserve, Until: res.fallsBelow(left - d.flying)}
	}
	return Wait{}
}
