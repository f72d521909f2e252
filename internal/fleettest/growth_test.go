package fleettest_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/headroom/headroom/quota/quotatest"
)

var (
	replicas = flag.String("replicas", "1,10", "the sizes of fleet whose cost is simulated")
	callRate = flag.Int("rate", 50, "calls a second that the whole simulated fleet makes")
	seconds  = flag.Int("seconds", 5, "how long the simulated fleet runs")
)

// Calls come at random to random replicas, which share one key with a budget.
// The API takes 50 ms and has quota to spare, and the store takes 1 ms.
func TestGrowth(t *testing.T) {
	table := tabwriter.NewWriter(t.Output(), 0, 0, 2, ' ', tabwriter.AlignRight)
	defer table.Flush()
	fmt.Fprintln(table, "replicas\tcalls\ttrips/call\tconflicts/call\trecord bytes\tadded p50\tadded p99\trefused\tcut off\t")
	for field := range strings.SplitSeq(*replicas, ",") {
		n, err := strconv.Atoi(field)
		if err != nil || n < 1 {
			t.Fatalf("-replicas has %q: want positive numbers", field)
		}
		const latency = 50 * ms
		server := quotatest.Config{Limit: 2 * 60 * *callRate, Latency: latency}
		inFleet(t, server, perDay(roomy.Limit), func(f *fleet) {
			all := f.startAll(n, nearby)
			took := f.scatterCalls(all)
			calls, stats, cutOff := len(took), f.Stats(), 0
			for _, p := range all {
				p.mu.Lock()
				cutOff += min(1, len(p.events))
				p.mu.Unlock()
			}
			fmt.Fprintf(table, "%d\t%d\t%.1f\t%.1f\t%d\t%v\t%v\t%d\t%d\t\n", n, calls,
				float64(stats.RoundTrips)/float64(calls), float64(stats.Conflicts)/float64(calls), stats.Largest,
				(took[calls/2] - latency).Round(ms/10), (took[calls*99/100] - latency).Round(ms/10), f.server.Counts().Refused, cutOff)
			expect(f, "served", f.server.Counts().Served, calls)
		})
	}
}

// scatterCalls returns how long each call took, in rising order.
func (f *fleet) scatterCalls(all []*process) []time.Duration {
	random := rand.New(rand.NewPCG(1, 1))
	took := make([]time.Duration, *callRate**seconds)
	var calls sync.WaitGroup
	for i := range took {
		time.Sleep(time.Duration(random.ExpFloat64() * float64(time.Second) / float64(*callRate)))
		p := all[random.IntN(len(all))]
		calls.Go(func() { took[i] = timed(func() { expect(f, "error", p.get(f.Context()), nil) }) })
	}
	calls.Wait()
	slices.Sort(took)
	return took
}
