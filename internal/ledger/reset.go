package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

// A Reset is what we know of when a window ends. Servers round either way, so
// each reply gives only an interval, and a window's replies narrow it.
type Reset struct {
	// The end lies between Lo and Hi, which are zero when it is unknown.
	Lo Time `json:"lo,omitzero"`
	Hi Time `json:"hi,omitzero"`
	// Due is a bound from the window's length, which is often tighter than Hi.
	Due Time `json:"due,omitzero"`
	// Trial is when the window ends if the server rounds up. See [Rounding].
	Trial Time `json:"trial,omitzero"`
	// Ended is when the window before this one ended.
	Ended Time `json:"ended,omitzero"`
	// Spent is how many of our requests have ended since the window opened.
	Spent int32 `json:"spent,omitzero"`
	// Grid is the largest number of seconds that divides every instant that the
	// server has named. See [Rounding.judgeInstant].
	Grid uint32 `json:"grid,omitzero"`
	// First is the delay that this window's first reply gave.
	First time.Duration `json:"first,omitzero"`
	// Life is the longest that a request can count for, if a reply has shown it.
	Life time.Duration `json:"life,omitzero"`
	// Span is the length of a window: as stated, else the longest delay seen.
	Span time.Duration `json:"span,omitzero"`
}

func (s *Reset) known() bool { return s.Hi != 0 }

func (s *Reset) end() Time {
	if s.Due != 0 {
		return min(s.Hi, s.Due)
	}
	return s.Hi
}

// isLong reports whether the window is too long for a second to matter much.
func (s *Reset) isLong() bool { return s.Span > shortWindow }

// isAhead reports whether the reset has surely not come.
func (s *Reset) isAhead(now Time) bool { return now < s.Lo }

// isBefore and isAfter report whether it is surely another than the one that a reading gives.
func (s *Reset) isBefore(r *reading) bool { return r.hi != 0 && s.known() && s.Hi < r.lo }
func (s *Reset) isAfter(r *reading) bool  { return r.hi != 0 && s.Lo > r.hi }

// isJustBefore reports whether it is another than the one that a reading gives in
// seconds, though the two intervals touch. A server always rounds the same way,
// so two readings of one reset overlap by a whole step.
func (s *Reset) isJustBefore(r *reading) bool {
	return r.hi != 0 && s.known() && !r.Reset.Absolute && s.Hi < r.lo.Add(r.Reset.Step)
}

// mayBeLast reports whether a reading may be of the window before this one.
func (s *Reset) mayBeLast(r *reading) bool { return r.ticket.sent < s.Ended && r.lo <= s.Ended }

// isTooSoon reports whether a reading's window ends sooner than one that began
// after the last could.
func (s *Reset) isTooSoon(r *reading) bool { return r.hi != 0 && r.hi < s.Ended.Add(s.Span-resetSlack) }

func (s *Reset) close(at Time) { *s = Reset{Ended: at, Grid: s.Grid, Life: s.Life, Span: s.Span} }

// open takes a window's first reading.
func (s *Reset) open(r *reading, rounding *Rounding) {
	s.Span /= 2 // So that one wild reset is forgotten.
	s.move(r)
	s.First, s.Spent = r.Reset.In, 0
	switch {
	case r.hi == 0:
	case r.Length > 0 && r.now.Add(r.Length) >= r.lo:
		// No window outlasts its length, whenever it began.
		s.Life, s.Due = r.Length, r.now.Add(r.Length)
	case r.opens() && r.Reset.Step == time.Second:
		s.bound(r, rounding)
	}
	if s.Due != 0 && s.Ended == 0 && !r.fixed {
		s.Due = s.Due.Add(grace(s.Life, r.Limit.N)) // It may yet prove to be a sliding counter.
	}
}

// bound takes the reading of a window that may have begun with our request. It
// then lasts a whole number of seconds, and its reset leaves two to choose from.
func (s *Reset) bound(r *reading, rounding *Rounding) {
	earlier := s.Life
	longer := r.Reset.In + time.Second
	if r.Reset.Absolute {
		longer = max(time.Second, r.secondsToInstant())
	}
	shorter := longer - time.Second
	s.Life, s.Due = longer, r.now.Add(longer)
	if rounding.isOpen() && !r.fixed && shorter > 0 && shorter <= shortWindow {
		if !r.Reset.Absolute {
			s.Trial = r.now.Add(shorter)
		} else if shorter <= briefWindow {
			rounding.judgeInstant(s, r)
		}
	}
	// A window that opens right on a second has nothing to round.
	mayBeExact := r.Reset.Absolute && isFromDate(&r.Reset) && shorter != earlier
	if *rounding == Up && shorter > 0 && !mayBeExact {
		s.Life, s.Due = shorter, r.now.Add(shorter)
	}
}

// grace is how long after its reset a sliding counter, which has nothing then,
// has one request's worth.
func grace(length time.Duration, limit int) time.Duration {
	return length / time.Duration(max(limit, 10))
}

// spend notes n more requests, when the count shows that used are gone. If ours
// are more, a new window has begun unseen, and the bounds from the old one's
// first request do not hold.
func (s *Reset) spend(now Time, n, used int) {
	s.Spent += int32(n)
	if int(s.Spent) > used && s.Due != 0 {
		s.Due, s.Trial = max(s.Due, now.Add(s.Life)), 0
	}
}

// move follows a reset that is not fixed.
func (s *Reset) move(r *reading) {
	if r.hi != 0 {
		s.Lo, s.Hi, s.Due, s.Trial = r.lo, r.hi, 0, 0
	}
	s.Span = max(s.Span, r.Reset.In, r.Length)
}

// narrow takes another reading of the same reset. A server that gives the same
// delay every time is stating the window's length, and then the first reading
// is the best, if that may be trusted.
func (s *Reset) narrow(r *reading, trustConstant bool) {
	switch {
	case r.hi == 0:
	case r.lo <= s.Hi && r.hi >= s.Lo:
		s.Lo, s.Hi = max(s.Lo, r.lo), min(s.Hi, r.hi)
	case !trustConstant || !s.known() || !repeats(&r.Reset, s.First):
		s.move(r)
	}
}

// repeats reports whether a delay is the same as the first, as far as it can tell.
func repeats(d *quota.Delay, first time.Duration) bool { return (d.In - first).Abs() < d.Step }

// widen takes a reading that may be of this reset or of a later one.
func (s *Reset) widen(r *reading) {
	if !s.known() {
		s.move(r)
	}
	s.Lo, s.Hi = max(s.Lo, r.lo), max(s.Hi, r.hi)
	if r.lo >= s.Due || s.isOutlived(&r.Reset) {
		s.Due = 0
	}
}

// isOutlived reports whether a delay shows that Life came from only a part of a
// window. The time to an instant can be a step too long.
func (s *Reset) isOutlived(d *quota.Delay) bool {
	return d.In > s.Life+d.Step*time.Duration(oneIf(d.Absolute))
}
