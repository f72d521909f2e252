package ledger

import (
	"math"
	"time"

	"github.com/headroom/headroom/quota"
)

// Bound brings a report that a user's code has changed within the ranges that
// [quota.Report.Read] keeps to, on which the ledger's arithmetic relies.
func Bound(r *quota.Report) {
	const longest, most = 50 * 365 * day, min(999_999_999_999_999, math.MaxInt)
	boundDelay := func(d *quota.Delay) {
		d.In, d.Step = min(max(d.In, 0), longest), min(max(d.Step, 0), time.Minute)
	}
	boundDelay(&r.RetryAfter)
	r.Windows = r.Windows[:min(len(r.Windows), maxWindows)]
	for i := range r.Windows {
		w := &r.Windows[i]
		boundDelay(&w.Reset)
		w.Length = min(max(w.Length, 0), longest)
		w.Limit.N, w.Remaining.N = min(max(w.Limit.N, 0), most), min(max(w.Remaining.N, 0), most)
	}
}
