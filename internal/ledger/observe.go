package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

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
	r.hi = w.Rounding.tighten(&r.Reset, r.now, r.hi)
	w.Refill.see(w, r)
	if fits = w.enter(r); fits {
		w.Reset.spend(r.now, 1, w.Limit-w.Said)
	}
	return fits
}

// enter works out whether a reading is of this window, the last or the next.
func (w *Window) enter(r *reading) (fits bool) {
	reset := &w.Reset
	switch {
	case reset.mayBeLast(r):
		if !reset.isAfter(r) {
			w.doubt(1)
		}
	case !w.Known:
		if r.fixed && reset.isTooSoon(r) && r.left < w.Limit/2 {
			return false
		}
		w.open(r, r.overlap)
	case reset.isBefore(r) && !reset.isAhead(r.now):
		w.open(r, int(w.Doubt)) // The server counted it after all that we have seen.
	case reset.isJustBefore(r) && !reset.isAhead(r.now) && r.opens() && r.overlap > 0 && w.Rounding != Up:
		w.open(r, r.overlap)
	case reset.isAfter(r) && r.overlap > 0:
		return r.left >= w.Said // It was overtaken, unless it has less left.
	case r.fixed && reset.isAhead(r.now) && (reset.isAfter(r) || reset.isBefore(r)):
		return false
	case r.left <= w.Said:
		w.fall(r)
	default:
		return w.rise(r)
	}
	return true
}

// set makes a reading the window's count, of which doubt requests may be missing.
func (w *Window) set(r *reading, doubt int) {
	w.Said, w.At, w.Doubt = r.left, r.now, 0
	w.doubt(min(doubt, r.overlap))
	w.Refill.count(r)
}

// open starts a window with its first reading.
func (w *Window) open(r *reading, doubt int) {
	if w.Known {
		w.Reset.close(min(r.now, w.Reset.Hi))
		w.Ordinary = 0
	}
	w.Known, w.Unit, w.Limit, w.Unauthorized = true, r.Unit, max(0, r.Limit.N), 0
	w.Others.open(r, w.Refill.Kind)
	w.Refill.open(w, r)
	w.set(r, doubt)
	w.Reset.open(r, &w.Rounding)
}

// fall enters a count that is no higher than the last.
func (w *Window) fall(r *reading) {
	w.Others.observe(r, w.At)
	switch {
	case w.Refill.Kind == Bucket:
		w.Reset.move(r)
	case w.isSameReset(r):
		w.Reset.narrow(r, w.Rounding != Late)
	default:
		w.Reset.widen(r)
	}
	w.set(r, int(w.Doubt))
}

// isSameReset reports whether no quota can have come back unseen before a
// reading, and taken the reset on with it.
func (w *Window) isSameReset(r *reading) bool {
	if r.overlap > 0 && !w.Reset.isLong() && w.Limit > 0 && int(w.Reset.Spent) >= w.Limit-r.left {
		return false // The count does not include all of ours, so they straddled a reset.
	}
	return w.Reset.isAhead(r.now) || r.overlap == 0 && !r.ticket.dripped && r.left < w.Said-int(w.Doubt)
}

// rise enters a count that is higher than the last. That proves a refill only
// if the request was sent after the last count arrived.
func (w *Window) rise(r *reading) (fits bool) {
	gain := r.left - r.overlap - w.Said
	overtaken := r.overlap > 0 && r.ticket.sent <= w.At
	switch {
	case w.Reset.isAhead(r.now) && w.isTooMuch(r, gain, overtaken):
		return false
	case gain <= 0 || overtaken:
		if w.Refill.drips() && (!overtaken || r.ticket.dripped) {
			w.doubt(1) // It may have spent what dripped back.
		}
	case w.Reset.known() && !w.Reset.isAhead(r.now) && !w.Refill.isSameWindow(w, r):
		w.open(r, r.overlap)
	default:
		w.Others.observe(r, r.now)
		w.Refill.rose(w, r)
		w.set(r, r.overlap)
		w.Reset.move(r)
	}
	return true
}

// isTooMuch reports whether more was gained than can have trickled back since
// the last count.
func (w *Window) isTooMuch(r *reading, gain int, overtaken bool) bool {
	if overtaken {
		if w.shared(r.now) {
			return false // Others may have taken any amount in between.
		}
		gain -= r.flying
	}
	if r.fixed || w.Limit == 0 || w.Unit != quota.Requests {
		return r.fixed && gain > 0
	}
	const allowance = 1.5 // for our estimate of the window's length
	elapsed := r.now.Sub(w.At) + r.now.Sub(r.ticket.sent)
	return gain > int(allowance*float64(w.Limit)*min(1, float64(elapsed)/float64(max(w.Reset.Span, time.Millisecond))))
}
