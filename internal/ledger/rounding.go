package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// shortWindow is the longest window in which a second of waiting too long
	// is worth a trial.
	shortWindow = 10 * time.Second
	// briefWindow is the longest in which that second costs a quarter of the
	// quota, and is worth the risk of one refusal.
	briefWindow = 3 * time.Second
	// witnessLead is how much later than the trial a server that rounds down
	// must be known to reset, for the trial's reply to come back in time.
	witnessLead = 400 * time.Millisecond
)

// Rounding is what we know of how a server rounds its resets to seconds.
//
// Not knowing costs up to a second in each window, which adds up when windows
// are short. A trial finds out at no risk of a refusal: when a window is going
// to run dry, its last request is kept until the earlier of the two possible
// ends. It is served either way, and its reply shows which window it fell in.
type Rounding uint8

// The states of a [Rounding].
const (
	// Untried waits for the later end, and makes a trial if requests are queued.
	Untried Rounding = iota
	// Wanted has seen a window run dry, and makes a trial in the next.
	Wanted
	// Up has seen a window end at the earlier time.
	Up
	// Down has seen a window outlast the earlier time.
	Down
	// Late has been refused after a reset, and takes no more shortcuts.
	Late
)

func (g Rounding) isOpen() bool { return g == Untried || g == Wanted }

// trialAt returns when one of a window's last free requests should go for the
// sake of a trial, or zero.
func (g Rounding) trialAt(s *Reset, d *demand, free int) Time {
	if !g.isOpen() || g == Untried && !d.Backlog || s.Trial == 0 || s.Trial > d.Hurry || s.end().Sub(s.Trial) < witnessLead {
		return 0
	}
	// A request sent this late in the window's first second makes that promise.
	witness := s.Trial.Add(witnessLead - s.First)
	witnessed := d.counter.SentAt >= witness
	switch {
	case free <= 2 && !witnessed:
		return witness
	case free == 1 && witnessed:
		return s.Trial
	}
	return 0
}

// tighten takes from the latest that a reset can be the second that a server
// which rounds up does not need.
func (g Rounding) tighten(d *quota.Delay, received, hi Time) Time {
	if g == Up && d.Known && !d.Absolute {
		return received.Add(d.In)
	}
	return hi
}

// promised returns a time before which a server that rounds down has said that
// it will not reset.
func (s *Reset) promised() Time { return s.Lo.Add(time.Second) }

// judge looks for a refill that came before it was promised, and draws the
// conclusion from a request that went at the time of the trial.
func (g *Rounding) judge(s *Reset, r *reading, refilled bool) {
	if !g.isOpen() || r.overlap > 0 || r.Reset.Absolute || r.Reset.Step != time.Second {
		return
	}
	isTrial := s.Trial != 0 && r.ticket.sent >= s.Trial && r.ticket.sent.Sub(s.Trial) <= witnessLead
	switch {
	case refilled && r.now < s.promised() && (isTrial || r.opens() && !r.fixed && !s.isLong()):
		*g = Up
		if r.Length == 0 { // Life was the longer of two choices.
			s.Life = max(0, s.Life-time.Second)
		}
	case isTrial:
		*g = Down
	}
}

// judgeInstant deals with a brief window whose server names the instant of its
// reset. It takes that to be rounded up, which spares the request that a trial
// leaves unused, and costs one refusal if it is wrong. It is always wrong for
// windows on the clock, which show by ending on a grid as wide as they are long.
func (g *Rounding) judgeInstant(s *Reset, r *reading) {
	instant := r.At.Add(r.Reset.In)
	if isFromDate(&r.Reset) || instant%Time(time.Second) != 0 {
		return // It is on a clock that differs from ours.
	}
	second, length := uint32(instant/Time(time.Second)), uint32(ceilSeconds(r.Reset.In)/time.Second)
	if s.Grid == 0 && second%length == 0 {
		s.Due = 0 // Opening the next window on time would keep any window on the grid.
	}
	for second != 0 {
		s.Grid, second = second, s.Grid%second
	}
	if s.Grid < length {
		*g = Up
	}
}
