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
	// creep sets how fast a measured pace rises: the nth request served raises
	// it by n times this, so it passes the measured rate after about 60.
	creep = 5e-5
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
	// Served is how many requests were served since the block that ended at
	// Since, which is moved on by any idle time.
	Since  Time `json:"since,omitzero"`
	Served int  `json:"served,omitzero"`
	// Resume is the end of the latest block, and Stopped is set until a request
	// is served after it.
	Resume  Time `json:"resume"`
	Stopped bool `json:"stopped,omitzero"`
	// Measured is set when Safe was measured between two refusals.
	Measured bool `json:"measured,omitzero"`
	// Blind is set when no count had been seen, which may yet explain the refusal.
	Blind bool `json:"blind,omitzero"`
}

// slowDown answers a refusal that the headers do not explain.
func (c *Counter) slowDown(o *outcome, until Time) {
	if c.Pace != nil {
		c.Pace.refused(until)
		return
	}
	burst := float64(max(c.Rate, 1))
	safe := max(until.Sub(o.now), time.Second)
	if safe > longestDrip {
		safe = min(longestDrip, scale(safe, 1/burst))
	}
	c.Pace = &Pace{
		Gap: min(firstGap, scale(time.Second, 2/burst)), Safe: safe,
		Resume: until, Stopped: true, Blind: len(c.Windows) == 0,
	}
}

func (p *Pace) refused(until Time) {
	const run = 4 // requests served in a row, to show that a pace was sustainable
	switch {
	case p.Served == 0:
	case p.Measured && !p.Stopped && p.Served >= run && scale(p.Gap, 1.02) >= p.Safe:
		// We were no faster than is safe, so the rate was not the cause. Slowing
		// further on every such refusal would end in a standstill.
		p.Measured, p.Served = false, 0
	default:
		p.Safe = min(longestGuess, scale(until.Sub(p.Since), caution/float64(p.Served)))
		p.Gap, p.Measured = p.Safe, true
	}
	p.Resume, p.Stopped = until, true
}

// gapFor returns the quiet time that must come before a request. While the pace
// is still searching for the limit, a call on its only retry waits long enough
// for a request to have come back at the rate proved so far.
func (p *Pace) gapFor(r *Request) time.Duration {
	switch {
	case !r.Refused || p.Measured:
		return p.Gap
	case p.Stopped || p.Served == 0:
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
	}
	if r.Refused && !p.Measured {
		p.Quiet = now.Add(min(p.gapFor(r), firstGap))
	}
	p.Last = now
	return now >= p.lapsesAt()
}

// lapsesAt allows a slow pace the time to find the limit again.
func (p *Pace) lapsesAt() Time { return p.Resume.Add(2*time.Minute + 200*p.Safe) }

func (p *Pace) served(o *outcome) {
	if p.Stopped && o.ticket.sent >= p.Resume {
		p.Stopped, p.Since, p.Served = false, p.Resume, 0
	}
	if p.Since == 0 {
		return
	}
	p.Served++
	switch {
	case p.Stopped:
	case o.ticket.refused:
		if !p.Measured {
			p.Safe = scale(p.Safe, 0.95)
		}
	case p.Measured:
		// At more than ten a second, time sets the creep and not the count.
		tenth := min(1, 10*p.Safe.Seconds())
		p.Gap = scale(p.Gap, 1/(1+creep*float64(p.Served)*tenth*tenth))
	default:
		p.Gap = scale(p.Gap, math.Exp2(-min(1, max(p.Gap, o.now.Sub(o.ticket.sent)/8).Seconds())))
	}
}
