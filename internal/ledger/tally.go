package ledger

import (
	"cmp"
	"time"

	"github.com/headroom/headroom/quota"
)

// timerSlop is how late a timer may fire. Below fastInterval between requests
// that would cost much of the rate, so the lateness is made up.
const (
	timerSlop    = 2 * time.Millisecond
	fastInterval = 10 * time.Millisecond
)

// slotReserveLife is how long after an ordinary call another is expected.
const slotReserveLife = 5 * time.Minute

// A Tally is what has been spent of a budget.
type Tally struct {
	// Periods are in the order of calendar.
	Periods [len(calendar)]Period `json:"periods"`
	// Next is when PerSecond allows the next request.
	Next Time `json:"next,omitzero"`
	// KeepSlots is until when Background requests leave some of MaxConcurrent.
	KeepSlots Time `json:"keep_slots,omitzero"`
}

// A Period is the spending in one calendar window.
type Period struct {
	End  Time `json:"end,omitzero"`
	Used int  `json:"used,omitzero"`
	// Owed is what was spent on top of Used while the store was out of reach.
	Owed int32 `json:"owed,omitzero"`
	// Restored is the part of Used that was put back after the store lost it.
	Restored int32 `json:"restored,omitzero"`
}

var calendar = [...]struct {
	name   string
	length time.Duration // at least
}{{"minute", time.Minute}, {"hour", time.Hour}, {"day", day}, {"month", 28 * day}}

const month = len(calendar) - 1

func caps(b *quota.Budget) [len(calendar)]int {
	return [...]int{b.PerMinute, b.PerHour, b.PerDay, b.PerMonth}
}

// current returns the ith period as it stands at now.
func (t *Tally) current(i int, now Time) Period {
	if t != nil && now < t.Periods[i].End {
		return t.Periods[i]
	}
	if i == month {
		year, m, _ := now.Std().Date()
		return Period{End: At(time.Date(year, m+1, 1, 0, 0, 0, 0, time.UTC))}
	}
	length := Time(calendar[i].length)
	return Period{End: now - now%length + length}
}

func (t *Tally) end() Time {
	if t == nil {
		return 0
	}
	end := t.Next
	for _, p := range t.Periods {
		end = max(end, p.End)
	}
	return end
}

// left returns how many more requests this process may send. Cut off from the
// store, it assumes that its peers spend as much as it does.
func (l *Ledger) left(p Period, limit int) int {
	return max(0, (limit-p.Used)/l.Fleet.sharers()-int(p.Owed))
}

// checkBudget merges into wait whatever in the budget holds the request.
func (l *Ledger) checkBudget(now Time, r *Request, b *quota.Budget, wait *Wait) {
	share := 0.0
	if r.Background {
		share = max(0, cmp.Or(b.Reserve, r.Reserve))
	}
	for i, limit := range caps(b) {
		if limit == 0 {
			continue
		}
		p := l.Tally.current(i, now)
		left := l.left(p, limit)
		res := reserve{share: share, limit: limit / l.Fleet.sharers(), length: calendar[i].length, gone: p.End}
		switch {
		case left == 0 && p.Used+int(p.Owed) < limit:
			// Only our share is spent, and the store may soon be back.
			wait.Merge(Wait{Reason: quota.ReasonBudget, Window: calendar[i].name, Until: p.End})
		case left == 0:
			wait.Merge(Wait{Reason: quota.ReasonBudget, Window: calendar[i].name, Until: p.End, Firm: true, Drain: Drain{Batch: limit, Every: calendar[i].length}})
		case share > 0 && left <= res.at(now):
			wait.Merge(Wait{Reason: quota.ReasonReserve, Window: calendar[i].name, Until: res.fallsBelow(left), Firm: true, Drain: res.drain()})
		}
	}
	if b.PerSecond > 0 && l.Tally != nil && now < l.Tally.Next {
		l.Tally.Next = min(l.Tally.Next, now.Add(l.interval(b))) // The clock may have been set back.
		wait.Merge(Wait{Reason: quota.ReasonBudget, Window: PerSecond, Until: l.Tally.Next, Firm: true, Drain: Drain{Batch: 1, Every: l.interval(b)}})
	}
	if b.MaxConcurrent > 0 {
		l.checkSlots(now, r, b.MaxConcurrent, share, wait)
	}
}

// checkSlots applies MaxConcurrent. A slot that is kept is wasted, not put off,
// so there is a reserve only while other calls are being made.
func (l *Ledger) checkSlots(now Time, r *Request, size int, share float64, wait *Wait) {
	switch free := l.free(now, r, "", size, func(f *Flight) bool { return !f.SlotOnly }); {
	case free <= 0:
		wait.Merge(Wait{Reason: quota.ReasonBudget, Window: Concurrent})
	case share > 0 && l.Tally != nil && now < l.Tally.KeepSlots && free <= (reserve{share: share, limit: size}).at(now):
		wait.Merge(Wait{Reason: quota.ReasonReserve, Window: Concurrent, Until: l.Tally.KeepSlots})
	}
}

func (l *Ledger) spend(now Time, r *Request, b *quota.Budget, n int) {
	if l.Tally == nil {
		l.Tally = new(Tally)
	}
	t := l.Tally
	l.Fleet.endTurn(r, "")
	for i, limit := range caps(b) {
		if limit == 0 {
			continue
		}
		t.Periods[i] = t.current(i, now)
		if l.Fleet.isCutOff() {
			t.Periods[i].Owed += int32(n)
		} else {
			t.Periods[i].Used += n
		}
	}
	if b.MaxConcurrent > 0 && !r.Background {
		t.KeepSlots = now.Add(slotReserveLife)
	}
	if b.PerSecond > 0 {
		interval := l.interval(b)
		if interval >= fastInterval || now.Sub(t.Next) > timerSlop {
			t.Next = now
		}
		t.Next = t.Next.Add(interval)
	}
}

// interval returns the time between requests that PerSecond asks for.
func (l *Ledger) interval(b *quota.Budget) time.Duration {
	const century = 100 * 365 * 24 * 60 * 60 // seconds; keeps a tiny rate from overflowing
	return scale(time.Second, min(century, float64(l.Fleet.sharers())/b.PerSecond))
}

// BudgetBalances lists what is left in each calendar window of b.
func (l *Ledger) BudgetBalances(now Time, b *quota.Budget) []Balance {
	var all []Balance
	for i, limit := range caps(b) {
		if limit > 0 {
			p := l.Tally.current(i, now)
			all = append(all, Balance{
				Window: calendar[i].name, Reset: p.End,
				Limit: quota.Count{N: limit, Known: true}, Remaining: quota.Count{N: l.left(p, limit), Known: true},
			})
		}
	}
	return all
}
