package roster

import (
	"slices"
	"time"

	"github.com/headroom/headroom/internal/traffic"
)

const (
	// turnLife is how long a process's turn outlives its last look at the ledger.
	turnLife = 3 * time.Second
	// turnSlack is how much longer it must have waited to go first. Passing a
	// slot between processes takes a poll, so not every slot is passed.
	turnSlack = 250 * time.Millisecond
)

// A Turn is a process's place in line for a slot. Without it, the process that
// frees a slot would always be the first to see it.
type Turn struct {
	Owner      traffic.Owner
	Lane       string
	Background bool
	// Since is when its oldest request began to wait.
	Since traffic.Time
	Until traffic.Time
}

func (t *Turn) isOf(r *traffic.Request, lane string) bool {
	return t.Owner == r.Owner && t.Lane == lane && t.Background == r.Background
}

func (t *Turn) isAheadOf(other *Turn) bool {
	if t.Owner == other.Owner || t.Lane != other.Lane {
		return false
	}
	if t.Background != other.Background {
		return other.Background
	}
	return t.Since.Add(turnSlack) < other.Since
}

// Free returns how many of the unused slots the request could take, of a lane or,
// with no name, of MaxConcurrent. If none, its process gets in line.
func (m *Roster) Free(now traffic.Time, r *traffic.Request, lane string, free int) int {
	if !m.IsShared() || m.Away {
		return free
	}
	m.Turns = slices.DeleteFunc(m.Turns, func(t Turn) bool { return t.Until <= now || t.Until > now.Add(turnLife) })
	own := slices.IndexFunc(m.Turns, func(t Turn) bool { return t.isOf(r, lane) })
	turn := Turn{r.Owner, lane, r.Background, r.Since, now.Add(turnLife)}
	if own >= 0 {
		// The request that took the turn may have gone. Were the rest judged by
		// their own age, two processes could each wait for the other.
		turn.Since = min(turn.Since, m.Turns[own].Since)
	}
	for i := range m.Turns {
		if m.Turns[i].isAheadOf(&turn) {
			free--
		}
	}
	switch {
	case free > 0 || r.Since == 0:
	case own < 0:
		m.Turns = append(m.Turns, turn)
	case m.Turns[own].Until.Sub(now) < turnLife*2/3:
		m.Turns[own] = turn
	}
	return free
}

// EndTurn notes that a request has got its slot.
func (m *Roster) EndTurn(r *traffic.Request, lane string) {
	if m != nil {
		m.Turns = slices.DeleteFunc(m.Turns, func(t Turn) bool { return t.isOf(r, lane) })
	}
}
