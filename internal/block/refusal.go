package block

import (
	"cmp"

	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/internal/window"
	"github.com/headroom/headroom/quota"
)

// A Start is where a counter stands when a block is made. The block begins with all
// that the counter has served, which is no less than its own target has.
type Start struct {
	// Since then, it has had so many requests that Ended, and so many are Out.
	Since      Time
	Ended, Out int
}

// Refuse enters a refusal that no count explains, and returns the block that it
// falls under. reach is as the server or the provider gives it, if they do.
func (bs *Blocks) Refuse(o *outcome, reach quota.Reach, address *Address, start Start) *Block {
	r, after := o.Request, o.Report.RetryAfter
	var block *Block
	switch {
	case reach == quota.ReachHost && address != nil:
		block = address.Blocks.at(targetOf(r, reach), start, o)
	case reach != quota.ReachUnknown:
		block = bs.at(targetOf(r, min(reach, quota.ReachKey)), start, o)
	default:
		if block = bs.owner(r, o); block == nil {
			block = address.claim(o, len(*bs) == 0)
		}
		if block == nil {
			block = bs.widest(start, o)
		}
	}
	block.Sure = block.Sure || reach != quota.ReachUnknown
	block.Counted = o.Rules.Fixed && len(o.Report.Windows) == 0 && after.In > traffic.BriefWait && o.Refused()
	isFirst := !block.Closed
	block.refuse(o)
	if isFirst && block.Closed && !block.Sure {
		bs.doubt(o)
	}
	switch {
	case !after.Known || block.Sure:
	case after.In > traffic.BriefWait && block.Target.Reach != quota.ReachPath:
		bs.note(targetOf(r, quota.ReachPath), block, o) // The wait is a fact for this path.
	case after.In <= traffic.BriefWait && block.Target.Reach < quota.ReachKey && isFirst && o.Refused():
		bs.note(targetOf(r, quota.ReachKey), block, o)
	}
	return block
}

// RefuseCounter enters a refusal that a window of the named counter explains. reset
// is when that window ends, if quota comes back only then.
func (bs *Blocks) RefuseCounter(o *outcome, counter, name string, reset Time, start Start) *Block {
	b := bs.at(Target{Reach: quota.ReachKey, Counter: counter, OnCounter: true}, start, o)
	b.Sure, b.Counted = true, true
	b.close(o)
	after := o.Report.RetryAfter
	until := o.Now.Add(traffic.Padded(after))
	// Retry-After outranks the reset, unless it is about the same or has proved wrong.
	if reset > o.Now && (!after.Known || reset > until && (reset.Sub(until) <= window.ResetSlack || b.Strikes > 0)) {
		until, after.Known = reset, true
	}
	b.extend(o, until, after.Known, cmp.Or(name, o.Report.Spent))
	return b
}
