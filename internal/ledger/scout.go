package ledger

import (
	"math"
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// leastPool is the fewest workers that can spare one.
	leastPool = 3
	// A pool is new for so long for each worker. To do without one of them meanwhile
	// then adds that long to the job.
	newForEachWorker = 100 * time.Millisecond
	// leastPatience keeps a call that has little time from being a scout.
	leastPatience = 10 * time.Second
	// A worker makes its next call within nextCallGap of a reply.
	nextCallGap = time.Millisecond
	// A refusal is quick, so a scout waits no longer than longestScouting for one.
	longestScouting = 200 * time.Millisecond
)

// scout returns the wait of a request that would put a whole pool of workers in flight,
// on a server that shows no count. A hidden limit would refuse them all before the first
// refusal was back. Only retries would be left to find out when it ends, and each wrong
// guess would fail a call. So while a pool is new, one of its calls stays behind until
// the next reply, and another then takes its place.
func (c *Counter) scout(now Time, r *Request) Wait {
	size, until := int(c.Probe.Pool), r.Since.Add(longestScouting)
	isNew := size >= leastPool && now.Sub(c.Probe.Began) < newForEachWorker*time.Duration(size)
	isLastWorker := c.Out == size-1 && r.Backlog == 0 && r.Since >= c.DoneAt && r.Since.Sub(c.DoneAt) <= nextCallGap
	if !isNew || !isLastWorker || now >= until || r.WasRefused || r.Hurry.Sub(r.Since) < leastPatience {
		return Wait{}
	}
	return Wait{Reason: quota.ReasonProbe, Until: until}
}

// measurePool enters a request that is about to go.
func (c *Counter) measurePool(now Time, r *Request, t *Ticket) {
	switch p := &c.Probe; {
	case c.Out >= int(p.Pool) && t.Bunched:
		p.Pool, p.Began = uint16(min(c.Out+1, math.MaxUint16)), now
	case c.Out == int(p.Pool)-1 && now.Sub(r.Since) >= longestScouting:
		p.Began = 0 // The rest are slow, and a refusal will overtake them.
	}
}

// isSilent reports whether the server answers with no count.
func (c *Counter) isSilent() bool { return len(c.Windows) == 0 && c.Probe.Answered }
