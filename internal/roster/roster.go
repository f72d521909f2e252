// Package roster keeps the processes that share a stored ledger: their leases, what
// their requests in flight occupy, and their places in line for a slot. Its methods
// take the time, and never sleep, lock or do I/O.
package roster

import (
	"slices"
	"time"

	"github.com/headroom/headroom/internal/traffic"
)

const (
	// Lease is how long a process's requests in flight outlive its last word.
	Lease = 15 * time.Second
	// Renewal is how often a process with requests in flight renews its lease.
	Renewal = Lease / 3
	// Membership is how long after that it still counts as one of the fleet.
	Membership = 2 * time.Minute
)

// A Roster is the processes that share a stored ledger. A ledger in memory has a nil one.
type Roster struct {
	// Born tells this record from an earlier one that the store has lost.
	Born    traffic.Time
	Members []Member
	Turns   []Turn
	// Away is set while the store is out of reach, so a stored ledger never has it.
	Away bool
}

// A Member is a process, and when it last renewed its lease.
type Member struct {
	Owner traffic.Owner
	At    traffic.Time
	// Calls and Cost are all that it has spent as a member, by which it can tell
	// what a replica that took over has missed.
	Calls, Cost int
	Holdings    []Holding
}

// A Holding is what requests in flight occupy: N of them, and their Cost.
type Holding struct {
	Kind HoldingKind
	Name string
	N    int
	Cost traffic.Cost
}

// A HoldingKind is what a holding is of.
type HoldingKind uint8

// The kinds of holding.
const (
	HoldsCounter HoldingKind = iota
	HoldsLane
	HoldsBudget
)

// Hold adds to what the member occupies, or with negative amounts takes from it.
func (m *Member) Hold(h Holding) {
	i := slices.IndexFunc(m.Holdings, func(held Holding) bool { return held.Kind == h.Kind && held.Name == h.Name })
	if i < 0 {
		m.Holdings = append(m.Holdings, h)
		return
	}
	held := &m.Holdings[i]
	if held.N, held.Cost = held.N+h.N, held.Cost.Plus(h.Cost); held.N == 0 && held.Cost == (traffic.Cost{}) {
		m.Holdings = slices.Delete(m.Holdings, i, i+1)
	}
}

func (m *Roster) find(owner traffic.Owner) *Member {
	for i := 0; m != nil && i < len(m.Members); i++ {
		if m.Members[i].Owner == owner {
			return &m.Members[i]
		}
	}
	return nil
}

// Member returns a process's entry, which is made if need be.
func (m *Roster) Member(owner traffic.Owner) *Member {
	if m.find(owner) == nil {
		m.Members = append(m.Members, Member{Owner: owner})
	}
	return m.find(owner)
}

// Spend enters a request that a budget has let through.
func (m *Roster) Spend(r *traffic.Request, cost int) {
	m.EndTurn(r, "")
	if !m.Away {
		self := m.Member(r.Owner)
		self.Calls, self.Cost = self.Calls+1, self.Cost+cost
	}
}

// IsShared reports whether other processes have lately used the ledger.
func (m *Roster) IsShared() bool { return m != nil && len(m.Members) > 1 }

// IsAway reports whether the ledger was last used without its store.
func (m *Roster) IsAway() bool { return m != nil && m.Away }

// Holds reports whether a process has anything in flight.
func (m *Roster) Holds(owner traffic.Owner) bool {
	self := m.find(owner)
	return self != nil && len(self.Holdings) > 0
}

// Renew extends self's lease if that is due, and forgets those who have long been silent.
func (m *Roster) Renew(now traffic.Time, self traffic.Owner) {
	if own := m.Member(self); now.Sub(own.At) >= Renewal/2 {
		own.At = now
	}
	m.Members = slices.DeleteFunc(m.Members, func(other Member) bool { return now.Sub(other.At) > Membership })
}

// Expire ends the leases that have run out, and returns what they held.
func (m *Roster) Expire(now traffic.Time, self traffic.Owner) (lost []Holding) {
	for i := range m.Members {
		other := &m.Members[i]
		other.At = min(other.At, now) // The clock may have been set back.
		if other.Owner != self && now.Sub(other.At) > Lease {
			lost, other.Holdings = append(lost, other.Holdings...), nil
		}
	}
	return lost
}
