package ledger

import "time"

// A Refill is what we know of quota that drips back before the reset. Without
// it an empty window is waited out, which is safe under every algorithm.
type Refill struct {
	Kind RefillKind `json:"kind,omitzero"`
	// Every is a time in which at least one request comes back; zero if unknown.
	Every time.Duration `json:"every,omitzero"`
}

// A RefillKind is a way in which quota comes back.
type RefillKind uint8

// The kinds of refill.
const (
	// AtReset is assumed until the server shows otherwise.
	AtReset RefillKind = iota
	// Bucket refills steadily, and its reset is when it will be full.
	Bucket
	// Sliding gives back the last window's requests in the course of this one.
	Sliding
	// Disproved is a server that looked like one of those, and then refused.
	Disproved
)

func (f *Refill) drips() bool { return f.Every > 0 }

// since returns how many requests have come back in a time.
func (f *Refill) since(then, now Time) int {
	if !f.drips() {
		return 0
	}
	return int(max(0, now.Sub(then)) / f.Every)
}

// open looks at a window's first reading, before its reset is entered. A whole
// new window that starts all but empty is the mark of a sliding counter.
func (f *Refill) open(w *Window, r *reading) {
	if f.Kind == AtReset && !r.fixed && w.Reset.Ended != 0 && w.Limit > 2 && r.left <= w.Limit/10 &&
		r.Reset.In >= w.Reset.Span*2/3 && r.now.Sub(w.Reset.Ended) < w.Reset.Span/3 && !w.shared(r.now) {
		f.Kind = Sliding
	}
	f.measure(r)
}

// observe looks at a later reading. Only a bucket puts off its reset further
// the more is taken from it.
func (f *Refill) observe(w *Window, r *reading, drained bool) {
	first := w.Reset.First
	if f.Kind == AtReset && drained && !r.fixed && r.Reset.In >= max(first+r.Reset.Step, first*3/2) {
		f.Kind = Bucket
	}
	if f.Kind == Bucket {
		f.measure(r)
	}
}

// measure spreads what is missing from the window over the time to its reset.
// The count is rounded down, so one less may be missing than it shows.
func (f *Refill) measure(r *reading) {
	f.Every = 0
	if missing := r.Limit.N - r.left - 1; (f.Kind == Bucket || f.Kind == Sliding) && r.hi != 0 && missing > 0 {
		f.Every = r.hi.Sub(r.now) / time.Duration(missing)
	}
}
