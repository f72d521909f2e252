package ledger

import "time"

const (
	// shortWindow is the longest window in which a second of waiting too long
	// is worth a trial.
	shortWindow = 10 * time.Second
	// witnessLead is how much later than the trial a server that rounds down
	// must be known to reset, for the trial's reply to come back in time.
	witnessLead = 300 * time.Millisecond
)

// Rounding is what we know of how a server rounds its resets to seconds.
//
// Not knowing costs up to a second in each window, which adds up when short
// windows start with their first request. A trial finds out at no risk of a
// refusal: while requests are queued, the window's last one is kept until the
// earlier of the two possible ends. It is served either way, and its reply
// shows which window it fell in.
type Rounding uint8

// The states of a [Rounding].
const (
	// Untried waits for the later end, and makes a trial when it can.
	Untried Rounding = iota
	// Up has seen a window end at the earlier time.
	Up
	// Down has seen a window outlast the earlier time.
	Down
	// Late has been refused after a reset, and takes no more shortcuts.
	Late
)

// holdUntil returns when one of a window's last free requests should go for the
// sake of a trial, or zero.
func (g Rounding) holdUntil(s *Reset, d *demand, free int) Time {
	if g != Untried || s.Trial == 0 || !d.Backlog || s.Trial > d.Hurry || s.end().Sub(s.Trial) < witnessLead {
		return 0
	}
	// What a server that rounds down has promised not to reset before.
	promised := s.Lo.Add(time.Second)
	switch {
	case free == 1 && promised > s.Trial:
		return s.Trial
	case free == 2 && promised.Sub(s.Trial) < witnessLead:
		// A reading from later in the window's first second makes that promise.
		return s.Trial.Add(witnessLead - s.First.Truncate(time.Second))
	}
	return 0
}

// judge draws the conclusion from a request that went at the time of the trial.
func (g *Rounding) judge(s *Reset, r *reading, reset bool) {
	if *g != Untried || s.Trial == 0 || r.ticket.sent < s.Trial {
		return
	}
	switch {
	case reset && r.opens() && r.now <= s.Lo.Add(time.Second):
		*g = Up
	case !reset || r.ticket.sent.Sub(s.Trial) < witnessLead:
		*g = Down
	}
}
