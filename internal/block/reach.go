package block

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// kinship is how soon after one refusal's wait another may have the same cause.
	kinship = 5 * time.Second
	// A request that is served beside a wait may have had what a bucket regained, so it
	// only adds to Apart. It takes enoughApart to keep a block narrow, and up to
	// mostApart is remembered. A wait that begins beside it takes off apartForDoubt.
	enoughApart, mostApart, apartForDoubt = 4, 24, 3
	// apartForGood is more than doubts will ever take off.
	apartForGood = math.MaxInt32
	// Requests outside a block are not under its limit if they outnumber those that it
	// paces by more than outpacing to one.
	outpacing = 2
	// mostHeard is how many outside requests can put off the retries of one run.
	mostHeard = 12
)

// takeOutside takes a request that the block does not cover. Its limit may cover it
// all the same, so retries allow for the first few.
func (b *Block) takeOutside(now Time) {
	if b.Run.Outside++; b.Run.Outside <= mostHeard && !b.Sure && b.mayReach(quota.ReachKey) {
		b.Pace.hear(now)
	}
}

// narrow takes a request outside the block that was served.
func (b *Block) narrow(o *outcome) {
	sent := o.Ticket.Sent
	isInWait := b.Closed && sent > b.Run.StopAt && (sent < b.Until || !b.Stated)
	outpaces := b.Pace.isBinding(o.Now) && b.Run.Outside > outpacing*b.Run.Sent
	if !isInWait && !outpaces {
		return
	}
	b.Within = min(b.Within, quota.ReachRoute)
	if b.Route == o.Request.Route.Exact {
		b.Within = quota.ReachPath
	}
	// The more often the wait has proved too short, the less it is like a bucket's.
	b.Apart = max(b.Apart, min(b.Apart+1+b.Strikes*b.Strikes/2, mostApart))
	if isInWait && b.Stated && b.isTooSoon(sent) {
		b.Apart = apartForGood
	}
}

// doubt takes a refusal that has begun a wait, for the blocks that it is outside.
func (bs Blocks) doubt(o *outcome) {
	for _, b := range bs {
		if !b.Target.covers(o.Request, "") && b.mayShareCause(o) {
			b.Apart = max(0, b.Apart-apartForDoubt)
		}
	}
}

// mayReach reports whether the evidence allows that the limit reaches so far.
func (b *Block) mayReach(reach quota.Reach) bool { return b.Within >= reach || b.Apart < enoughApart }

// owner returns the widest block that a refusal plainly belongs to, or nil: one
// that reaches beyond a path, and is closed or is setting the pace.
func (bs Blocks) owner(r *Request, o *outcome) (owner *Block) {
	for _, b := range bs {
		if !b.Bare && !b.Target.OnCounter && b.Target.Reach > quota.ReachPath && b.Target.covers(r, "") &&
			(b.Closed || b.Pace.isBinding(o.Now)) && (owner == nil || b.Target.Reach > owner.Target.Reach) {
			owner = b
		}
	}
	if owner != nil && owner.Target.Reach == quota.ReachRoute && bs.kin(r, o, quota.ReachKey) != nil {
		return nil // It is to be widened.
	}
	return owner
}

// mayShareCause reports whether the block's limit was all but spent at a refusal.
func (b *Block) mayShareCause(o *outcome) bool {
	return !b.Bare && !b.Sure && b.Down == o.IsClosure() && (o.Now < b.Until.Add(kinship) || b.Pace.isBinding(o.Now))
}

// kin returns a block that a refusal outside it may share a cause with, at the given reach.
func (bs Blocks) kin(r *Request, o *outcome, reach quota.Reach) *Block {
	if slices.ContainsFunc(bs, func(b *Block) bool { return !b.Sure && b.Target.covers(r, "") && !b.mayReach(reach) }) {
		return nil // Its own has been shown not to reach so far.
	}
	for _, b := range bs {
		isApart := !b.Target.covers(r, "") && (b.Route == r.Route.Exact) == (reach == quota.ReachRoute)
		if isApart && b.mayReach(reach) && b.mayShareCause(o) {
			return b
		}
	}
	return nil
}

// widest returns the block for a refusal: that of its path, or the narrowest that
// also covers an earlier one which may have the same cause.
func (bs *Blocks) widest(start Start, o *outcome) *Block {
	for _, reach := range [...]quota.Reach{quota.ReachKey, quota.ReachRoute} {
		if kin := bs.kin(o.Request, o, reach); kin != nil {
			return bs.widen(kin, targetOf(o.Request, reach), o)
		}
	}
	return bs.at(targetOf(o.Request, quota.ReachPath), start, o)
}

// widen moves what a block has learned to a wider target, and leaves its wait behind.
func (bs *Blocks) widen(narrow *Block, target Target, o *outcome) *Block {
	wide := *narrow
	wide.Target, wide.Members, wide.Checks = target, memberBit(narrow.Route), 0
	if target.Reach == quota.ReachRoute {
		wide.Members = memberBit(narrow.Target.ID)
	}
	if target.Reach == quota.ReachKey && !wide.Closed {
		wide.Run.Sent += wide.Run.Outside // They drew on the same limit.
	}
	if wide.Within < target.Reach {
		wide.Within, wide.Apart = quota.ReachKey, 0
	}
	if i := slices.IndexFunc(*bs, func(b *Block) bool { return b.Target == target && !b.Bare }); i >= 0 {
		known := (*bs)[i]
		wide.Pace, wide.Refused = cmp.Or(known.Pace, narrow.Pace), known.Refused+narrow.Refused
		wide.Run.Most = max(wide.Run.Most, known.Run.Most)
		wide.Run.Began, wide.Run.Sent, wide.Run.BeganEmpty = known.Run.Began, known.Run.Sent, known.Run.BeganEmpty
		*bs = slices.Delete(*bs, i, i+1)
	}
	*narrow = Block{Target: narrow.Target, Bare: true, Stated: true, TestedAt: o.Now, Window: narrow.Window, Down: narrow.Down}
	if wide.Stated && narrow.Target.Reach == quota.ReachPath {
		narrow.Until = wide.Until
	}
	bs.add(&wide)
	return &wide
}
