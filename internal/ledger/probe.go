package ledger

import (
	"time"

	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/quota"
)

// crowdGap is how far apart requests come that are not of one crowd.
const crowdGap = 10 * time.Millisecond

// comesAlone reports whether a request is part of a steady flow, on a counter of
// which nothing is known. To hold such a flow would turn it into a burst.
func (c *Counter) comesAlone(r *Request) bool {
	return c.Probe.Asked == 0 && r.Since.Sub(c.SentAt) >= crowdGap
}

// A Probe holds a crowd back while the count is unknown. One request goes
// first, and so that a slow one does not stall the rest, the number let out
// doubles each second. The zero Probe has never had an answer.
type Probe struct {
	// Asked is when the count became unknown, and Began when the first request
	// since then was sent.
	Asked, Began Time
	// Out is how many are in flight. Foreground requests wait only for their
	// own kind, never for a batch job's or a lane's slow one.
	Out, Foreground uint16
	// If it is Answered with no count, the probing goes on as [Counter.scout] says. Pool is
	// then the most that have been in flight together, and Began when they were.
	Pool     uint16
	Answered bool
}

// ask notes that the count is unknown from the given time.
func (p *Probe) ask(at Time) {
	if at > p.Asked {
		*p = Probe{Asked: at}
	}
}

func (p *Probe) check(now Time, foreground bool) Wait {
	out := p.Out
	if foreground {
		out = p.Foreground
	}
	if until := traffic.Ramp(now, p.Began, time.Second, int(out)); until != 0 {
		return Wait{Reason: quota.ReasonProbe, Until: until}
	}
	return Wait{}
}

func (p *Probe) take(now Time, r *Request, t *Ticket, foreground bool) {
	if p.Answered || p.Out >= 1<<traffic.MaxDoublings {
		return
	}
	if p.Began == 0 || p.Out == 0 && r.Backlog == 0 {
		p.Began = now
	}
	t.Probe, t.Foreground = true, foreground
	p.Out++
	if foreground {
		p.Foreground++
	}
}

// end frees the place of a probe, and ends the probing if it was answered.
func (p *Probe) end(t *Ticket, answered bool) {
	switch {
	case t.Sent < p.Asked || p.Answered:
	case answered:
		*p = Probe{Asked: max(p.Asked, 1), Answered: true}
	case t.Probe:
		p.Out -= min(p.Out, 1)
		if t.Foreground {
			p.Foreground -= min(p.Foreground, 1)
		}
	}
}
