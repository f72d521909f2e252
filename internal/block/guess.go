package block

import (
	"time"

	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/internal/window"
	"github.com/headroom/headroom/quota"
)

const (
	// When a refusal names no wait, the first is firstGuess, and each refusal in a
	// row doubles it. longestGuess outlasts a ban that each request renews, and
	// narrowGuess is enough for what leaves other calls alone.
	firstGuess   = 500 * time.Millisecond
	longestGuess = 5 * time.Minute
	narrowGuess  = 15 * time.Second
	// pastShort outlasts a window of up to ten seconds, and pastBrief one of up to three.
	pastShort = 11 * time.Second
	pastBrief = pastShort / 3
	// leastLongWindow is longer than a window of a minute, however that was measured.
	leastLongWindow = 2 * time.Minute
	// When manyRetries wait for one block, few other calls may be left to try it. Up to
	// mostSpread of those are then spread out, and each is held for up to longestSpread.
	manyRetries, mostSpread, longestSpread = 3, 4, time.Minute
)

// commonWindows are times that just outlast the windows that servers choose.
var commonWindows = [...]time.Duration{
	pastBrief, pastShort, 31 * time.Second, 63 * time.Second, 121 * time.Second,
	301 * time.Second, 601 * time.Second, 901 * time.Second, 1801 * time.Second, 3601 * time.Second,
}

// guess returns how long to wait when the server does not say.
func (b *Block) guess() time.Duration {
	const quickTests, mostOfLast = 2, 0.7
	longest := longestGuess
	if b.Within < quota.ReachKey {
		longest = narrowGuess
	}
	guess := min(firstGuess<<min(b.Strikes, traffic.MaxDoublings), longest)
	if b.Strikes >= quickTests && !b.Stated && b.Pace != nil {
		// It is no passing refusal, so it may well last about as long as the last. But that
		// may have been over soon after its last refusal.
		likely := min(window.Times(b.expected(), mostOfLast), 2*b.lastTried())
		guess = max(guess, likely-b.TestedAt.Sub(b.Run.StopAt))
	}
	if room := b.Pace.roomAt().Sub(b.TestedAt); !b.Stated && room > pastBrief {
		return min(guess, room) // It is tried when the pace has room, at the latest.
	}
	return guess
}

// trialAt returns when a request may go to see whether the wait is over. A call that
// is refused for that becomes one more retry, so beside many retries the last few
// others are spread out: the last goes when a common window is over, and each before
// it at a third of the time of the next.
func (b *Block) trialAt(r *Request) Time {
	switch {
	case r.WasRefused:
		return b.retryAt()
	case !b.leavesManyGuessing() || r.Retries == 0:
		return 0
	}
	wait := b.nextWindow(pastBrief)
	for range min(r.Fresh(), mostSpread) - 1 {
		wait /= 3
	}
	return min(b.Run.StopAt.Add(min(wait, b.nextWindow(0))), r.Since.Add(longestSpread))
}

// retryAt returns when a retry may go to see whether the wait is over. Where there are
// many there may be no other call to do that, and each try can fail a call. So there is
// one for a limit on seconds, and then one for each common window from a minute up.
func (b *Block) retryAt() Time {
	run := &b.Run
	flowed, wait := run.StopAt.Sub(run.Began), b.nextWindow(0)
	wasSlowToRunOut := b.Pace == nil && flowed > pastBrief && flowed < leastLongWindow
	switch {
	case b.Stated || run.Crowded:
		return b.RetryAt
	case !b.leavesManyGuessing(), b.Strikes == 0 && b.tricklesBack():
		return max(b.RetryAt, b.Pace.roomAt())
	case b.Pace != nil && b.expected() > max(pastBrief+firstGuess, b.TestedAt.Sub(run.StopAt)):
		wait = b.expected()
	case wait != pastBrief, wasSlowToRunOut: // It is no limit on seconds.
		wait = b.nextWindow(time.Minute)
	case b.Pace != nil:
		return b.RetryAt
	}
	return max(b.RetryAt, run.StopAt.Add(wait+leastVerdict)) // Another call that is due then goes first.
}

// expected returns how long the pace takes the wait to be: until its allowance has
// room, or if a trial has shown otherwise, as long as the last.
func (b *Block) expected() time.Duration {
	if at := b.Pace.roomAt(); at > b.TestedAt.Add(pastBrief) {
		return at.Sub(b.Run.StopAt)
	}
	return b.Pace.Drought
}

// tricklesBack reports whether what was taken for a window had little of its quota back
// after the wait. It slides, so the next wait is for one request and not for a window.
func (b *Block) tricklesBack() bool {
	return b.Pace != nil && !b.Pace.Measured && b.Pace.isWindow() && 2*b.Run.Sent < b.Pace.Calls
}

// lastTried returns how far into the last wait a request was still refused.
func (b *Block) lastTried() time.Duration { return b.Pace.Drought - b.Run.Unseen }

// mayHaveBeenShort reports whether the last wait was long only for want of a call to try it sooner.
func (b *Block) mayHaveBeenShort() bool {
	return b.Pace.Drought > longestDrip && b.lastTried() < window.Short
}

// leavesManyGuessing reports whether many retries wait, and nothing says for how long.
func (b *Block) leavesManyGuessing() bool {
	return !b.Stated && !b.Run.Crowded && b.Run.Owed >= manyRetries
}

// nextWindow returns the first common window, of those longer than least, that no trial
// has outlasted. A block that leaves other calls alone gets none of the long ones. With
// none left it returns zero, which holds no call.
func (b *Block) nextWindow(least time.Duration) time.Duration {
	tried := b.TestedAt.Sub(b.Run.StopAt)
	for _, w := range commonWindows {
		if w > least && w > tried+leastVerdict && (w < leastLongWindow || b.Within >= quota.ReachKey) {
			return w
		}
	}
	return 0
}
