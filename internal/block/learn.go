package block

import (
	"cmp"
	"time"

	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/internal/window"
)

// learn returns the pace that follows from a block's run, whose wait was over then.
func (p *Pace) learn(b *Block, over Time) *Pace {
	run := &b.Run
	switch {
	case p == nil && !b.showsALimit():
		return nil
	case p == nil:
		p = &Pace{Burst: max(1, run.Sent-run.Refusals, run.Most)}
		if run.Began == 0 {
			p.Burst = uncountedBurst
		}
		p.Step = largestStep / 2 / float64(p.Burst) // The fewer were served, the less is known.
	case !p.isMiss(run):
		p.Misses = 0
	case p.Misses+1 < maxMisses:
		p.Misses++
	default:
		b.Refused, b.ByChance = 0, true
		return nil
	}
	now, wasMeasured := b.ResumedAt, p.Measured
	if !p.Cap.learn(run, over) {
		p.learnRate(run.measure(over, b.RoundsDown), over)
	}
	p.Drought, p.Served, p.BoundAt, p.SentAt, p.HushAt = over.Sub(run.StopAt), 1, now, now, 0
	p.FreshAt = now
	if run.Wait > longestDrip && !wasMeasured {
		p.FreshAt = now.Add(kinship - loneTime) // So long a wait is for a window, which retries can spend unaided.
	}
	p.replay(run, over, b.jitter())
	p.Log.End(now, 0, 1, 0, p.Calls)
	return p
}

// showsALimit reports whether the run's refusals teach a pace. One refusal teaches
// none, and nor do strays, unless the wait after them proved too short.
func (b *Block) showsALimit() bool {
	outlasted := b.Strikes > 1 || b.Strikes == 1 && !b.Stated
	return b.Run.Crowded || b.Refused > 1 && (outlasted || !b.Run.isStray(b.ByChance))
}

// isMiss reports whether a run was refused at a pace slower than one that has been served.
func (p *Pace) isMiss(run *Run) bool {
	return p.Best != 0 && p.each() >= p.Best && run.isBrief() && run.areFew() && !run.Crowded
}

// replay begins the log of the next run. If a window slides, its quota comes back
// as it was spent, and if not it costs little to spend it in that way.
func (p *Pace) replay(run *Run, now Time, jitter time.Duration) {
	switch {
	case !p.isWindow() || run.Began == 0:
		p.Log = window.Log{}
	case p.Measured && p.Log.Ended-run.Refusals >= p.Calls && run.Sent-run.Refusals >= p.Calls:
		p.Log.Forgive(run.Refusals)
	default: // No log has all of it, so take it to have been spent evenly.
		const parts = 16
		began := min(run.Began, now.Add(-p.Period))
		p.Log = window.Log{}
		for i, took := 0, run.StopAt.Sub(began)+2*jitter; i < parts; i++ {
			at := min(now-1, began.Add(took*time.Duration(i)/(parts-1)))
			p.Log.End(at, 0, p.Calls*(i+1)/parts-p.Calls*i/parts, 0, p.Calls)
		}
	}
}

// A measure is what a run shows of a rate. If it began after a wait, the server's
// allowance was empty at both ends, and what it served in between is its rate.
type measure struct {
	*Run
	served int
	// It took so long, of which the wait at its end was the drought.
	took, drought time.Duration
	// padding is the part of that which a trial can show to have been needless.
	padding time.Duration
}

// measure returns the measure of a run whose wait was over then.
func (r *Run) measure(over Time, roundsDown bool) *measure {
	m := &measure{Run: r, served: max(1, r.Sent-r.Refusals), took: over.Sub(r.Began), drought: over.Sub(r.StopAt)}
	if r.Began == 0 { // Nobody was counting.
		m.served, m.took = r.Refusals, m.drought
	}
	isShortWindow := !r.isBrief() && m.served > 2 && m.took <= 3*window.Short
	if isShortWindow && r.Due != 0 && !roundsDown { // A window is whole seconds, and the wait was rounded up.
		m.padding = max(0, m.took-r.Due.Sub(r.Began).Truncate(time.Second)-leastVerdict/2)
	}
	return m
}

// isMoment reports whether quota was back within moments.
func (m *measure) isMoment() bool { return m.isBrief() && m.drought <= traffic.BriefWait+time.Second }

// learnRate takes a run that ended at now.
func (p *Pace) learnRate(m *measure, now Time) {
	wasTest, before := p.isTesting(), max(p.Safe, p.Period)
	wasEach := before / time.Duration(max(1, p.Calls))
	// The wait may be only what was left of the time that one request takes.
	p.Gap = max(min(longestDrip, max(m.drought, m.Wait)), cmp.Or(wasEach, time.Second))
	if m.BeganEmpty {
		p.Gap = (m.took + m.Unseen) / time.Duration(m.served)
	}
	if m.BeganEmpty && m.served >= tellingRun {
		p.Best = min(cmp.Or(p.Best, p.Gap), p.Gap)
	}
	m.took -= m.padding
	keptToWindow := p.isWindow() && m.served >= p.Calls && m.Refusals == 1
	isLong := m.drought > max(2*before+traffic.BriefWait, longestDrip)

	p.Lately.Calls, p.Lately.Per = p.Lately.Calls+m.served, p.Lately.Per+m.took
	if isLong {
		p.learnLongWait(m, wasTest, before)
	} else {
		p.learnShortWait(m)
	}
	if each := p.each(); m.isMoment() && !keptToWindow && p.Cap.AtOnce == 0 { // Bursts gain nothing.
		p.Calls = max(1, min(p.Burst/2, int(evenPeriod/max(each, 1))))
		p.Period = each * time.Duration(p.Calls)
	}
	if m.drought > longestDrip {
		p.Lately = traffic.Rate{}
	}
	if !isLong {
		p.Calm = p.calmAfter(m, wasEach)
	}
	if wasTest {
		p.endTest(wasEach)
	}
	if wasEach > 0 && !isLong { // The next test begins half-way back to the pace that was refused.
		p.Step = max(p.Step, (1-float64(wasEach)/float64(p.each()))/4)
	}
	p.Measured, p.TestAt, p.Safe, p.Held, p.Extra, p.ShownAt = m.BeganEmpty, now.Add(p.Calm), 0, 0, 0, 0
}

// learnLongWait takes a wait far longer than the period was before any test.
func (p *Pace) learnLongWait(m *measure, wasTest bool, before time.Duration) {
	if wasTest && p.Lately.Calls > 2*p.Burst { // It is a penalty, or the end of a longer window.
		held := cmp.Or(p.Held, 2*p.Period) // No step more than halves it.
		p.Period = min(window.Times(before, 1+firstStep), window.Times(held, unnoticed))
		p.Calm = max(p.Calm, min(penaltyCalm*m.drought, blockLife))
		return
	}
	p.Calls, p.Period, p.Calm = p.Lately.Calls, p.Lately.Per, 0 // A window holds all that was served since the last long wait.
}

func (p *Pace) learnShortWait(m *measure) {
	switch {
	case p.Calls == 0 && p.Cap.AtOnce > 0 && m.drought <= traffic.BriefWait: // The cap is tried first.
		p.Calls, p.Period = p.Cap.AtOnce, evenPeriod
	case p.Calls == 0 && m.isMoment() && (!m.BeganEmpty || !m.isExact()):
		// The first burst may have been a second's worth. If not, the next run tells.
		p.Calls, p.Period = m.served, window.Times(max(time.Second, m.took-m.drought), 1+4*firstStep)
	case p.Calls == 0:
		p.Calls, p.Period, p.Calm = p.Lately.Calls, p.Lately.Per, 0
	case m.served >= p.Calls:
		p.slowDown(m)
	case p.isWindow() && (p.Measured || m.took < p.each()*time.Duration(m.served)): // It slides, and an even pace suits that.
		p.Calls, p.Period = 1, p.each()
	default:
		p.Calls, p.Period = m.served, m.took
	}
}

// calmAfter returns how long the new pace goes untested.
func (p *Pace) calmAfter(m *measure, wasEach time.Duration) time.Duration {
	switch {
	case m.served < tellingRun && p.each() > window.Times(wasEach, 1+4*firstStep): // It may well be too slow now.
		return traffic.RetryPause
	case m.Due != 0 && !m.isMoment() && p.Calls > 2 && p.Period <= window.Short: // A test would cost much of a window.
		return max(p.Calm, penaltyCalm*p.Period/2)
	}
	return max(p.Calm, traffic.RetryPause)
}

// endTest puts off the next test if this one gained next to nothing.
func (p *Pace) endTest(wasEach time.Duration) {
	p.Step = 0
	if p.each() > window.Times(wasEach, 1-2*firstStep) {
		p.Calm = max(p.Calm, min(2*max(p.Calm, p.Period, time.Second), max(time.Minute, longestCalm*p.each())))
	}
}

// slowDown takes a run that was refused at this pace. Its average is safe. But a
// shallow allowance overflows while we wait or go slowly, so the true rate is then
// nearer to the last pace that held.
func (p *Pace) slowDown(m *measure) {
	average, least := window.Times(m.took, float64(p.Calls)/float64(m.served)), p.Period
	if p.Extra == 0 {
		least = window.Times(p.Period, 1+firstStep)
	}
	if p.Period = max(average, least); p.Safe != 0 && p.Measured {
		p.Period = min(p.Period, p.Safe)
	}
	if p.Held != 0 && (m.isBrief() || p.Burst == 1) {
		p.Period = min(p.Period, p.Held)
		p.Gap = min(p.Gap, 2*p.Held/time.Duration(p.Calls)) // A burst can hide twice the rate for a whole step.
	}
}
