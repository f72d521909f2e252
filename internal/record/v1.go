package record

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/headroom/headroom/internal/block"
	"github.com/headroom/headroom/internal/budget"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/roster"
	"github.com/headroom/headroom/internal/window"
	"github.com/headroom/headroom/quota"
)

// v1 has the facts of version 1, which was JSON. Its estimates are learned again.
type v1 struct {
	Flights []struct {
		Owner         ledger.Owner
		Counter, Lane string
		SlotOnly      bool `json:"slot_only"`
		N             int
	}
	Counters []*v1Counter
	Routes   ledger.Routes
	Lanes    []struct {
		Name      string
		Routes    []uint32
		Room      int
		RefusedAt ledger.Time `json:"refused_at"`
		Until     ledger.Time
	}
	Tally *struct {
		Periods [4]struct {
			End                  ledger.Time
			Used, Owed, Restored int
		}
		Next      ledger.Time
		KeepSlots ledger.Time `json:"keep_slots"`
	}
	Fleet *struct {
		Born  ledger.Time
		Seen  []roster.Member
		Turns []roster.Turn
	}
}

type v1Counter struct {
	Name    string
	Windows []struct {
		Name               string
		Limit, Said, Doubt int
		At                 ledger.Time
		Known              bool
		Unit               quota.Unit
		Reset              struct {
			Lo, Hi ledger.Time
			Span   time.Duration
		}
	}
	DoneAt ledger.Time `json:"done_at"`
	SentAt ledger.Time `json:"sent_at"`
	Route  uint32
	Block  *struct {
		Until   ledger.Time
		RetryAt ledger.Time `json:"retry_at"`
		Window  string
		Counted bool
	}
}

func decodeV1(data []byte, l *ledger.Ledger) error {
	var e struct{ Ledger *v1 }
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	old := e.Ledger
	if old == nil || slices.Contains(old.Counters, nil) {
		return errNotALedger
	}
	l.Routes = old.Routes
	for _, c := range old.Counters {
		c.addTo(l)
	}
	old.addLanes(l)
	if t := old.Tally; t != nil {
		l.Tally = &budget.Tally{Next: t.Next, KeepSlots: t.KeepSlots}
		for i, p := range t.Periods {
			if p.End != 0 || p.Used != 0 {
				l.Tally.Periods = append(l.Tally.Periods, budget.Period{Cap: budget.Cap(i), End: p.End, Used: p.Used + p.Owed, Restored: p.Restored})
			}
		}
	}
	if f := old.Fleet; f != nil {
		l.Fleet = &roster.Roster{Born: f.Born, Members: f.Seen, Turns: f.Turns}
		old.addFlights(l.Fleet)
	}
	return nil
}

func (c *v1Counter) addTo(l *ledger.Ledger) {
	counter := &ledger.Counter{Name: c.Name, SentAt: c.SentAt, DoneAt: c.DoneAt, Route: c.Route}
	l.Counters = append(l.Counters, counter)
	for _, old := range c.Windows {
		if old.Known {
			w := window.New(&quota.Window{Name: old.Name, Unit: old.Unit, Limit: quota.Count{N: old.Limit}})
			w.Left, w.Doubt, w.At = old.Said, old.Doubt, old.At
			w.Reset.Lo, w.Reset.Hi, w.Length = old.Reset.Lo, old.Reset.Hi, window.Length{Longest: old.Reset.Span, Proof: old.Reset.Hi}
			counter.Windows = append(counter.Windows, w)
		}
	}
	if b := c.Block; b != nil {
		l.Blocks = append(l.Blocks, &block.Block{
			Target: block.Target{Reach: quota.ReachKey, OnCounter: true, Counter: c.Name}, Bare: true, Sure: true, Stated: true,
			Until: b.Until, RetryAt: b.RetryAt, TestedAt: c.DoneAt, Window: b.Window, Counted: b.Counted,
		})
	}
}

// addLanes carries over the routes that joined each lane, and its wait and size as a block on each.
func (old *v1) addLanes(l *ledger.Ledger) {
	for _, n := range old.Lanes {
		l.Lanes = append(l.Lanes, ledger.Lane{Name: n.Name, Routes: n.Routes, JoinedAt: n.RefusedAt})
		for _, route := range n.Routes {
			b := &block.Block{Target: block.Target{Reach: quota.ReachRoute, ID: route}, Sure: true, Stated: true, Until: n.Until, TestedAt: n.RefusedAt}
			if n.Room > 0 {
				b.Pace = &block.Pace{BoundAt: n.RefusedAt, Cap: block.Cap{AtOnce: n.Room, WidenAt: n.RefusedAt.Add(time.Minute)}}
			}
			l.Blocks = append(l.Blocks, b)
		}
	}
}

// addFlights gives each process its slots and requests in flight.
func (old *v1) addFlights(fleet *roster.Roster) {
	for _, f := range old.Flights {
		i := slices.IndexFunc(fleet.Members, func(m roster.Member) bool { return m.Owner == f.Owner })
		if i < 0 {
			i, fleet.Members = len(fleet.Members), append(fleet.Members, roster.Member{Owner: f.Owner})
		}
		held := &fleet.Members[i].Holdings
		if f.Lane != "" {
			*held = append(*held, roster.Holding{Kind: roster.HoldsLane, Name: f.Lane, N: f.N})
		}
		if !f.SlotOnly && old.Tally != nil {
			*held = append(*held, roster.Holding{Kind: roster.HoldsBudget, N: f.N})
		} else if !f.SlotOnly {
			*held = append(*held, roster.Holding{Kind: roster.HoldsCounter, Name: f.Counter, N: f.N, Cost: ledger.Cost{Calls: f.N}})
		}
	}
}
