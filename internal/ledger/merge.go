package ledger

import "github.com/headroom/headroom/internal/roster"

// Merge adds to a ledger just read from the store what this process knows
// better from its own copy: its requests in flight, what it learned and spent
// while the store was away, and whatever the store has lost.
func (l *Ledger) Merge(now Time, own *Ledger, self Owner) {
	if own.Fleet == nil {
		return
	}
	lost := l.Fleet == nil || l.Fleet.Born != own.Fleet.Born && own.Fleet.Born != 0
	if l.Fleet == nil {
		l.Fleet = &roster.Roster{Born: now}
	}
	stored, mine := l.Fleet.Member(self), own.Fleet.Member(self)
	var missed roster.Member
	if !lost && now.Sub(mine.At) < roster.Membership {
		missed.Calls, missed.Cost = max(0, mine.Calls-stored.Calls), max(0, mine.Cost-stored.Cost)
	}
	*stored = *mine
	if own.Tally != nil {
		l.tally().Merge(now, own.Tally, lost, missed.Calls, missed.Cost)
	}
	if lost || own.Fleet.Away {
		l.mergeCounts(own)
	}
	l.Recount()
}

// mergeCounts takes what the server has said from whichever ledger heard it later.
func (l *Ledger) mergeCounts(own *Ledger) {
	for _, c := range own.Counters {
		if theirs := l.counter(c.Name); c.DoneAt > theirs.DoneAt {
			*theirs = *c
		}
	}
	if own.Blocks.KeepUntil() > l.Blocks.KeepUntil() {
		l.Blocks = own.Blocks
	}
	if l.Routes == nil {
		l.Routes = own.Routes
	}
	for _, lane := range own.Lanes {
		if theirs := l.lane(lane.Name); lane.JoinedAt > theirs.JoinedAt {
			*theirs = lane
		}
	}
}
