package ledger

import (
	"time"

	"github.com/headroom/headroom/quota"
)

// A Probe holds a crowd back while the count is unknown. One request goes
// first, and so that a slow one does not stall the rest, the number let out
// doubles each second. The zero Probe has never had an answer.
type Probe struct {
	// Asked is when the count became unknown.
	Asked Time `json:"asked,omitzero"`
	// Began is when the first request since then was sent.
	Began Time `json:"began,omitzero"`
	// Out is how many are in flight. Foreground requests wait only for their
	// own kind, never for a batch job's or a lane's slow one.
	Out        uint16 `json:"out,omitzero"`
	Foreground uint16 `json:"foreground,omitzero"`
	Answered   bool   `json:"answered,omitzero"`
}

// maxDoublings is where the ramp ends: past it, nothing is held.
const maxDoublings = 15

// ask notes that the count is unknown from the given time.
func (p *Probe) ask(at Time) {
	if p.Answered || at > p.Asked {
		*p = Probe{Asked: at}
	}
}

func (p *Probe) check(now Time, foreground bool) Wait {
	out := p.Out
	if foreground {
		out = p.Foreground
	}
	if out == 0 {
		return Wait{}
	}
	seconds := max(0, now.Sub(p.Began)/time.Second)
	if seconds > maxDoublings || int(out) < 1<<seconds {
		return Wait{}
	}
	return Wait{Reason: quota.ReasonProbe, Until: p.Began.Add((seconds + 1) * time.Second)}
}

func (p *Probe) take(now Time, r *Request, t *Ticket, foreground bool) {
	if p.Answered || p.Out >= 1<<maxDoublings {
		return
	}
	if p.Began == 0 || p.Out == 0 && !r.Backlog {
		p.Began = now
	}
	t.probe, t.foreground = true, foreground
	p.Out++
	p.Foreground += uint16(oneIf(foreground))
}

// end frees the place of a probe, with or without an answer.
func (p *Probe) end(t *Ticket) {
	if t.probe && t.sent >= p.Asked {
		p.Out -= min(p.Out, 1)
		p.Foreground -= min(p.Foreground, uint16(oneIf(t.foreground)))
	}
}

func (p *Probe) answer(t *Ticket) {
	if !p.Answered && t.sent >= p.Asked {
		*p = Probe{Answered: true}
	}
}
