package window

import "github.com/headroom/headroom/quota"

// A Refusal is one that a window's count explains.
type Refusal struct {
	Sent, Now Time
	// Modelled is set if the request went on a model's word.
	Modelled bool
	// Blind is set if the reply names no reset, and Absolute if it names an instant.
	Blind, Absolute bool
	// RetryAfter is as the server gave it, and Until is when calls will resume.
	RetryAfter quota.Delay
	Until      Time
	Flying     int
}

// Refuse empties the window until calls resume, and corrects the model that led
// to the refusal.
func (w *Window) Refuse(r *Refusal) {
	if w.Models == nil {
		w.startModels(r.Now, r.Flying)
	}
	m, after := w.Models, r.RetryAfter
	// A drip has something back long before the reset.
	isSoon := after.Known && !r.Blind && after.In+after.Step < w.Reset.Lo.Sub(r.Now)/2
	if r.Sent > m.RefusedAt {
		m.RefusedAt, m.Refusals = r.Now, 0
	}
	if over := after.In - w.Length.Longest; over > 0 && over <= ResetSlack && r.Absolute && r.Modelled {
		w.Length.Longest, m.Margin = after.In-mostMargin, mostMargin // The length was rounded down.
	}
	served := m.Log.Ended + r.Flying - m.Sent
	switch m.Refusals++; {
	case w.Fixed || w.Limit == 0:
	case r.Blind && m.Refusals == 1 && m.ResumedAt != 0 && served > 0 && served <= max(1, w.Limit/guessedDepth) && !isLong(w, after):
		// With no reset to go by, quota comes back as often as it just has.
		if rate := float64(served) / r.Until.Sub(m.ResumedAt).Seconds(); !w.Drips() || rate < m.Drip.Rate {
			m.Drip.Rate = rate
		} else {
			m.Drip.Rate /= slowdown
		}
	case w.Drips():
		if (r.Modelled || r.Blind) && m.Refusals == 1 {
			m.slowDrip(w, r, isSoon)
		}
	case isSoon:
		m.guessDrip(w)
	case w.beganEmpty(r):
		w.Fit.ruleOut()
		m.doubtLength(w, r.Absolute)
		m.guessDrip(w)
	case !r.Modelled:
	case m.Refusals == 1 && m.Margin < min(mostMargin, w.Length.Longest/2):
		m.Margin = max(LeastTransit, 2*m.Margin)
		m.doubtLength(w, !r.Blind && (r.Absolute || after.Known && after.In == 0)) // Only a server that rounds down says zero.
	case r.Blind: // The next refusal will tell how fast it comes back.
	case m.Refusals == 1 || m.Refusals > w.Limit/drainedPart+1:
		m.guessDrip(w)
	}
	if r.Blind && after.Known && w.Scale == nil && !w.Drips() {
		m.measure(w, r.Sent, r.Now.Add(after.In), w.Limit, r.Flying)
	}
	w.Left, w.At, w.Doubt = 0, r.Now, 0
	m.ResumedAt, m.Sent = r.Until, m.Log.Ended+r.Flying
	if after.Known || w.Reset.Hi != 0 {
		w.Reset.Lo, w.Reset.Hi = min(max(w.Reset.Lo, r.Now), r.Until), r.Until
	}
	if w.Drips() && after.Known {
		m.Drip.Level, m.Drip.At = min(m.Drip.level(r.Until, w.Limit), 0)+1, r.Until
	}
}

// isLong reports whether a wait is far longer than the drip needs for one request.
func isLong(w *Window, after quota.Delay) bool {
	const far = 4
	return w.Drips() && (after.In-after.Step).Seconds()*w.Models.Drip.Rate > far
}

// slowDrip answers a refusal of a request that the drip had let go.
func (m *Models) slowDrip(w *Window, r *Refusal, isSoon bool) {
	m.doubtLength(w, r.Absolute)
	switch after := r.RetryAfter; {
	case w.Fit.isBucket() && (isSoon || w.Shared(r.Now) || w.Scale != nil):
		// Others drew on it, or the request was dearer than we thought.
	case w.Fit.isBucket():
		w.Fit.ruleOut()
		m.Drip = Drip{}
	case !r.Blind && !m.Unproven && m.Slides && w.isWhole(after.In):
		m.Drip.Rate = min(m.Drip.Rate/slowdown, w.nominalRate())
	case !r.Blind && !isSoon && after.In > ResetSlack, isLong(w, after), m.Unproven && !after.Known:
		m.Drip, m.Disproved = Drip{}, m.Unproven
	case after.In > 0:
		m.Drip.Rate = 1 / (slowdown/m.Drip.Rate + max(0, after.In-after.Step).Seconds())
	default:
		m.Drip.Rate /= slowdown
	}
}
