package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

// recent is how long a count is good for when it had plenty left. One whose
// resets are always sooner than that stays good: a bucket that is nearly full
// reports a reset moments away, and probing after each would slow every call.
const recent = 3 * time.Second

// A Window is what we know of one allowance. Its promise is that Said, less
// Doubt and the requests in flight, is never more than the server would serve
// to a sole consumer, in whatever order replies arrive.
type Window struct {
	Name string `json:"name,omitzero"`
	// Limit is zero when unknown.
	Limit int `json:"limit,omitzero"`
	// Said is the lowest count reported since the last refill, and At is when.
	// It means nothing unless Known is set.
	Said int  `json:"said,omitzero"`
	At   Time `json:"at,omitzero"`
	// Doubt is how many requests have ended that Said may not include.
	Doubt int32 `json:"doubt,omitzero"`
	// Unauthorized is how many requests in this window got a 401.
	Unauthorized int32 `json:"unauthorized,omitzero"`
	// Ordinary is how many requests in it were not Background.
	Ordinary int32      `json:"ordinary,omitzero"`
	Known    bool       `json:"known,omitzero"`
	Unit     quota.Unit `json:"unit,omitzero"`

	Rounding Rounding `json:"rounding,omitzero"`
	Reset    Reset    `json:"reset,omitzero"`
	Refill   Refill   `json:"refill,omitzero"`
	Others   Others   `json:"others,omitzero"`
}

// end returns when the window has surely reset, or zero if that is unknown.
func (w *Window) end() Time {
	if w.Rounding != Late || !w.Reset.known() {
		return w.Reset.end()
	}
	return w.Reset.Hi.Add(grace(w.Reset.Span, w.Limit))
}

// left returns how many more requests the server will count, those in flight included.
func (w *Window) left(now Time) int {
	return w.Refill.left(w, w.Said-int(w.Doubt), now)
}

// isSpent reports whether the window is empty until a known time.
func (w *Window) isSpent(now Time) bool { return w.Known && w.Reset.known() && w.left(now) <= 0 }

// isOver reports whether the count is out of date because the window has reset.
func (w *Window) isOver(now Time, flying int) bool {
	// Where quota comes back bit by bit, a request in flight may have taken the
	// one that the reset promised.
	if !w.Known || !w.Reset.known() || now < w.end() || flying > 0 && w.Refill.isActive() {
		return false
	}
	plenty := w.Limit > 0 && w.left(now) > w.Limit/2
	return !plenty || now.Sub(w.At) > recent && (w.Reset.Span >= recent || w.shared(now))
}

// lapse forgets the count of a window that is over, and returns when it ended.
func (w *Window) lapse() Time {
	if w.Rounding == Untried && w.Said == 0 {
		w.Rounding = Wanted
	}
	w.Reset.close(w.end())
	w.Refill.WhenFull = 0
	w.Known, w.Said, w.Doubt, w.Unauthorized, w.Ordinary = false, 0, 0, 0, 0
	return w.Reset.Ended
}

// doubt notes n requests that the count may not include.
func (w *Window) doubt(n int) {
	if w.Unit == quota.Requests {
		w.Doubt += int32(n)
	}
}

// lose notes n requests that ended without telling whether they were counted.
func (w *Window) lose(now Time, n int) {
	w.doubt(n)
	w.Refill.Log.add(now, n)
	w.Reset.Spent += int32(n)
}

func (w *Window) shared(now Time) bool { return w.Others.present(now, w.Reset.Span) }
