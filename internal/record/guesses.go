package record

import (
	"github.com/headroom/headroom/internal/block"
	"github.com/headroom/headroom/internal/budget"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/window"
)

// guesses fills in the ledger that facts has laid out.
func (c *codec) guesses(l *ledger.Ledger) {
	ints(c, &l.At)
	optional(c, &l.Log, c.log)
	if l.Tally != nil {
		optional(c, &l.Tally.Estimates, func(e *budget.Estimates) { ints(c, &e.Excess) })
	}
	for _, counter := range l.Counters {
		c.counter(counter)
	}
	for _, b := range l.Blocks {
		c.block(b)
	}
}

func (c *codec) counter(n *ledger.Counter) {
	ints(c, &n.Born, &n.BackgroundAt, &n.Probe.Asked, &n.Probe.Began)
	ints(c, &n.Route, &n.Outlier.Route)
	ints(c, &n.Outlier.Left, &n.Outlier.Run)
	ints(c, &n.Probe.Out, &n.Probe.Foreground, &n.Probe.Pool, &n.Silence.Run, &n.Silence.Routes)
	c.flags(&n.Probe.Answered)
	for i := range n.Families {
		ints(c, &n.Families[i])
	}
	optional(c, &n.Log, c.log)
	for i := range n.Windows {
		c.window(&n.Windows[i])
	}
}

func (c *codec) window(w *window.Window) {
	ints(c, &w.Asked, &w.Reset.Began, &w.Length.Proof, &w.Others.SeenAt)
	ints(c, &w.Length.Longest)
	ints(c, &w.Others.Floor)
	ints(c, &w.Unauthorized, &w.Ordinary)
	floats(c, &w.Others.Theirs, &w.Others.Ours, &w.Others.Taken, &w.Others.Seconds, &w.Fit.Least, &w.Fit.Most, &w.Fit.Shortest)
	c.flags(&w.Fit.Grew, &w.Fixed)
	if s := w.Scale; s != nil {
		floats(c, &s.Fell, &s.Estimated, &s.Prior, &s.First)
		ints(c, &s.Missing, &s.Round)
		ints(c, &s.At)
		c.cost(&s.Place)
	}
	optional(c, &w.Models, func(m *window.Models) {
		c.log(&m.Log)
		ints(c, &m.Margin)
		ints(c, &m.Drip.At, &m.RefusedAt, &m.ResumedAt, &m.Claim.Since, &m.Claim.Until)
		ints(c, &m.Lag, &m.Refusals, &m.Sent, &m.Claim.Need)
		floats(c, &m.Drip.Rate, &m.Drip.Level)
		c.flags(&m.Slides, &m.Unproven, &m.Disproved, &m.Claim.Background)
	})
}

// log codes each entry as its difference from the last, which is small.
func (c *codec) log(l *window.Log) {
	ints(c, &l.Ended)
	ints(c, &l.DryAt, &l.TrialAt)
	c.flags(&l.Trying)
	var last window.Entry
	list(c, &l.Entries, func(e *window.Entry) {
		at, sent, ended := e.At-last.At, e.Sent-last.Sent, e.Ended-last.Ended
		ints(c, &at)
		ints(c, &sent, &ended)
		last = window.Entry{At: last.At + at, Sent: last.Sent + sent, Ended: last.Ended + ended}
		*e = last
	})
}

func (c *codec) block(b *block.Block) {
	run := &b.Run
	ints(c, &b.ResumedAt, &b.Born, &run.Began, &run.StopAt, &run.Due)
	ints(c, &b.Strikes, &b.Checks, &b.Out, &b.Earlier, &b.Refused, &b.Apart)
	ints(c, &run.Sent, &run.Before, &run.Most, &run.StopPlace, &run.Beside, &run.Refusals, &run.Passed, &run.Owed, &run.Outside)
	ints(c, &b.Verdict, &run.Wait, &run.Unseen)
	ints(c, &b.Within)
	ints(c, &b.Route)
	ints(c, &b.Members)
	c.flags(&b.Testing, &b.RoundsDown, &b.ByChance, &run.BeganEmpty, &run.Crowded, &run.Unstated)
	optional(c, &b.Pace, func(p *block.Pace) {
		c.log(&p.Log)
		ints(c, &p.Calls, &p.Burst, &p.Served, &p.Misses, &p.Cap.AtOnce, &p.Cap.Shown, &p.Lately.Calls)
		ints(c, &p.Period, &p.Safe, &p.Held, &p.Best, &p.Calm, &p.Drought, &p.Gap, &p.Cap.Narrow, &p.Lately.Per)
		ints(c, &p.BoundAt, &p.SentAt, &p.TestAt, &p.Extra, &p.ShownAt, &p.FreshAt, &p.HeardAt, &p.HushAt, &p.Quiet, &p.Cap.WidenAt, &p.Cap.Wider)
		floats(c, &p.Step)
		c.flags(&p.Measured)
	})
}
