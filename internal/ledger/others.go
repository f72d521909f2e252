package ledger

import (
	"math"
	"time"

	"github.com/headroom/headroom/quota"
)

// Others is what we know of other consumers of a count. They show as a count
// that falls by more than our own requests.
type Others struct {
	// Floor is the lowest count that our own requests can explain.
	Floor int `json:"floor,omitzero"`
	// SeenAt is when the count was last below it.
	SeenAt Time `json:"seen_at,omitzero"`
	// Theirs is how many requests others made while Ours of ours were out. Both
	// fade with each window.
	Theirs float32 `json:"theirs,omitzero"`
	Ours   float32 `json:"ours,omitzero"`
}

// present reports whether others were seen in the last two windows.
func (o *Others) present(now Time, span time.Duration) bool {
	return o.SeenAt != 0 && now.Sub(o.SeenAt)/2 < max(span, 10*time.Second)
}

func (o *Others) sent(n int) { o.Floor -= n }

// open takes a window's first reading. If others were ever seen, a fixed window
// that does not start full shows that they are still there.
func (o *Others) open(r *reading, refill RefillKind) {
	if o.SeenAt != 0 && (refill == AtReset || refill == Disproved) && r.left+r.flying+r.overlap < r.Limit.N-1 {
		o.SeenAt = r.now
	}
	o.Floor = r.left - r.flying - r.overlap
	o.Theirs, o.Ours = o.Theirs/2, o.Ours/2
}

// observe takes a reading that follows one at last.
func (o *Others) observe(r *reading, last Time) {
	if r.Unit != quota.Requests {
		return
	}
	o.explain(1, r.left-r.flying-r.overlap)
	if r.left >= o.Floor {
		return
	}
	// What they took while we sent nothing does not race with our requests.
	racing := min(1, float64(r.now.Sub(r.ticket.sent)+1)/float64(max(0, r.now.Sub(last))+1))
	o.Theirs += float32(float64(o.Floor-r.left) * racing)
	o.Floor, o.SeenAt = r.left, r.now
}

// explain notes n replies, after which our own requests can take the count down to floor.
func (o *Others) explain(n, floor int) {
	const memory = 1000 // requests; keeps the ratio current in a long window
	for o.Ours += float32(n); o.Ours > memory; {
		o.Theirs, o.Ours = o.Theirs/2, o.Ours/2
	}
	o.Floor = max(o.Floor, floor)
}

func (o *Others) ratio() float64 { return float64(o.Theirs / max(o.Ours, 1)) }

// margin returns how many requests to leave, because others may take them
// between a reply and our next request.
func (o *Others) margin(limit int) int {
	return max(1, min(int(math.Ceil(1.5*o.ratio())), limit/10))
}

// atOnce returns how many requests may be in flight when spare are left: half
// of our share, since the others' requests in flight are not yet in the count.
func (o *Others) atOnce(spare int) int {
	return max(1, int(float64(spare)/(2*(1+o.ratio()))))
}
