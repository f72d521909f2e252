package window

import (
	"time"
)

const (
	// mostMargin covers a length that was rounded down. A log that is refused
	// with that much to spare is the wrong model.
	mostMargin = time.Second
	// slowdown is how much slower a guessed drip gets when it is refused.
	slowdown = 1.15
	// A window with no more than one part in drainedPart left is nearly empty.
	drainedPart = 10
)

// Models bring sends forward from the reset. Without them an empty window is
// waited out, which is safe under every algorithm.
type Models struct {
	// Log is always kept. It grants quota while there is no drip.
	Log Log
	// Margin is added to the window's length, and grows when the log is refused.
	Margin time.Duration
	// Lag is how much more the latest count lacked than the log explains.
	Lag int
	// Slides is set when a reset has brought back only some of our requests.
	Slides bool

	Drip Drip
	// Unproven is set while a guessed drip has had no request served, and
	// Disproved once such a guess was wrong.
	Unproven, Disproved bool

	// RefusedAt is when a model was last refused, and Refusals how many times in that burst.
	RefusedAt Time
	Refusals  int
	// Calls resumed at ResumedAt after that, when Sent had been sent in all.
	ResumedAt Time
	Sent      int
	// Claim keeps what drips back for a large request that waits for it.
	Claim Claim
}

// A Claim is what the request that has waited longest needs, until it has had
// the time to come back.
type Claim struct {
	Need         int
	Since, Until Time
	Background   bool
}

// startModels takes all that is missing to have been spent just now.
func (w *Window) startModels(now Time, flying int) {
	w.Models = &Models{}
	w.Models.Log.End(now, 0, w.Limit-w.Left+w.Doubt, flying, w.Limit)
}

// Drips reports whether quota is taken to come back steadily.
func (w *Window) Drips() bool { return w.Models != nil && w.Models.Drip.Rate > 0 }

// IsGuessed reports whether that rests on refusals, and not on the resets.
func (w *Window) IsGuessed() bool { return w.Drips() && !w.Fit.isBucket() }

// UsesLog reports whether quota is taken to come back one length after it was spent.
func (w *Window) UsesLog(now Time) bool {
	return w.Models != nil && !w.Fixed && w.Scale == nil && !w.Drips() && w.Length.isProven() && !w.Shared(now)
}

// life is how long the log takes a request to count.
func (w *Window) life() time.Duration { return w.Length.Longest + w.Models.Margin }

// Slides reports whether each request comes back by itself, and not all at a reset.
func (w *Window) Slides() bool { return w.Models != nil && w.Models.Slides }

// Gone returns the earliest that a share of the window can have come back, or zero
// if the reset does not tell, because what has been sent is not yet in the count.
func (w *Window) Gone(now Time, share float64, flying int) Time {
	if w.IsDeferred() {
		return 0
	}
	if w.UsesLog(now) && w.Models.Slides { // Its reset is always near, but brings back little.
		return max(w.Reset.Lo, w.Models.Log.FallsTo(int((1-share)*float64(w.Limit)), 0, flying).Add(w.life()))
	}
	return w.Reset.Lo
}

func (m *Models) take(w *Window, now Time, n, flying int, modelled bool) {
	m.Drip.take(now, n, w.depth(flying), min(w.transit(), time.Second))
	m.Log.Note(now, flying+n, w.Limit)
	if modelled {
		m.Log.Try(now, w.Length.Longest)
	}
	m.Log.Leave(now, w.Room(now, flying+n) < 1)
}

// record has the models learn from a reading that the core has taken.
func (m *Models) record(w *Window, r *Reading, opens bool) {
	opens = opens && w.Reset.Began != 0
	if opens && w.Scale == nil && (!w.Drips() || w.isCarried()) {
		m.Slides = w.Limit-r.left() > r.Own+r.Overlap+r.Flying && !w.Shared(r.Now)
	}
	if w.Scale == nil && !w.Drips() {
		m.checkLog(w, r, opens)
	}
	switch {
	case w.Fit.isBucket():
		m.Drip.Rate, m.Unproven = w.Fit.rate(), false
	case w.Fit.Grew:
		m.Drip, w.Fit.Grew = Drip{}, false
	case w.Drips():
		m.checkGuess(w, r)
	}
	if w.Drips() {
		m.Drip.record(r, w.Limit, w.depth(r.Flying), w.transit())
	}
}

// checkGuess compares a count with a guessed drip, which may be too slow or no drip at all.
func (m *Models) checkGuess(w *Window, r *Reading) {
	room := m.Drip.room(r.Now, w.Limit)
	isAfterPause := r.Sent.Sub(m.ResumedAt) <= w.Length.Longest // Quota has then piled up under any algorithm.
	hasJumped := m.Drip.At != 0 && r.left()-r.Overlap-r.Flying-room > w.Limit/2 && !r.Refused
	speedup := 1 + (slowdown-1)/float64(1+r.Flying) // It undoes one slowdown in a round trip.
	switch {
	case hasJumped && !isAfterPause && w.Length.Longest >= ResetSlack:
		m.Drip, m.Unproven = Drip{}, false // It came back all at once, so it does not drip.
	case r.Reset.Known && !isAfterPause && r.left() > w.Limit/drainedPart:
		m.Drip.Rate = min(m.Drip.Rate*speedup, w.nominalRate())
	case r.Reset.Known: // The length may have grown.
		m.Drip.Rate = min(m.Drip.Rate, w.nominalRate())
	case !isAfterPause && room < 1 && r.left() > max(1, w.Limit/guessedDepth):
		m.Drip.Rate *= speedup // It holds calls while quota piles up.
	}
}

// checkLog compares a count with the log. If more is missing than we can have
// spent, others spent it, or else the last window still counts and will trickle back.
func (m *Models) checkLog(w *Window, r *Reading, opens bool) {
	missing := w.Limit - r.left()
	if !r.Reset.Known {
		m.measure(w, r.Sent, r.Sent, missing, r.Flying)
	}
	// The length may still be short by the rest of the margin.
	surplus := missing - m.Log.Since(r.Sent.Add(-w.Length.Longest-mostMargin), w.transit(), r.Flying)
	isUnexplained := surplus > w.Limit/logParts && !w.Shared(r.Now) && (opens || w.Length.isProven())
	switch {
	case m.Disproved:
	case r.Reset.Known && !r.Refused && (isUnexplained || opens && m.isHollow(w, r)):
		m.doubtLength(w, r.Reset.Absolute)
		m.guessDrip(w)
	case !r.Reset.Known && m.isOvercautious(w, r):
		m.guessDrip(w)
	}
	if surplus > 0 {
		m.Log.End(r.Now, 0, surplus, r.Flying, w.Limit)
	}
	if r.Sent >= w.Asked {
		m.Lag = max(0, missing-m.Log.Since(r.Sent.Add(-w.life()), w.transit(), r.Flying))
	}
}

// isHollow reports whether a window began far lower than our requests since then can
// have left it. A short one need not be nearly empty to show that.
func (m *Models) isHollow(w *Window, r *Reading) bool {
	missing := w.Limit - r.left()
	isLow := r.left() <= w.Limit/drainedPart || w.Length.Longest <= Short && missing > w.Limit/guessedDepth && !w.Shared(r.Now)
	ours := m.Log.Since(r.lo.Add(-w.Length.Longest-mostMargin), w.transit(), r.Flying)
	return isLow && r.lo.Sub(r.Sent) > mostMargin && missing > 2*ours
}

// isOvercautious reports whether plenty was left while the log was full. A sliding
// counter of a second or two shows a burst for two lengths, and the log waits for both.
func (m *Models) isOvercautious(w *Window, r *Reading) bool {
	mayBeDoubled := w.Length.Longest > time.Second && w.Length.Longest < Short/2
	return mayBeDoubled && r.left() >= w.Limit/2 && w.UsesLog(r.Now) && m.Log.at(r.Sent).Sent-m.Log.at(r.Sent.Add(-w.life())).Sent >= w.Limit
}

// measure learns the length of a window that names no reset. A request that went
// at sent found so many counted, and the oldest of them counts at least until then.
func (m *Models) measure(w *Window, sent, until Time, counted, flying int) {
	later := m.Log.Ended + flying - m.Log.at(sent.Add(w.transit())).Sent
	if oldest := m.Log.FallsTo(max(0, counted+later-1), 0, flying); oldest != 0 && counted > 0 {
		shown, isAll := max(time.Second, ceilSeconds(until.Sub(oldest)-LeastTransit)), counted > m.Log.at(sent.Add(-w.transit())).Sent
		if shown > w.Length.Longest || !isAll { // A count of all that was ever sent proves no end.
			w.Length.extend(shown, sent)
		}
	}
}

// doubtLength allows for a length that is a whole second short, as it can be if the
// reset is an instant or is rounded down.
func (m *Models) doubtLength(w *Window, mayBeShort bool) {
	if mayBeShort && w.Length.Longest >= ResetSlack {
		m.Margin = mostMargin
	}
}

// nominalRate is a little under the limit's own rate.
func (w *Window) nominalRate() float64 {
	short := 2 // A counter serves one less than its limit, and the last window may be one short of that.
	if w.Length.Longest <= Short {
		short = 1
	}
	return float64(max(1, w.Limit-short)) / max(w.life().Truncate(time.Second), time.Second).Seconds()
}

func (m *Models) guessDrip(w *Window) { m.Drip, m.Unproven = Drip{Rate: w.nominalRate()}, true }

// ResumedAt returns when calls resumed after the last refusal, or zero.
func (w *Window) ResumedAt() Time {
	if w.Models == nil {
		return 0
	}
	return w.Models.ResumedAt
}

// Shield keeps what drips back next from overtaking a request that has just gone.
func (w *Window) Shield(now Time, n, flying int) { w.Models.Drip.take(now, n, w.depth(flying), 0) }

// Served notes that a request which went on a model's word was served.
func (w *Window) Served() {
	if w.Drips() {
		w.Models.Unproven = false
	}
}
