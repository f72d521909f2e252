package speed_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"testing"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/bench"
	"github.com/headroom/headroom/quota"
)

const few, many = 1_000, 100_000

// credentials returns n Authorization headers in a shuffled order. They lie in
// memory in that order, so that reading them is not what misses the cache.
func credentials(n int, seed uint64) []string {
	values := make([]string, n)
	for i, key := range rand.New(rand.NewPCG(seed, 0)).Perm(n) {
		values[i] = "Bearer " + token(key)
	}
	return values
}

// rotate returns a caller that uses each credential in turn.
func rotate(t http.RoundTripper, values []string) caller {
	req, next := load{}.request(), 0
	authorization := req.Header["Authorization"]
	return func() error {
		authorization[0] = values[next%len(values)]
		next++
		return bench.Call(t, req)
	}
}

// withKeys returns a client that has made a call on each of n keys.
func withKeys(b *testing.B, c bench.Client, n int) http.RoundTripper {
	t := c.Over(newAPI(trio, n))
	run(b, c.Name, []caller{rotate(t, credentials(n, 1))}, n)
	return t
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkKeys(b *testing.B) {
	budgeted := bench.Headroom(client.Config{EachKey: quota.Budget{PerDay: ample}})
	budgeted.Name = "headroom, a budget each"
	tables(b, func() {
		table := bench.NewTable("GET on keys in random order: added ns, and 100,000 keys against 1,000",
			"|best 1,000|100,000|ratio|median 1,000|100,000|ratio|bytes a key")
		for _, c := range []bench.Client{bench.Headroom(client.Config{}), budgeted} {
			subjects := []subject{load{}.on(bench.Bare)}
			var size float64
			for _, n := range []int{few, many} {
				before := liveBytes()
				t := withKeys(b, c, n)
				size = (liveBytes() - before) / float64(n)
				// All rounds share it: each key sees few calls, and setting up is slow.
				callers := []caller{rotate(t, credentials(n, 2))}
				subjects = append(subjects, subject{c.Name, func() []caller { return callers }})
			}
			costs := measure(b, shortRound, subjects)
			small, large := costs[1].over(costs[0]), costs[2].over(costs[0])
			table.Row("%s|%.0f|%.0f|%.2f|%.0f|%.0f|%.2f|%.0f", c.Name,
				small.best, large.best, large.best/small.best, small.median, large.median, large.median/small.median, size)
		}
		table.Print()
	})
}

func BenchmarkStatus(b *testing.B) {
	tables(b, func() {
		table := bench.NewTable("Status", "keys|best µs|median µs|best ns a key|allocs a key")
		for _, n := range []int{1, few, many} {
			t := withKeys(b, bench.Headroom(client.Config{}), n).(*client.Transport)
			callers := []caller{func() error {
				if got := len(t.Status()); got != n {
					return fmt.Errorf("%d keys, want %d", got, n)
				}
				return nil
			}}
			c := measure(b, shortRound, []subject{{"Status", func() []caller { return callers }}})[0]
			table.Row("%d|%.2f|%.2f|%.0f|%.1f", n, c.best/1e3, c.median/1e3, c.best/float64(n), c.allocs/float64(n))
		}
		table.Print()
	})
}
