package ledger

import "time"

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
	// First is the delay that this window's first reply gave.
	First time.Duration `json:"first,omitzero"`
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

func (s *Reset) close(at Time) { *s = Reset{Ended: at, Span: s.Span} }

// open takes a window's first reading.
func (s *Reset) open(r *reading, rounding Rounding) {
	s.move(r)
	s.First = r.Reset.In
	if r.hi == 0 {
		return
	}
	// No window outlasts its length, whenever it began.
	if due := r.now.Add(r.Length); r.Length > 0 && due >= r.lo {
		s.Due = due
		return
	}
	if !r.opens() || r.Reset.Step != time.Second {
		return
	}
	// A window that began with our request lasts a whole number of seconds from it.
	shortest := r.Reset.In
	if shortest%time.Second != 0 {
		// The server named an instant, which is within a second of the end.
		shortest = r.lo.Add(time.Second).Sub(r.ticket.sent) + r.now.Sub(r.ticket.sent)
		shortest = shortest.Truncate(time.Second)
		s.Due = r.now.Add(shortest + time.Second)
	}
	switch {
	case rounding == Up:
		s.Due = r.now.Add(shortest)
	case rounding == Untried && !r.fixed && shortest > 0 && shortest <= shortWindow:
		s.Trial = r.now.Add(shortest)
	}
}

// move follows a reset that is not fixed.
func (s *Reset) move(r *reading) {
	if r.hi != 0 {
		s.Lo, s.Hi, s.Due, s.Trial = r.lo, r.hi, 0, 0
		s.Span = max(s.Span, r.Reset.In, r.Length)
	}
}

// narrow takes another reading of the same reset. A server that gives the same
// delay every time is stating the window's length, and then the first reading
// is the best, if that may be trusted.
func (s *Reset) narrow(r *reading, trustConstant bool) {
	switch {
	case r.hi == 0:
	case r.lo <= s.Hi && r.hi >= s.Lo:
		s.Lo, s.Hi = max(s.Lo, r.lo), min(s.Hi, r.hi)
	case !trustConstant || !s.known() || (r.Reset.In - s.First).Abs() >= r.Reset.Step:
		s.move(r)
	}
}

// widen takes a reading that may be of this reset or of a later one.
func (s *Reset) widen(r *reading) {
	if !s.known() {
		s.move(r)
	}
	s.Hi = max(s.Hi, r.hi)
}
