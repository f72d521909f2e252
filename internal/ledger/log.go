package ledger

import (
	"slices"
	"time"
)

// cohortsPerWindow bounds a log. A request is taken to be up to this fraction of
// a window younger than it is.
const cohortsPerWindow = 64

// A Log is our own copy of a server's sliding log. The server's reset tells
// only when its oldest request drops out, and only to the second.
type Log struct {
	// Life is how long a request counts, at most.
	Life time.Duration `json:"life"`
	// Cohorts are the requests that still count, oldest first.
	Cohorts []Cohort `json:"cohorts"`
}

// A Cohort is N requests, the last of which ended at At.
type Cohort struct {
	At Time `json:"at"`
	N  int  `json:"n"`
}

// add notes that n requests have ended. A nil log ignores them.
func (g *Log) add(now Time, n int) {
	if g == nil {
		return
	}
	for len(g.Cohorts) > 0 && now.Sub(g.Cohorts[0].At) >= g.Life {
		g.Cohorts = g.Cohorts[1:]
	}
	width := Time(max(1, g.Life/cohortsPerWindow))
	if last := len(g.Cohorts) - 1; last >= 0 && now/width <= g.Cohorts[last].At/width {
		g.Cohorts[last] = Cohort{max(now, g.Cohorts[last].At), g.Cohorts[last].N + n}
		return
	}
	g.Cohorts = append(g.Cohorts, Cohort{now, n})
}

// counting returns how many of our requests the server may still count.
func (g *Log) counting(now Time) (n int) {
	for _, c := range g.Cohorts {
		if now.Sub(c.At) < g.Life {
			n += c.N
		}
	}
	return n
}

// fallsBelow returns when fewer than n will count, or zero if they never did.
func (g *Log) fallsBelow(n int) Time {
	for _, c := range slices.Backward(g.Cohorts) {
		if n -= c.N; n <= 0 {
			return c.At.Add(g.Life)
		}
	}
	return 0
}
