package block

import (
	"cmp"
	"time"

	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/internal/window"
)

const (
	// caution widens a gap that has been proved, for the network's sake.
	caution = 1 + 2*firstStep
	// searchTime is the longest that a retry is overtaken by the calls of a test.
	searchTime = 10 * time.Second
	// After loneTime with no other call to try the pace, retries do. They go one at a
	// time, and one more for each so many served, so that a wrong guess fails few.
	loneTime       = 20 * time.Second
	servedForOneUp = 64
)

// Retries keeps refused calls from a second refusal, which would fail them. Other
// calls go at a pace that is a guess. A retry goes only after a quiet time in which
// a request has been shown to come back.
type Retries struct {
	// Gap is that time.
	Gap time.Duration
	// FreshAt is when a call that is no retry last went, and HeardAt when one did
	// that the pace does not count.
	FreshAt, HeardAt Time
	// HushAt is when a retry began to wait for a quiet time, and zero if none is.
	// Nothing goes before Quiet, since it could overtake one.
	HushAt, Quiet Time
}

// quietAt returns when a request may go, for the sake of retries.
func (p *Pace) quietAt(now Time, r *Request, b *Block) Time {
	if r.WasRefused && p.HushAt == 0 {
		p.HushAt = now
	}
	if now < p.Quiet || p.HushAt == 0 {
		return p.Quiet
	}
	// Other calls first get some time to search, and then keep quiet for a while. That
	// ends unless the retry looks again, since it may have been cancelled.
	gap, last := p.safeGap(now, b), max(p.SentAt, p.HeardAt)
	overtaken := now.Sub(p.HushAt) - p.searchTime(now, r, gap, b)
	switch {
	case r.WasRefused:
		p.HushAt = p.HushAt.Add(max(0, overtaken-1))
		return last.Add(gap)
	case overtaken <= 0 || overtaken >= 2*traffic.RetryPause+gap:
		return 0
	}
	return last.Add(window.Times(gap, caution)) // Later than the retry, or a user's call would go first.
}

// hurry returns when a request may go that can wait no longer for a guess. Retries
// would all be refused if they went at once, so they share out the time that is left.
func (p *Pace) hurry(now Time, r *Request, b *Block) Time {
	if p == nil || !r.WasRefused || r.Retries <= 1 {
		return 0
	}
	at := max(p.SentAt, p.HeardAt).Add(min(p.safeGap(now, b), r.Limit.Sub(now)/time.Duration(r.Retries)))
	p.Quiet = max(p.Quiet, at+1)
	return at
}

// hear takes a request that the pace does not count, and that may have spent what a retry needs.
func (p *Pace) hear(now Time) {
	if p != nil {
		p.HeardAt = now
	}
}

// searchTime returns how long a retry lets other calls go on finding the limit.
func (p *Pace) searchTime(now Time, r *Request, gap time.Duration, b *Block) time.Duration {
	// A test goes on only while there are calls enough to press on the pace.
	isPressed := now.Sub(p.TestAt) < max(b.Verdict, 2*p.each())
	isTesting := isPressed && (p.Safe != 0 || p.isSteady() && now >= p.TestAt)
	canNarrowGap := p.isSteady() && p.Gap > p.each()*3/2 && now.Sub(b.Run.Began) < searchTime
	isHalfSpent := p.isWindow() && p.Period > leastLongWindow && 2*b.Run.Sent >= p.Calls
	switch {
	case p.Best != 0 && p.isSteady() && r.Fresh() <= 1: // A test would leave no call to find its end.
		return -1
	case isTesting, canNarrowGap:
		return searchTime
	case p.Measured, p.isCapped(b), isHalfSpent:
		return -1
	}
	return min(gap, traffic.RetryPause)
}

// safeGap returns the quiet time that a retry needs.
func (p *Pace) safeGap(now Time, b *Block) time.Duration {
	gap := window.Times(p.Gap, caution)
	switch {
	case !p.Measured && b.Run.Sent == 1 && b.Out > 0:
		return max(gap, kinship) // Its reply may bring a call that still has a retry.
	case p.ShownAt != 0 && p.SentAt <= p.ShownAt.Add(b.Verdict):
		return max(gap, traffic.RetryPause) // The call that shortened the period may have been the window's last.
	case p.isCapped(b):
		return 0
	case p.isLone(now):
		return min(gap, window.Times(b.Verdict/2, min(1, servedForOneUp/float64(b.Run.Sent))))
	case p.isWindow() && (b.Run.Sent > 2*p.Calls || p.Measured && p.Period > longestDrip):
		return min(b.Verdict, p.each()) / 2 // The window has kept to the log, so each need only hear how the last fared.
	}
	return gap + b.jitter()
}

// isCapped reports whether a cap on concurrency has served more than any rate would.
func (p *Pace) isCapped(b *Block) bool {
	return p.Cap.AtOnce > 0 && p.Cap.AtOnce == p.Cap.Shown && b.Run.Sent > 2*p.Burst
}

// isLone reports whether only retries have gone for a while, on a pace that is a first guess.
func (p *Pace) isLone(now Time) bool {
	return !p.Measured && p.Best == 0 && now.Sub(p.FreshAt) >= loneTime
}

// prove narrows the gap to the rate that this run has shown. Its first request may
// have been left over from the last.
func (p *Pace) prove(sent Time, b *Block) {
	if p.Served <= 1 || !b.Run.BeganEmpty {
		return
	}
	took, n := sent.Sub(b.Run.Began), time.Duration(p.Served-1)
	p.Gap = min(p.Gap, (took+b.Run.Unseen)/n)
	if !p.Measured && p.isWindow() { // Even a window that slides gives back its average.
		p.Gap = min(p.Gap, max((took+traffic.BriefWait)/n, p.each()))
	}
}

func (p *Pace) noteRetry(now Time, b *Block) {
	p.HushAt, p.Cap.WidenAt = 0, max(p.Cap.WidenAt, now.Add(traffic.RetryPause))
	if p.Safe != 0 && !p.isLone(now) { // The test has had its turn, and retries now have theirs.
		p.Period, p.TestAt, p.Safe = cmp.Or(p.Held, p.Safe), now.Add(searchTime/2), 0
	}
	p.Quiet = now.Add(min(b.jitter(), p.safeGap(now, b)))
}
