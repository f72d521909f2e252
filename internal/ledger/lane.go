package ledger

import (
	"slices"
	"time"

	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/quota"
)

const (
	// laneLife is how long a route that joined a lane is remembered with no calls.
	laneLife = time.Hour
	// maxJoined bounds the routes of a lane.
	maxJoined = 64
)

// A Lane is the use of one of a provider's caps on concurrent calls.
type Lane struct {
	Name  string
	InUse int
	// Routes joined the lane by being refused, the last of them at JoinedAt.
	Routes   []uint32
	JoinedAt Time
}

func (n *Lane) keepUntil() Time { return n.JoinedAt.Add(laneLife) }

func (l *Ledger) lane(name string) *Lane {
	for i := range l.Lanes {
		if l.Lanes[i].Name == name {
			return &l.Lanes[i]
		}
	}
	l.Lanes = append(l.Lanes, Lane{Name: name})
	return &l.Lanes[len(l.Lanes)-1]
}

func (l *Ledger) laneFor(r *Request) string {
	for i := 0; i < len(l.Lanes) && r.Lane == ""; i++ {
		if slices.Contains(l.Lanes[i].Routes, r.Route.Exact) {
			return l.Lanes[i].Name
		}
	}
	return r.Lane
}

func (l *Ledger) checkLane(now Time, r *Request, name string, rules *Rules, wait *Wait) {
	for _, size := range rules.Lanes {
		if size.Name == name && l.Fleet.Free(now, r, name, size.Max-l.lane(name).InUse) <= 0 {
			wait.Merge(Wait{Reason: quota.ReasonLane, Window: name, Part: traffic.Part{Kind: traffic.InLane, Name: name}})
		}
	}
}

func (l *Ledger) takeLane(r *Request, name string, t *Ticket) {
	t.Lane, t.Slotted = name, true
	l.Fleet.EndTurn(r, name)
	l.holdLane(r.Owner, name, 1)
}

// join puts a refused route in the named lane.
func (l *Ledger) join(name string, o *outcome) {
	lane, route := l.lane(name), o.Request.Route.Exact
	lane.JoinedAt = o.Now
	if !slices.Contains(lane.Routes, route) {
		lane.Routes = append(lane.Routes[max(0, len(lane.Routes)-maxJoined+1):], route)
	}
}
