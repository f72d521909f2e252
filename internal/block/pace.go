package block

import (
	"time"

	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/internal/window"
)

const (
	// evenPeriod is the period of a steady rate. So short a burst does no harm.
	evenPeriod = 100 * time.Millisecond
	// A step of a test lasts until twice the burst has gone. If that would take more
	// than longestStep it can prove nothing, and lasts for quickStep.
	longestStep, quickStep = 4 * time.Second, 2 * time.Second
	// proofTime is how long a period that a single request has shown must hold.
	proofTime = 10 * time.Second
	// A pace that holds calls is tested by speeding it up, at first by firstStep and
	// then by twice as much at each step, up to largestStep.
	firstStep   = 0.04
	largestStep = 0.5
	// After a test that gained nothing, the next waits twice as long: up to a minute,
	// or longestCalm calls if those take longer, so that few calls are refused.
	longestCalm = 60
	// A penalty is tested again after penaltyCalm times its length, up to blockLife.
	penaltyCalm = 8
	// unnoticed is how much too fast a pace can be and still be served for a while.
	unnoticed = 1.25
	// maxMisses is how many refusals in a row, within a pace, show that it does not help.
	maxMisses = 3
	// uncountedBurst is taken for the burst of a host, whose calls nobody counted. To
	// take too much only slows the search.
	uncountedBurst = 100
	// tellingRun is how many calls a run needs for its average to say much.
	tellingRun = 8
	// longestDrip is the longest wait that is taken for the time that one request
	// needs to come back. A longer one is taken for a whole window.
	longestDrip = 15 * time.Second
)

// A Pace is a limit that no header shows, as refusals have shown it: Calls in any
// Period. A window is many calls in a long period, and a steady rate is few in a
// short one. It is a guess, so it is tested whenever it holds calls. A nil Pace
// holds none.
type Pace struct {
	Calls  int
	Period time.Duration
	Log    window.Log
	// Burst is how many were served before the first refusal.
	Burst int
	// Measured is set once Calls and Period come from a run that began empty. Until
	// then requests are let out by doubling, and Served is how many were.
	Measured bool
	Served   int
	// BoundAt is when it last held a call, and SentAt when the last went.
	BoundAt, SentAt Time

	// TestAt is when it is next sped up, by Step. While a test is on, Safe is the
	// period from before it, and Held the last that has lasted a whole step. Calm is
	// the time that follows a failed one.
	TestAt     Time
	Step       float64
	Safe, Held time.Duration
	Calm       time.Duration
	// Extra is when a request went over the allowance, until it is answered.
	// ShownAt is when one was served, unless a refusal has followed.
	Extra, ShownAt Time
	// Best is the shortest time for one call that a whole run has averaged, and
	// Misses how many runs in a row were refused though they went slower.
	Best   time.Duration
	Misses int
	// Lately is what has been served since the last long wait.
	Lately traffic.Rate
	// Drought is how long the last wait was.
	Drought time.Duration

	Retries
	Cap Cap
}

// isBinding reports whether the pace has lately held calls.
func (p *Pace) isBinding(now Time) bool {
	return p != nil && now.Sub(p.BoundAt) <= max(p.Period, kinship)
}

func (p *Pace) isTesting() bool { return p.Safe != 0 || p.Extra != 0 || p.ShownAt != 0 }

func (p *Pace) keepUntil() Time {
	if p == nil {
		return 0
	}
	return p.BoundAt.Add(blockLife + min(p.Period, time.Hour))
}

// check returns until when the pace holds a request, or the name of the cap that does.
func (p *Pace) check(now Time, r *Request, b *Block) (until Time, limit string) {
	if p == nil {
		return 0, ""
	}
	if until, holds := p.Cap.check(now, r, b.Out); holds {
		p.BoundAt = now
		return until, traffic.Concurrent
	}
	if p.Calls == 0 {
		return 0, ""
	}
	until = p.quietAt(now, r, b)
	// A crowd is let out by doubling if the pace is a first guess, or a refusal would cost a long window.
	needsRamp := !p.Measured && p.Period > evenPeriod || p.Period > longestDrip
	if needsRamp && p.Calls > 1 && b.Run.Sent >= 2*p.Served {
		until = max(until, traffic.Ramp(now, b.Run.Began, b.Verdict, b.Run.Sent))
	}
	if p.ShownAt != 0 { // One that was served may have been all that was left.
		until = max(until, traffic.Ramp(now, p.ShownAt, b.Verdict, p.Log.Since(p.ShownAt-1, 0, 0)))
	}
	if until <= now { // The allowance is tested only while it is what holds calls.
		until = p.allowedAt(now, r, b)
	}
	if until <= now {
		return 0, ""
	}
	p.BoundAt = now
	return until, ""
}

// allowedAt returns when the allowance has room, and begins a test if one is due.
func (p *Pace) allowedAt(now Time, r *Request, b *Block) Time {
	oldest := p.Log.FallsTo(p.Calls-1, 0, 0)
	if p.Log.Ended < p.Calls || now >= oldest.Add(p.Period) {
		if r.WasRefused && p.Log.IsTrialDue(now, p.Period) && p.Period > traffic.BriefWait {
			return oldest.Add(p.Period + traffic.BlindPause) // It is better that another call makes the trial.
		}
		return p.Log.TrialEnd(b.Verdict)
	}
	test := p.TestAt
	switch {
	case r.WasRefused && (p.Burst > 2 || !p.isLone(now)):
		return oldest.Add(max(p.Period, p.Held))
	case p.ShownAt == 0 && (p.Period > longestDrip || p.isWindow()):
		// One more goes, after a pause that would show the real window to be short.
		if p.Extra != 0 {
			return oldest.Add(p.Period)
		}
		pause := traffic.BlindPause
		if r.Retries > 0 && r.Fresh() == 1 && b.mayHaveBeenShort() { // No other call could try a longer pause.
			pause = pastShort
		}
		test = max(test, p.SentAt.Add(pause))
	case now >= test:
		p.speedUp(now, b)
		test = p.TestAt
	}
	return min(test, oldest.Add(p.Period))
}

// roomAt returns when the allowance has room at a pace that is no test, or zero.
func (p *Pace) roomAt() Time {
	if p == nil || p.Calls == 0 {
		return 0
	}
	at := p.SentAt.Add(min(p.Gap, window.Times(p.each(), caution)))
	if p.Log.Ended >= p.Calls {
		at = max(at, p.Log.FallsTo(p.Calls-1, 0, 0).Add(max(p.Period, p.Safe)))
	}
	return at
}

// speedUp begins the next step of a test. A burst can hide that a step is too
// fast, so one has held only once twice as many calls have gone.
func (p *Pace) speedUp(now Time, b *Block) {
	proof := func() time.Duration { return p.each() * time.Duration(2*p.Burst) }
	if p.Safe == 0 {
		p.Safe = p.Period
	}
	if b.Run.Sent > 2*p.Burst && (proof() <= longestStep || p.Burst == 1) {
		p.Held = p.Period
	}
	p.Step = min(largestStep, max(firstStep, 2*p.Step))
	p.Period = window.Times(p.Period, 1-p.Step)
	step := proof()
	if step > longestStep {
		step = quickStep
	}
	p.TestAt = now.Add(max(p.each()*3/2, b.Verdict, step))
}

// each returns the time for one call.
func (p *Pace) each() time.Duration { return p.Period / time.Duration(p.Calls) }

// isWindow reports whether the pace is many calls in a long period.
func (p *Pace) isWindow() bool { return p.Calls > 2 && p.Period > traffic.BriefWait }

// isSteady reports whether the pace is a measured rate.
func (p *Pace) isSteady() bool { return p.Measured && !p.isWindow() }

func (p *Pace) take(now Time, r *Request, b *Block) {
	if p == nil {
		return
	}
	p.Cap.take(now, b.Out)
	if r.WasRefused {
		p.noteRetry(now, b)
	} else {
		p.FreshAt = now
	}
	// In an idle time the allowance fills up and then gains nothing, so the run shows no rate.
	if idle := now.Sub(max(p.SentAt, p.BoundAt)) - max(p.Period, 2*p.Gap, traffic.BriefWait); idle > 0 && (p.Measured || p.Period <= traffic.BriefWait) {
		b.Run.Began, b.Run.BeganEmpty = b.Run.Began.Add(idle), false
	}
	p.SentAt = now
	if p.Calls == 0 {
		return
	}
	switch {
	case p.Period <= traffic.BriefWait:
	case p.Log.Since(now.Add(-p.Period), 0, 0) >= p.Calls:
		p.Extra = now
	default:
		p.Log.Try(now, p.Period)
	}
	p.Log.End(now, 0, 1, 0, p.Calls)
	p.Log.Leave(now, p.Log.Since(now.Add(-p.Period), 0, 0) >= p.Calls)
}

// serve takes a request that was served, which may have been a test.
func (p *Pace) serve(o *outcome, b *Block) {
	sent := o.Ticket.Sent
	if p == nil || sent <= b.Run.Began {
		return
	}
	p.Served++
	p.Log.Trying = p.Log.Trying && sent < p.Log.TrialAt
	p.Cap.serve(sent)
	p.prove(sent, b)
	if p.Extra != 0 && sent >= p.Extra {
		p.Period = max(traffic.BlindPause, min(p.Period, p.Extra.Sub(p.Log.FallsTo(p.Calls, 0, 0))))
		p.Extra, p.ShownAt, p.TestAt, p.HushAt = 0, o.Now, o.Now.Add(proofTime), 0
	}
}
