package window

import "time"

// A sliding counter carries each window's count into the next, where it trickles
// back. Some answer any refusal with a whole window's wait, so that a burst at
// each reset would be refused every time, and use half of the quota.

// beganEmpty reports whether a refusal came at the start of a window that still
// counts the last.
func (w *Window) beganEmpty(r *Refusal) bool {
	const fewest = 5 // With fewer, a drip gives no more than every other window does.
	return w.Limit >= fewest && w.Slides() && r.RetryAfter.Known && !r.Blind && w.isWhole(w.Reset.Hi.Sub(r.Now))
}

// isCarried reports whether a guessed drip has had to be waited for a whole window,
// as no bucket would be.
func (w *Window) isCarried() bool {
	return w.IsGuessed() && w.isWhole(w.Models.ResumedAt.Sub(w.Models.RefusedAt))
}

// isWhole reports whether a time is about as long as the window, or longer.
func (w *Window) isWhole(d time.Duration) bool { return d > w.Length.Longest*3/4 }

// awaitCarry stops the drip until the reset, if the count has nothing of the last window.
func (m *Models) awaitCarry(w *Window, r *Reading) {
	isAllOurs := !m.Slides && !w.Shared(r.Now)
	if isAllOurs && w.Limit-w.Left+r.Flying+r.Overlap >= m.Log.Since(w.Reset.Began, 0, r.Flying) {
		m.Drip.Level, m.Drip.At = float64(w.Counted(r.Flying)), min(max(r.Now, w.Reset.Hi), r.Now.Add(w.life()))
	}
}
