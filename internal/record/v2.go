package record

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/internal/block"
	"github.com/headroom/headroom/internal/budget"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/roster"
	"github.com/headroom/headroom/internal/window"
)

// facts is version 2. It never changes.
func (c *codec) facts(l *ledger.Ledger) {
	optional(c, &l.Tally, func(t *budget.Tally) {
		ints(c, &t.SpentAt, &t.Next, &t.KeepSlots)
		list(c, &t.Periods, func(p *budget.Period) {
			ints(c, &p.Cap)
			ints(c, &p.End)
			ints(c, &p.Used, &p.Returned, &p.Owed, &p.Restored)
		})
	})
	optional(c, &l.Fleet, c.fleet)
	list(c, &l.Counters, func(p **ledger.Counter) {
		counter := made(p)
		c.text(&counter.Name)
		ints(c, &counter.SentAt, &counter.DoneAt)
		c.cost(&counter.Ended)
		list(c, &counter.Windows, func(w *window.Window) {
			c.text(&w.Name)
			ints(c, &w.Limit, &w.Left, &w.Doubt)
			ints(c, &w.At, &w.Reset.Lo, &w.Reset.Hi)
			optional(c, &w.Scale, func(s *window.Scale) { ints(c, &s.Meter) })
		})
	})
	list(c, (*[]*block.Block)(&l.Blocks), func(p **block.Block) {
		b := made(p)
		ints(c, &b.Target.Reach)
		ints(c, &b.Target.ID)
		c.text(&b.Target.Counter, &b.Window)
		c.flags(&b.Target.OnCounter, &b.Bare, &b.Closed, &b.Stated, &b.Counted, &b.Down, &b.Sure)
		ints(c, &b.Until, &b.RetryAt, &b.TestedAt)
	})
	list(c, &l.Lanes, func(n *ledger.Lane) {
		c.text(&n.Name)
		ints(c, &n.JoinedAt)
		list(c, &n.Routes, func(route *uint32) { ints(c, route) })
	})
	c.routes(&l.Routes)
}

func (c *codec) cost(cost *ledger.Cost) { ints(c, &cost.Calls, &cost.Exact, &cost.Input, &cost.Output) }

func (c *codec) fleet(f *roster.Roster) {
	ints(c, &f.Born)
	c.flags(&f.Away)
	list(c, &f.Members, func(m *roster.Member) {
		ints(c, &m.Owner)
		ints(c, &m.At)
		ints(c, &m.Calls, &m.Cost)
		list(c, &m.Holdings, func(h *roster.Holding) {
			ints(c, &h.Kind)
			c.text(&h.Name)
			ints(c, &h.N)
			c.cost(&h.Cost)
		})
	})
	list(c, &f.Turns, func(t *roster.Turn) {
		ints(c, &t.Owner)
		c.text(&t.Lane)
		c.flags(&t.Background)
		ints(c, &t.Since, &t.Until)
	})
}

func (c *codec) routes(routes *ledger.Routes) {
	var ids []uint32
	if len(*routes) > 0 {
		ids = slices.Sorted(maps.Keys(*routes))
	}
	list(c, &ids, func(id *uint32) {
		m := (*routes)[*id]
		ints(c, id)
		c.text(&m.Counter)
		ints(c, &m.Run)
		if *routes == nil {
			*routes = ledger.Routes{}
		}
		(*routes)[*id] = m
	})
}
