package block

import (
	"cmp"
	"time"

	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/internal/window"
	"github.com/headroom/headroom/quota"
)

const (
	// A reach that is only a guess is checked at once, and again after recheckGap.
	maxChecks  = 2
	recheckGap = 20 * time.Second
	// A verdict takes twice as long as the last refusal did, within these bounds.
	leastVerdict   = 200 * time.Millisecond
	longestVerdict = 30 * time.Second
	// blockLife is how long a block is remembered after its wait.
	blockLife = 5 * time.Minute
)

// A Block is what refusals have shown of one limit. It closes at a refusal, and
// opens when a request that went after the wait is served.
type Block struct {
	Target Target
	// Bare is set if it is a wait and nothing more.
	Bare   bool
	Closed bool
	// Until is when requests may go, and RetryAt when refused ones may if no other
	// has been served, or if it has opened with no pace. Stated is set unless they are guesses.
	Until, RetryAt Time
	Stated         bool
	// Window names the limit. Counted is set if a count bears it out, and Down if
	// it is an outage and no limit.
	Window        string
	Counted, Down bool
	// Strikes is how many times in a row the wait proved too short.
	Strikes int
	// RoundsDown is set once a stated wait has proved too short.
	RoundsDown bool
	// ResumedAt is when a request went to see whether it is over, or zero. If that
	// is not refused within Verdict it counts as served, since refusals are quick.
	ResumedAt Time
	Verdict   time.Duration

	// Sure is set if the reach was given. If not, Within is the most that it seems
	// to be, and Apart the weight of the evidence for that.
	Sure   bool
	Within quota.Reach
	Apart  int
	// Route is that of the first refusal, and Members is a Bloom filter of the
	// paths, routes or accounts that were refused since it closed.
	Route   uint32
	Members uint64
	// TestedAt is when it closed, or a request last went in spite of it. Testing is
	// set while that is out, and Checks is how many were refused.
	TestedAt Time
	Testing  bool
	Checks   int

	// Out is how many of its requests are in flight. Earlier of them went before
	// Born, and may prove not to be its own.
	Out, Earlier int
	Born         Time
	// Refused is how many different calls it has refused.
	Refused int
	// ByChance is set once a pace has not made refusals rarer.
	ByChance bool
	Run      Run
	Pace     *Pace
}

func memberBit(id uint32) uint64 { return 1 << (id % 61) }

// member returns a request's bit among the parts of what the block reaches.
func (b *Block) member(r *Request) uint64 {
	switch b.Target.Reach {
	case quota.ReachKey:
		return memberBit(r.Route.Exact)
	case quota.ReachHost:
		return memberBit(r.Account)
	}
	return memberBit(r.Route.Path)
}

// Wait returns the wait that it imposes.
func (b *Block) Wait() Wait {
	wait := Wait{Reason: quota.ReasonRefused, Window: b.Window, Counted: b.Counted, Until: b.Until, Firm: true, Part: b.part(traffic.InBlock)}
	if b.Down {
		wait.Reason = quota.ReasonBackoff
	}
	return wait
}

func (b *Block) part(kind traffic.PartKind) traffic.Part {
	part := traffic.Part{Kind: kind, ID: b.Target.ID + uint32(b.Target.Reach), Name: b.Target.Counter}
	if b.Target.Reach == quota.ReachHost {
		part.Scope = traffic.Host
	}
	return part
}

// testAt returns when the request may go in spite of the wait, or zero. It checks
// a reach that is a guess, or a long wait that nothing bears out.
func (b *Block) testAt(r *Request) (at Time, isCheck bool) {
	length := b.Until.Sub(b.TestedAt)
	isBrief := length <= traffic.BriefWait+time.Second && b.Target.Reach != quota.ReachHost
	switch {
	case r.WasRefused:
	case !b.Sure && !b.Bare && !isBrief && b.Target.Reach > quota.ReachPath && b.Checks < maxChecks && b.Members&b.member(r) == 0:
		return b.TestedAt.Add(time.Duration(b.Checks) * recheckGap), true
	case length > traffic.Distant || !b.Sure && !b.Counted:
		return b.TestedAt.Add(traffic.TestInterval), false
	}
	return 0, false
}

// check returns what holds a request. If something else does already, the pace
// is not asked, since it tests itself whenever it holds a call.
func (b *Block) check(now Time, r *Request, isHeld bool) Wait {
	wait := b.Wait()
	if now < b.Until {
		at, isCheck := b.testAt(r)
		if isCheck {
			wait.Part = b.part(traffic.BesideBlock)
		}
		switch answerBy := b.TestedAt.Add(max(b.Verdict, traffic.BlindPause)); {
		case b.Testing && now < answerBy && isCheck:
			wait.Reason, wait.Until, wait.Firm = quota.ReasonProbe, answerBy, false
		case at != 0 && now >= at:
			return Wait{}
		default:
			wait.TestAt = at
		}
		return wait
	}
	if b.Closed && b.ResumedAt != 0 && now.Sub(b.ResumedAt) >= b.Verdict {
		b.open()
	}
	switch wait.Firm = false; {
	case b.Bare || isHeld:
	case r.Hurried(now):
		if wait.Until = b.Pace.hurry(now, r, b); now < wait.Until {
			wait.Reason, wait.Counted = quota.ReasonPace, false
			return wait
		}
	case !b.Closed && b.Pace == nil:
		// With no count to say what came back, other calls first get the time to show a limit.
		if wait.Until = b.RetryAt; r.WasRefused && !b.Counted && now < wait.Until {
			return wait
		}
	case !b.Closed:
		if wait.Until, wait.Window = b.Pace.check(now, r, b); wait.Until != 0 || wait.Window != "" {
			wait.Reason, wait.Counted = quota.ReasonPace, false
			return wait
		}
	case b.ResumedAt != 0:
		wait.Reason, wait.Until = quota.ReasonProbe, b.ResumedAt.Add(b.Verdict)
		return wait
	case now < b.trialAt(r):
		wait.Until = b.trialAt(r)
		return wait
	case b.Run.Crowded && b.Out >= b.Run.servedBeside():
		wait.Reason, wait.Window, wait.Until = quota.ReasonPace, traffic.Concurrent, 0
		return wait
	}
	return Wait{}
}

func (b *Block) take(now Time, r *Request) {
	b.Out++
	switch {
	case now < b.Until:
		b.TestedAt, b.Testing = now, true
	case b.Closed:
		b.ResumedAt = cmp.Or(b.ResumedAt, now)
		b.Pace.hear(now)
	case !b.Bare:
		b.Run.Sent++
		b.Pace.take(now, r, b)
	}
}

// end takes a request out of those in flight.
func (b *Block) end(o *outcome, covers, served bool) {
	sent := o.Ticket.Sent
	isEarlier := sent <= b.Born && b.Earlier > 0
	if isEarlier {
		b.Earlier--
	}
	if covers || isEarlier {
		b.Out = max(0, b.Out-1)
	}
	switch {
	case !covers && isEarlier:
		b.Run.Beside = max(0, b.Run.Beside-1)
	case !covers:
	case b.Testing && sent >= b.TestedAt:
		b.Testing = served || o.Refused() || o.IsClosure() // If not, it told nothing.
	case b.Closed && sent >= b.Until && !o.Answered() && !o.IsClosure():
		b.ResumedAt = 0 // It told nothing.
	}
}

// isTooSoon reports whether a request that went then arrived before the wait was over, however that was rounded.
func (b *Block) isTooSoon(sent Time) bool { return b.Until.Sub(sent) > window.ResetSlack+b.Verdict/2 }

// serve takes a request of the block's that was served. It reports whether that
// disproves the block.
func (b *Block) serve(o *outcome) (disproved bool) {
	sent := o.Ticket.Sent
	switch {
	case b.Testing && sent >= b.TestedAt:
		if b.Stated && (b.Pace == nil || !b.Run.isBrief()) && b.isTooSoon(sent) {
			return true
		}
		b.Testing, b.Until, b.ResumedAt = false, sent, sent
		b.open()
	case b.Bare:
	case !b.Closed:
		b.Pace.serve(o, b)
	case sent >= b.Until:
		b.ResumedAt = cmp.Or(b.ResumedAt, sent)
		b.open()
	case sent >= b.Run.StopAt && o.Ticket.Before.Calls > b.Run.StopPlace:
		b.Run.Passed++
	}
	return false
}

// open ends a run of refusals, and learns from it.
func (b *Block) open() {
	// If no call was ready when the wait ended, quota has been piling up since.
	over, began := b.ResumedAt, b.ResumedAt
	if due := max(b.Until, b.retryAt()); over.Sub(due) > traffic.BriefWait {
		over = due
	} else if b.Run.isExact() && b.Strikes == 0 {
		over, began = b.Until, b.Until
	}
	if b.Closed && !b.Counted && !b.Down && (b.Run.Sent > b.Run.Refusals || b.Run.Crowded || !b.Run.BeganEmpty) {
		b.Pace = b.Pace.learn(b, over)
	}
	unseen := min(max(over.Sub(b.Run.StopAt), time.Second), traffic.BriefWait) // A stated wait is rounded.
	if !b.Stated {
		unseen = max(unseen, over.Sub(b.TestedAt))
	}
	b.Run = Run{Began: began, Sent: 1, Unseen: unseen, BeganEmpty: over == began, Before: b.Run.Sent, Most: max(b.Run.Most, b.Run.Sent-b.Run.Refusals)}
	b.Closed, b.Strikes, b.ResumedAt, b.RetryAt = false, 0, 0, b.ResumedAt.Add(b.Verdict)
}

// close takes a refusal, but for its wait.
func (b *Block) close(o *outcome) {
	t := o.Ticket
	isNews := t.Sent >= b.Until
	verdict := min(leastVerdict+2*o.Now.Sub(t.Sent), longestVerdict)
	if !isNews && !b.Testing { // One straggler says little of the rest.
		verdict = min(verdict, b.Verdict*5/4)
	}
	b.Verdict = max(b.Verdict*3/4, verdict)
	switch {
	case !b.Closed && isNews:
		b.Closed, b.Members, b.Checks, b.TestedAt = true, 0, 0, o.Now
		b.Run.stop(o, b.Out)
	case !b.Closed: // It went before the last wait, and its reply was slow.
	case isNews && b.Run.isExact() && b.Run.servedBeside() > 1: // Another in flight took what came back.
		b.Run.Sent, b.Run.Refusals, b.ResumedAt = b.Run.Sent+1, b.Run.Refusals+1, 0
	case isNews:
		b.Strikes, b.ResumedAt, b.TestedAt, b.RoundsDown = b.Strikes+1, 0, o.Now, b.Stated
	case b.Testing && t.Sent >= b.TestedAt:
		b.Checks, b.Testing = b.Checks+1, false
	case b.Strikes == 0:
		b.Run.Refusals++
	}
	b.Members |= b.member(o.Request)
}

// refuse takes a refusal that no count explains.
func (b *Block) refuse(o *outcome) {
	b.close(o)
	b.Down = o.IsClosure()
	b.RoundsDown = b.RoundsDown || o.Report.RetryAfter == quota.Delay{Known: true, Step: time.Second}
	if o.Request.WasRefused {
		b.Run.Owed = max(0, b.Run.Owed-1)
	} else {
		b.Refused, b.Run.Owed = b.Refused+1, b.Run.Owed+1
	}
	after, name := o.Report.RetryAfter, o.Report.Spent
	if name == "" && after.In > time.Hour && (time.Duration(o.Now)+after.In+window.ResetSlack)%window.Day < 2*window.ResetSlack {
		name = "day" // It ends at midnight, and no hourly window is that long.
	}
	b.Sure = b.Sure || name == "day" && b.Target.Reach >= quota.ReachKey
	until := o.Now.Add(traffic.Padded(after))
	if after.In > 0 && after.In <= traffic.BriefWait && !b.RoundsDown && !b.Down {
		// A second more would be much of the wait, so only retries allow for rounding.
		b.RetryAt, until = max(b.RetryAt, until), o.Now.Add(after.In)
	}
	b.extend(o, until, after.Known, name)
}

// extend sets the wait, to until if the server has stated that.
func (b *Block) extend(o *outcome, until Time, stated bool, name string) {
	guess := o.Now.Add(b.guess())
	if o.Request.WasRefused && !stated && b.Run.Refusals > 1 { // The call that follows may be the only one to test with.
		guess = max(guess, o.Now.Add(min(2*o.Now.Sub(b.Run.StopAt), narrowGuess)))
	}
	switch {
	case !stated && o.Ticket.Sent < b.Until:
		return // It tells nothing new.
	case !stated:
		until, b.RetryAt = guess, max(guess.Add(leastVerdict), o.Now.Add(traffic.RetryPause))
	case b.Strikes > 0:
		until = max(until, guess)
	}
	if until > b.Until {
		b.Until, b.Stated, b.Window = until, stated, name
	}
}

// jitter is about how much the times that two requests take to arrive can differ.
func (b *Block) jitter() time.Duration { return max(0, b.Verdict-leastVerdict) / 4 }

func (b *Block) keepUntil() Time {
	if b.Bare {
		return b.Until
	}
	until := b.Until
	if b.Closed {
		until = max(until, b.retryAt())
	}
	return max(until.Add(blockLife), b.Pace.keepUntil())
}
