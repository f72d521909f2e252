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

// A Lane is what refusals have taught us about a lane. Where
// the provider names none, the refused route becomes a lane of its own.
type Lane struct {
	Name string `json:"name"`
	// Routes joined the lane by being refused.
	Routes []uint32 `json:"routes,omitempty"`
	// Room is how many of our requests were running at the last refusal for
	// concurrency, or zero if there was none.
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

// checkLane merges into wait what holds the request in the named lane.
func (l *Ledger) checkLane(now Time, r *Request, name string, rules *Rules, wait *Wait) {
	size, learned := rules.Lanes[name], l.lane(name)
	if learned != nil && now < learned.Until {
		wait.Merge(learned.wait())
		return
	}
	if learned != nil && learned.Room > 0 && now < learned.keepUntil() {
		room := learned.Room
		if !r.WasRefused { // A call on its only retry does not test a new slot.
			room += int(now.Sub(learned.RefusedAt) / regrowth)
		}
		size = min(cmp.Or(size, room), room)
	}
	if name != r.Held && size > 0 && l.free(now, r, name, size, func(f *Flight) bool { return learned.has(f, name) }) <= 0 {
		wait.Merge(Wait{Reason: quota.ReasonLane, Window: name, Part: Part{Lane: name}})
	}
}

func (n *Lane) wait() Wait {
	wait := Wait{Reason: quota.ReasonLane, Window: n.Name, Part: Part{Lane: n.Name}, Until: n.Until, Firm: true}
	if n.Room == 0 {
		wait.Reason, wait.Window = quota.ReasonRefused, ""
	}
	return wait
}

// crowd enters a refusal for too many requests at once.
func (l *Ledger) crowd(o *outcome) Wait {
	name := cmp.Or(o.Lane, o.ticket.Lane)
	if name == "" || name == heldLane {
		name = cmp.Or(l.laneFor(&Request{Route: o.route}), routeName(o.route))
	}
	lane := l.pause(o, name)
	lane.Room = max(1, l.Flights.count(func(f *Flight) bool { return lane.has(f, name) }))
	return lane.wait()
}

// isAboutRoute reports whether a refusal is best taken for a limit on its route
// alone: it asks for a long wait while the count shows quota left. If another
// route is refused in that time too, the limit is on all.
func (l *Ledger) isAboutRoute(o *outcome) bool {
	windows := o.Report.Windows
	if o.Report.RetryAfter.In <= longestDrip || o.ticket.Lane != "" && o.ticket.Lane != routeName(o.route) || len(windows) == 0 ||
		slices.ContainsFunc(windows, func(w quota.Window) bool { return w.Remaining.N <= w.Limit.N/10 }) {
		return false
	}
	return !slices.ContainsFunc(l.Lanes, func(n Lane) bool { return o.now < n.Until && n.Name != routeName(o.route) })
}

// pause has a refused route join the named lane, and stops that for a while.
func (l *Ledger) pause(o *outcome, name string) *Lane {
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
	lane.RefusedAt, lane.Until = o.now, max(lane.Until, o.now.Add(pause))
	return lane
}
