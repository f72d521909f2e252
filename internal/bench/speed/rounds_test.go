package speed_test

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	rounds = 31
	// shortRound often passes without the process losing its core. longRound is
	// for sockets and files, where 64 callers need time to reach their stride.
	shortRound = 10 * time.Millisecond
	longRound  = 100 * time.Millisecond
	// manyCallers is the crowd of the cases that wait for input and output.
	manyCallers = 64
)

// A caller makes one call each time that it is called, from one goroutine.
type caller func() error

// A subject is a row of a table.
type subject struct {
	name string
	// start sets up one round. It is not timed.
	start func() []caller
}

// A cost is what one call took, in nanoseconds of wall time.
type cost struct {
	best, median  float64
	allocs, bytes float64
	// rounds are its times, in the order that they were taken.
	rounds []float64
}

// over returns what c adds to base.
func (c cost) over(base cost) cost {
	added := cost{c.best - base.best, c.median - base.median, max(c.allocs-base.allocs, 0), max(c.bytes-base.bytes, 0), nil}
	for i, took := range c.rounds {
		added.rounds = append(added.rounds, took-base.rounds[i])
	}
	return added
}

// shareOf returns the median of c over the peer's cost in the same round. The machine's
// speed drifts between rounds, so two medians can be of different conditions.
func (c cost) shareOf(peer cost) float64 {
	shares := make([]float64, len(c.rounds))
	for i, took := range c.rounds {
		shares[i] = took / peer.rounds[i]
	}
	slices.Sort(shares)
	return shares[len(shares)/2]
}

// measure gives each subject a round of about the given length in turn, and
// does so many times.
func measure(b *testing.B, length time.Duration, subjects []subject) []cost {
	calls := make([]int, len(subjects))
	for i, s := range subjects {
		calls[i] = callsIn(b, length, s)
	}
	samples := make([][]cost, len(subjects))
	for round := range rounds {
		for turn := range subjects {
			i := (turn + round) % len(subjects) // No subject always goes first.
			samples[i] = append(samples[i], timeRound(b, subjects[i], calls[i]))
		}
	}
	costs := make([]cost, len(subjects))
	for i, s := range samples {
		sorted := slices.SortedFunc(slices.Values(s), func(x, y cost) int { return cmp.Compare(x.best, y.best) })
		costs[i] = sorted[len(s)/2]
		costs[i].best = sorted[0].best
		for _, round := range s {
			costs[i].rounds = append(costs[i].rounds, round.best)
		}
	}
	return costs
}

// callsIn returns how many calls fill a round.
func callsIn(b *testing.B, length time.Duration, s subject) int {
	const most = maxCalls / 2 // The rest is left for setting up.
	for calls := 1; ; calls *= 4 {
		each := min(timeRound(b, s, calls).best, timeRound(b, s, calls).best)
		if fit := int(float64(length) / each); fit <= 4*calls || calls >= most/4 {
			return min(max(fit, 1), most)
		}
	}
}

// timeRound shares out the calls among the subject's callers. Each first makes
// one that is not timed.
func timeRound(tb testing.TB, s subject, calls int) cost {
	callers := s.start()
	runtime.GC() // Another row's garbage is not this one's cost.
	each := max(calls/len(callers), 1)
	var before, after runtime.MemStats
	run(tb, s.name, callers, 1)
	runtime.ReadMemStats(&before)
	began := time.Now()
	run(tb, s.name, callers, each)
	took := time.Since(began)
	runtime.ReadMemStats(&after)
	n := float64(each * len(callers))
	return cost{
		best: float64(took) / n, median: float64(took) / n,
		allocs: float64(after.Mallocs-before.Mallocs) / n, bytes: float64(after.TotalAlloc-before.TotalAlloc) / n,
	}
}

// run has all callers make their calls at once.
func run(tb testing.TB, name string, callers []caller, each int) {
	var wg sync.WaitGroup
	var failure atomic.Value
	for _, call := range callers {
		wg.Go(func() {
			for range each {
				if err := call(); err != nil {
					failure.Store(err.Error())
					return
				}
			}
		})
	}
	wg.Wait()
	if err := failure.Load(); err != nil {
		tb.Fatalf("%s: %v", name, err)
	}
}

// tables runs a benchmark that prints its own results, once unless -benchtime
// asks for more.
func tables(b *testing.B, show func()) {
	for b.Loop() {
		show()
	}
	b.ReportMetric(0, "ns/op")
}
