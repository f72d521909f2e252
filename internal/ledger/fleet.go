package ledger

import (
	"slices"
	"time"
)

const (
	// Lease is how long a process's requests in flight outlive its last word.
	Lease = 15 * time.Second
	// Renewal is how often a process with requests in flight renews its lease.
	Renewal = Lease / 3
	// membership is how long after that it still counts as one of the fleet.
	membership = 2 * time.Minute
)

// A Fleet is the processes that share a stored ledger. A ledger in memory has none.
type Fleet struct {
	// Born tells this record from an earlier one that the store has lost.
	Born  Time     `json:"born"`
	Seen  []Member `json:"seen,omitempty"`
	Turns []Turn   `json:"turns,omitempty"`
	// Alone is set while the store is out of reach, so a stored ledger never has it.
	Alone bool `json:"alone,omitzero"`
}

// A Member is a process, and when it last renewed its lease.
type Member struct {
	Owner Owner `json:"owner"`
	At    Time  `json:"at"`
}

func (m *Fleet) isCutOff() bool { return m != nil && m.Alone }

// IsCutOff reports whether the ledger was last used without its store.
func (l *Ledger) IsCutOff() bool { return l.Fleet.isCutOff() }

// sharers returns among how many processes a cap must be divided: all of them
// while we cannot see what they do, and otherwise one.
func (m *Fleet) sharers() int {
	if !m.isCutOff() {
		return 1
	}
	return max(1, len(m.Seen))
}

// IsShared reports whether other processes have lately used the ledger.
func (l *Ledger) IsShared() bool { return l.Fleet != nil && len(l.Fleet.Seen) > 1 }

func (m *Fleet) seen(owner Owner) Time {
	for _, member := range m.Seen {
		if member.Owner == owner {
			return member.At
		}
	}
	return 0
}

// Renew extends self's lease if that is due, and ends those that have run out.
func (l *Ledger) Renew(now Time, self Owner) {
	if l.Fleet == nil {
		l.Fleet = &Fleet{Born: now}
	}
	m := l.Fleet
	renew := now.Sub(m.seen(self)) >= Renewal/2
	m.Seen = slices.DeleteFunc(m.Seen, func(member Member) bool {
		return now.Sub(member.At) > membership || renew && member.Owner == self
	})
	if renew {
		m.Seen = append(m.Seen, Member{self, now})
	}
	l.dropFlights(now, self)
}

// dropFlights gives up on requests whose replies we will never hear of.
func (l *Ledger) dropFlights(now Time, self Owner) {
	l.Flights = slices.DeleteFunc(l.Flights, func(f Flight) bool {
		if f.Owner == self || now.Sub(l.Fleet.seen(f.Owner)) <= Lease {
			return false
		}
		if c := l.find(f.Counter); c != nil && !f.SlotOnly {
			c.Done += f.N
			c.lose(now, f.N)
		}
		return true
	})
}

// CutOff prepares the ledger to be used without its store.
func (l *Ledger) CutOff(now Time, self Owner) {
	if l.Fleet == nil {
		l.Fleet = &Fleet{}
	}
	l.Fleet.Alone = true
	l.dropFlights(now, self)
}

// Merge adds to a ledger just read from the store what this process knows
// better from its own copy: its requests in flight, what it learned and spent
// while cut off, and whatever the store has lost.
func (l *Ledger) Merge(own *Ledger, self Owner) {
	l.Flights = slices.DeleteFunc(l.Flights, func(f Flight) bool { return f.Owner == self })
	for _, f := range own.Flights {
		if f.Owner == self {
			l.Flights = append(l.Flights, f)
		}
	}
	if own.Fleet == nil {
		return
	}
	lost := l.Fleet == nil || l.Fleet.Born != own.Fleet.Born
	if own.Tally != nil {
		if l.Tally == nil {
			l.Tally = new(Tally)
		}
		l.Tally.merge(own.Tally, lost)
	}
	if !lost && !own.Fleet.Alone {
		return
	}
	for _, c := range own.Counters {
		if theirs := l.counter(c.Name); c.DoneAt > theirs.DoneAt || c.Block != nil && theirs.Block == nil && c.Block.Until > theirs.DoneAt {
			*theirs = *c
		}
	}
	if l.Routes == nil {
		l.Routes = own.Routes
	}
	if l.Lanes == nil {
		l.Lanes = own.Lanes
	}
}

func (t *Tally) merge(own *Tally, lost bool) {
	t.Next = max(t.Next, own.Next)
	for i, mine := range own.Periods {
		p := &t.Periods[i]
		if mine.End > p.End {
			*p = Period{End: mine.End}
		}
		if mine.End < p.End {
			continue
		}
		if lost {
			// Each process remembers the same spending, so only the most that
			// any remembers is put back.
			missing := max(0, mine.Used-int(p.Restored))
			p.Used, p.Restored = p.Used+missing, p.Restored+int32(missing)
		}
		// A replica that takes over may be behind.
		p.Used = max(p.Used, mine.Used) + int(mine.Owed)
	}
}
