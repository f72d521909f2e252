package block

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/quota"
)

// maxBlocks bounds what refusals can make us remember about one account.
const maxBlocks = 128

// A Target is the requests that a block reaches.
type Target struct {
	Reach quota.Reach
	// ID is that of the path or the route.
	ID uint32
	// OnCounter confines a key's block to the requests on one counter.
	OnCounter bool
	Counter   string
}

func targetOf(r *Request, reach quota.Reach) Target {
	switch reach {
	case quota.ReachPath:
		return Target{Reach: reach, ID: r.Route.Path}
	case quota.ReachRoute:
		return Target{Reach: reach, ID: r.Route.Exact}
	}
	return Target{Reach: reach}
}

func (t *Target) covers(r *Request, counter string) bool {
	if t.OnCounter {
		return t.Counter == counter
	}
	return t.ID == targetOf(r, t.Reach).ID
}

// Blocks are what refusals have left behind. A refusal starts narrow, with its own
// path. One of another path widens the block to cover both, and requests that
// are served meanwhile show how far it does not reach.
type Blocks []*Block

// Check merges into wait what holds the request, with so many in flight in all.
func (bs *Blocks) Check(now Time, r *Request, counter string, out int, wait *Wait) {
	if len(*bs) == 0 {
		return
	}
	*bs = slices.DeleteFunc(*bs, func(b *Block) bool { return now >= b.keepUntil() })
	for _, b := range *bs {
		if b.Target.covers(r, counter) {
			b.Out = min(b.Out, out) // A process that died leaves its requests behind.
			if own := b.check(now, r, wait.Applies()); own.Applies() {
				wait.Merge(own)
			}
		}
	}
}

// Take enters a request on the named counter.
func (bs Blocks) Take(now Time, r *Request, counter string) {
	for _, b := range bs {
		if b.Target.covers(r, counter) {
			b.take(now, r)
		} else {
			b.takeOutside(now)
		}
	}
}

// Record tells each block how a request ended.
func (bs *Blocks) Record(o *outcome, counter string) {
	served := o.Answered() && !o.Refused() && !o.IsClosure()
	*bs = slices.DeleteFunc(*bs, func(b *Block) bool {
		covers := b.Target.covers(o.Request, counter)
		b.end(o, covers, served)
		if served && !covers {
			b.narrow(o)
		}
		return served && covers && b.serve(o)
	})
}

// at returns the block of a target, which is made if need be.
func (bs *Blocks) at(target Target, start Start, o *outcome) *Block {
	for _, b := range *bs {
		if b.Target == target && !b.Bare {
			return b
		}
	}
	b := &Block{Target: target, Route: o.Request.Route.Exact, Within: quota.ReachKey, Born: o.Now}
	if start.Since != 0 {
		b.Out, b.Earlier, b.Run = start.Out, start.Out, Run{Began: start.Since, Sent: start.Ended + start.Out + 1}
	}
	bs.add(b)
	return b
}

func (bs *Blocks) add(b *Block) {
	if len(*bs) >= maxBlocks {
		first := slices.MinFunc(*bs, func(a, b *Block) int {
			return cmp.Or(cmp.Compare(a.Target.Reach, b.Target.Reach), cmp.Compare(a.Until, b.Until))
		})
		*bs = slices.DeleteFunc(*bs, func(b *Block) bool { return b == first })
	}
	*bs = append(*bs, b)
}

// note has a target sit out the wait that a reply states, and learn nothing from it.
func (bs *Blocks) note(target Target, of *Block, o *outcome) {
	until := o.Now.Add(traffic.Padded(o.Report.RetryAfter))
	if target.Reach == quota.ReachKey {
		until = min(until, of.Until)
	}
	for _, b := range *bs {
		if b.Target == target && b.Bare {
			b.Until, b.TestedAt, b.Testing = max(b.Until, until), o.Now, false
			return
		}
	}
	bs.add(&Block{Target: target, Bare: true, Stated: true, Until: until, TestedAt: o.Now, Window: of.Window, Down: of.Down})
}

// KeepUntil returns when the last of them will be forgotten.
func (bs Blocks) KeepUntil() (until Time) {
	for _, b := range bs {
		until = max(until, b.keepUntil())
	}
	return until
}
