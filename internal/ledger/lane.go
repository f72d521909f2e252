package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// moment is the wait after a refusal for concurrency that names none.
	moment = time.Second
	// A lane that proved smaller than we thought gains a slot each regrowth, and
	// is forgotten after laneLife without a refusal.
	regrowth = time.Minute
	laneLife = time.Hour
	// maxLanes bounds the lanes of an account, and the routes of a lane.
	maxLanes = 64
	// heldLane stands for the lane of a request that uses a slot held for it.
	heldLane = "\x00held"
)

// A Lane is what refusals for concurrency have taught us about a lane. Where
// the provider names none, the refused route becomes a lane of its own.
type Lane struct {
	Name string `json:"name"`
	// Routes joined the lane by being refused.
	Routes []uint32 `json:"routes,omitempty"`
	// Room is how many of our requests were running at the last refusal.
	Room      int  `json:"room"`
	RefusedAt Time `json:"refused_at"`
	Until     Time `json:"until"`
}

func (n *Lane) keepUntil() Time { return max(n.Until, n.RefusedAt.Add(laneLife)) }

func (l *Ledger) lane(name string) *Lane {
	for i := range l.Lanes {
		if l.Lanes[i].Name == name {
			return &l.Lanes[i]
		}
	}
	return nil
}

func (l *Ledger) laneFor(r *Request) string {
	if r.Lane != "" {
		return r.Lane
	}
	for i := range l.Lanes {
		if slices.Contains(l.Lanes[i].Routes, r.Route.Exact) {
			return l.Lanes[i].Name
		}
	}
	return ""
}

// has reports whether a request uses a slot of the named lane, of which n is
// what was learned, or nil. One that was sent before its route joined does too.
func (n *Lane) has(f *Flight, name string) bool {
	return f.Lane == name || f.Lane == "" && n != nil && slices.Contains(n.Routes, f.Route)
}

func (l *Ledger) checkLane(now Time, r *Request, rules *Rules) Wait {
	name := l.laneFor(r)
	if name == "" {
		return Wait{}
	}
	full := Wait{Reason: quota.ReasonLane, Window: name, Part: Part{Lane: name}}
	size, learned := rules.Lanes[name], l.lane(name)
	if learned != nil && now < learned.keepUntil() {
		if now < learned.Until {
			full.Until, full.Firm = learned.Until, true
			return full
		}
		room := learned.Room
		if !r.Refused { // A call on its only retry does not test a new slot.
			room += int(now.Sub(learned.RefusedAt) / regrowth)
		}
		size = min(cmp.Or(size, room), room)
	}
	if name == r.Held || size == 0 || l.free(now, r, slots{name, size, func(f *Flight) bool { return learned.has(f, name) }}) > 0 {
		return Wait{}
	}
	return full
}

// crowd enters a refusal for too many requests at once.
func (l *Ledger) crowd(o *outcome) Wait {
	name := cmp.Or(o.Lane, o.ticket.Lane)
	if name == "" || name == heldLane {
		name = cmp.Or(l.laneFor(&Request{Route: o.route}), routeName(o.route))
	}
	if l.lane(name) == nil {
		l.Lanes = append(l.Lanes[max(0, len(l.Lanes)-maxLanes+1):], Lane{Name: name})
	}
	lane := l.lane(name)
	if !slices.Contains(lane.Routes, o.route.Exact) {
		lane.Routes = append(lane.Routes[max(0, len(lane.Routes)-maxLanes+1):], o.route.Exact)
	}
	pause := moment
	if after := o.Report.RetryAfter; after.Known {
		pause = min(padded(after), distant)
	}
	running := l.Flights.count(func(f *Flight) bool { return lane.has(f, name) })
	lane.Room, lane.RefusedAt, lane.Until = max(1, running), o.now, max(lane.Until, o.now.Add(pause))
	return Wait{Reason: quota.ReasonLane, Window: name, Until: lane.Until, Firm: true}
}
