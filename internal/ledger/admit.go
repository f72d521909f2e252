package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// blindPause is the wait on an empty window that names no reset. If the
	// probe that follows is refused, the block's backoff takes over.
	blindPause = time.Second
	// longBlindPause is the same for a window of a day or more.
	longBlindPause = 5 * time.Minute
	// shortWait is the longest wait that is better than the risk of a refusal,
	// and short enough that a refusal does little harm.
	shortWait = 2 * time.Minute
	// severalLost is how many lost requests in a row suggest that none arrived.
	severalLost = 3
)

// A demand is a request as a window sees it.
type demand struct {
	*Request
	now     Time
	flying  int
	counter *Counter
}

// check returns what in this window holds the request. Limits come first, and
// then precautions, which give way to a request that is in a hurry.
func (w *Window) check(d *demand) Wait {
	left := w.left(d.now)
	switch {
	case !w.Known:
		return w.checkLapsed(d)
	case left <= 0 && (d.now < w.end() || !w.Reset.known()):
		return w.checkEmpty(d)
	case w.Unit != quota.Requests:
		return Wait{}
	case left <= d.flying:
		return Wait{Reason: quota.ReasonWindow, Until: w.refilled(d.flying, w.end())}
	}
	if d.Background {
		if wait := w.checkReserve(d, left+int(w.Doubt)); wait.Applies() {
			return wait
		}
	}
	if d.hurried(d.now) {
		return Wait{}
	}
	if w.shared(d.now) {
		return w.checkMargin(d, left)
	}
	if until := w.slowUntil(d, left-d.flying); until > d.now {
		return Wait{Reason: quota.ReasonPace, Until: until}
	}
	return Wait{}
}

// checkLapsed keeps requests within the limit of a window whose count is unknown.
func (w *Window) checkLapsed(d *demand) Wait {
	if w.Unit != quota.Requests || w.Limit == 0 {
		return Wait{}
	}
	left := w.Limit - int(w.Doubt)
	if until := d.counter.DoneAt.Add(w.Reset.Span + time.Second); left <= 0 && w.Limit < severalLost && d.now < until {
		return Wait{Reason: quota.ReasonWindow, Until: until, Firm: true} // Lost requests may have spent it.
	}
	if d.flying >= max(1, left) {
		return Wait{Reason: quota.ReasonProbe}
	}
	return Wait{}
}

// checkEmpty holds a request on a window with nothing left that we can count on.
func (w *Window) checkEmpty(d *demand) Wait {
	if w.isInDoubt(d.now) {
		if next := d.counter.DoneAt.Add(blindPause); d.flying > 0 || d.now < next && !d.hurried(d.now) {
			return Wait{Reason: quota.ReasonProbe, Until: next}
		}
		return Wait{}
	}
	wait := w.await(d, quota.ReasonWindow, 0, w.end())
	if w.Unit == quota.Requests {
		wait.Drain = Drain{Batch: w.Limit, Every: w.Reset.Span - time.Second}
	}
	return wait
}

// isInDoubt reports whether the window is empty only if several lost requests
// were all counted, and it would take long to sit that out. After an outage in
// front of the server's limiter, none was.
func (w *Window) isInDoubt(now Time) bool {
	return w.Said >= severalLost && w.end().Sub(now) > shortWait
}

// await holds a request until more than keep is left, which is by latest if
// that is known. If not, one request goes after a pause to find out.
func (w *Window) await(d *demand, reason quota.Reason, keep int, latest Time) Wait {
	if latest != 0 {
		return Wait{Reason: reason, Until: w.refilled(keep, latest), Firm: true}
	}
	if w.Reset.Span >= day && d.now.Sub(w.At) < longBlindPause {
		// It may be a moment or a month, so calls fail, but for one now and then.
		return Wait{Reason: reason, Until: w.At.Add(w.Reset.Span), Firm: true}
	}
	if next := w.At.Add(blindPause); d.now < next {
		return Wait{Reason: reason, Until: next, Firm: true}
	}
	if d.flying > 0 {
		return Wait{Reason: quota.ReasonProbe}
	}
	return Wait{}
}

// refilled returns when more than n will be left: at latest, or sooner if quota drips back.
func (w *Window) refilled(n int, latest Time) Time {
	if at := w.Refill.exceeds(w, n); at != 0 {
		return min(at, latest)
	}
	return latest
}
