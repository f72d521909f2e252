package ledger

import (
	"math"
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// leastPool is the fewest workers that can spare one.
	leastPool = 3
	// scoutCost is the most that a scout adds to a job's time.
	scoutCost = 100 * time.Millisecond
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
	isNew := size >= leastPool && now.Sub(c.Probe.Began) < scoutCost*time.Duration(size)
	isLastWorker := c.Out == size-1 && r.Backlog == 0 && r.Since >= c.DoneAt && r.Since.Sub(c.DoneAt) <= nextCallGap
	if !isNew || !isLastWorker || now >= until || r.WasRefused || r.Hurried(now) {
		return Wait{}
	}
	return Wait{Reason: quota.ReasonProbe, Until: until}
}

// measurePool enters a request that is about to go.
func (c *Counter) measurePool(now Time, t *Ticket) {
	switch p := &c.Probe; {
	case c.Out == 0 && now.Sub(c.DoneAt) >= crowdGap:
		p.Pool = 0
	case c.Out >= int(p.Pool) && t.Bunched:
		p.Pool, p.Began = uint16(min(c.Out+1, math.MaxUint16)), now
	}
}

// isSilent reports whether the server answers with no count.
func (c *Counter) isSilent() bool { return len(c.Windows) == 0 && c.Probe.Answered }
