package ledger

import (
	"math"
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// firstGap is the widest gap that a single refusal can cause.
	firstGap = 250 * time.Millisecond
	// longestDrip is the longest wait that is taken for the time that one
	// request needs to come back. A longer one is taken for a whole window.
	longestDrip = 5 * time.Second
	// caution is how much wider than the measured gap the pace starts.
	caution = 1.1
	// A measured pace creeps back up to the measured rate over as many requests
	// as that was measured on, within these bounds, and ever faster from there.
	shortestRun = 30
	longestRun  = 60
	// longestWindow is the longest wait that is worth pacing to avoid. Spreading
	// calls over an hour or a day would slow jobs that fit in it.
	longestWindow = 20 * time.Minute
	// paceLife is the least that a pace outlives the last refusal.
	paceLife = 5 * time.Minute
)

// A Pace spaces requests under a limit that no header shows.
//
// The first refusal tells little, since a burst says nothing about a rate. So
// the pace doubles each second until the next. The server's allowance was empty
// at both, and what it served in between is its rate. The pace then starts just
// below that and creeps up, and it lapses when refusals stop.
type Pace struct {
	// Gap is the time between requests.
	Gap time.Duration `json:"gap"`
	// Safe is the gap that the server is believed to keep up with.
	Safe time.Duration `json:"safe"`
	// Last is when the last request went, and Quiet when the next may if that
	// one was a retry, which must not be overtaken.
	Last  Time `json:"last,omitzero"`
	Quiet Time `json:"quiet,omitzero"`
	// Served is how many requests were sent and not refused since the allowance
	// began to come back at Since, which is moved on by any idle time. Replies
	// are not waited for, since a success can take far longer than a refusal.
	Since  Time `json:"since,omitzero"`
	Served int  `json:"served,omitzero"`
	// Back is when it begins to come back after the latest refusal, and Resume
	// is the end of that block. Stopped is set until a request is served again.
	Back    Time `json:"back"`
	Resume  Time `json:"resume"`
	Stopped bool `json:"stopped,omitzero"`
	// Tried is how many requests have been sent since Resume.
	Tried int `json:"tried,omitzero"`
	// Run is zero until Safe has been measured between two refusals. It is then
	// the number of requests over which the pace creeps up.
	Run int `json:"run,omitzero"`
	// Crept is how many of them have been served.
	Crept int `json:"crept,omitzero"`
	// Drought is how long requests were refused for the last time, from DryAt.
	DryAt   Time          `json:"dry_at"`
	Drought time.Duration `json:"drought,omitzero"`
	// Blind is set when no count had been seen, which may yet explain the refusal.
	Blind bool `json:"blind,omitzero"`
}

// slowDown answers a refusal that the headers do not explain.
func (c *Counter) slowDown(o *outcome, until Time) {
	if c.Pace != nil {
		c.Pace.refused(o, until)
		return
	}
	burst := float64(max(c.Rate, 1))
	safe := max(until.Sub(o.now), time.Second)
	if safe > longestDrip {
		safe = min(longestDrip, scale(safe, 1/burst))
	}
	c.Pace = &Pace{
		Gap: min(firstGap, scale(time.Second, 2/burst)), Safe: safe,
		DryAt: o.now, Back: o.now.Add(o.Report.RetryAfter.In), Resume: until, Stopped: true, Blind: len(c.Windows) == 0,
	}
}

func (p *Pace) isMeasured() bool { return p.Run > 0 }

func (p *Pace) refused(o *outcome, until Time) {
	const sustained = 4 // requests served in a row
	back := o.now.Add(o.Report.RetryAfter.In)
	if !o.ticket.first {
		p.restart(o.ticket)
	}
	p.Served, p.Tried = max(0, p.Served-1), 0
	switch {
	case p.Served == 0 || p.Since == 0:
	case o.Report.RetryAfter.In > longestWindow:
		p.Served = 0
	case p.isMeasured() && !p.Stopped && p.Served >= sustained && scale(p.Gap, caution) >= p.Safe:
		// We were within the measured rate, so that was not the cause. Slowing
		// further on every such refusal would end in a standstill.
		p.Run, p.Served = 0, 0
	default:
		// The allowance held less than one request at each end, but maybe not none.
		p.Safe = min(longestGuess, scale(back.Sub(p.Since), caution/(float64(p.Served)-0.5)))
		p.Gap, p.Crept = max(p.Safe, time.Microsecond), 0
		p.Run = max(min(p.Served, longestRun), shortestRun, int(longestDrip/p.Gap))
		if until.Sub(o.now) > longestDrip {
			p.Run = max(p.Run, p.Served/2) // Where a refusal costs this much, it should be rare.
		}
	}
	if !p.Stopped {
		p.DryAt = o.now
	}
	p.Back, p.Resume, p.Stopped = back, until, true
}

// gapFor returns the quiet time that must come before a request. While the pace
// is still searching for the limit, a call on its only retry waits long enough
// for a request to have come back at the rate proved so far.
func (p *Pace) gapFor(r *Request) time.Duration {
	switch {
	case !r.WasRefused || p.isMeasured():
		return p.Gap
	case p.Stopped || p.Served <= 0:
		return max(p.Gap, p.Safe)
	}
	proved := scale(max(p.Last, p.Since).Sub(p.Since)+p.Safe, 1.5/float64(p.Served))
	return max(p.Gap, min(p.Safe, proved))
}

func (p *Pace) check(now Time, r *Request) Wait {
	if next := max(p.Quiet, p.Last.Add(p.gapFor(r))); now < next {
		return Wait{Reason: quota.ReasonPace, Until: next}
	}
	return Wait{}
}

// take notes a request, and reports whether the pace has lapsed.
func (p *Pace) take(now Time, r *Request) (lapsed bool) {
	if idle := now.Sub(max(p.Last, p.Resume)) - max(longestDrip, 2*p.Safe); idle > 0 && p.Since != 0 {
		p.Since = p.Since.Add(idle)
		if p.isMeasured() {
			// The allowance has filled up, and would hide how far the pace has crept.
			p.Gap, p.Crept = p.Safe, 0
		}
	}
	if r.WasRefused && !p.isMeasured() {
		p.Quiet = now.Add(min(p.gapFor(r), firstGap))
	}
	p.Last = now
	p.Served++
	p.Tried++
	return now >= p.lapsesAt()
}

// lapsesAt allows a slow pace the time to find the limit again.
func (p *Pace) lapsesAt() Time {
	return p.Resume.Add(paceLife + min(time.Duration(200+3*p.Run)*p.Safe, 2*time.Hour))
}

// restart begins a new measurement, on a sign that requests are served again.
func (p *Pace) restart(t *Ticket) {
	if p.Stopped && t.sent >= p.Resume {
		p.Stopped, p.Since, p.Served = false, p.Back, p.Tried
		p.Drought = max(p.Drought/2, p.Resume.Sub(p.DryAt))
	}
}

func (p *Pace) served(o *outcome) {
	p.restart(o.ticket)
	switch {
	case p.Stopped:
	case o.ticket.refused:
		if !p.isMeasured() {
			p.Safe = scale(p.Safe, 0.95)
		}
	case p.isMeasured():
		p.Crept++
		p.Gap = scale(p.Gap, 1/(1+2*(caution-1)*float64(p.Crept)/float64(p.Run)/float64(p.Run)))
	default:
		p.Gap = scale(p.Gap, math.Exp2(-min(1, max(p.Gap, o.now.Sub(o.ticket.sent)/8).Seconds())))
	}
}
