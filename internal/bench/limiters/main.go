// Command limiters runs one job against rate limiters that other people wrote,
// each on loopback, with headroom's zero Config and with default retryablehttp.
//
//	apt-get install nginx-light haproxy python3-djangorestframework
//	micromamba create -p DIR -c conda-forge traefik    # and put DIR/bin on PATH
//	npm ci --prefix limiters/node                       # with Node.js 26
//	go run ./limiters [-short] [-rounds N] [-trace] [NAME...]
//
// A NAME picks the limiters whose names begin with it, and only their programs are
// needed. The rows run side by side: for about three minutes if headroom is near the
// least time, or half a minute with -short.
//
// The exit status is 1 if headroom misses a target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/bench"
)

// giveUpAfter is the multiple of the least time after which a job's calls fail.
const giveUpAfter = 4

var (
	rounds = flag.Int("rounds", 1, "how many runs of each job to make, all at once; the worst of each figure is shown")
	quick  = flag.Bool("short", false, "leave out the rows whose window is a minute")
	trace  = flag.Bool("trace", false, "print each response that headroom gets")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := compare(ctx, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "limiters:", err)
		os.Exit(1)
	}
}

func pick(prefixes []string) ([]limiter, error) {
	if len(prefixes) == 0 {
		return slices.Clone(limiters), nil
	}
	var picked []limiter
	for _, prefix := range prefixes {
		var others []string
		for _, l := range limiters {
			if strings.HasPrefix(l.name, prefix) {
				picked = append(picked, l)
			} else {
				others = append(others, l.name)
			}
		}
		if len(others) == len(limiters) {
			return nil, fmt.Errorf("no limiter is named %q: there are %s", prefix, strings.Join(others, ", "))
		}
	}
	return picked, nil
}

// A result is the worst that one client did against one limiter.
type result struct {
	mu              sync.Mutex
	failed, refused int
	took            time.Duration
}

func compare(ctx context.Context, names []string) error {
	picked, err := pick(names)
	if err != nil {
		return err
	}
	picked = slices.DeleteFunc(picked, func(l limiter) bool { return *quick && l.size == minute })
	if len(picked) == 0 {
		return errors.New("-short leaves out every limiter that was named")
	}
	if *rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	ours, theirs := make([]result, len(picked)), make([]result, len(picked))
	// Every run has a server of its own, and all are up before any job begins.
	var jobs []func()
	for i, l := range slices.Repeat(picked, *rounds) {
		for _, side := range []struct {
			client bench.Client
			result *result
			trace  bool
		}{{bench.Headroom(client.Config{}), &ours[i%len(picked)], *trace}, {bench.Retryable, &theirs[i%len(picked)], false}} {
			origin, stop, err := l.start(ctx, l.window)
			if err != nil {
				return fmt.Errorf("%s: %w", l.name, err)
			}
			defer stop()
			jobs = append(jobs, func() { side.result.add(ctx, l, side.client, origin, side.trace) })
		}
	}
	var wg sync.WaitGroup
	for _, job := range jobs {
		wg.Go(job)
		time.Sleep(130 * time.Millisecond) // Or their first bursts would starve each other of the CPU.
	}
	wg.Wait()
	if err := ctx.Err(); err != nil {
		return err
	}
	return report(picked, ours, theirs)
}

// add runs the job once more.
func (r *result) add(ctx context.Context, l limiter, c bench.Client, origin string, trace bool) {
	ctx, cancel := context.WithTimeout(ctx, giveUpAfter*l.algorithm.least(l.size))
	defer cancel()
	base := &http.Transport{MaxIdleConnsPerHost: workers}
	defer base.CloseIdleConnections()
	var refused atomic.Int64
	server := http.RoundTripper(base)
	if trace {
		server = bench.Trace(l.name, base)
	}
	t := c.Over(bench.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := server.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusServiceUnavailable {
			refused.Add(1)
		}
		return resp, nil
	}))
	outcome := bench.Job{Calls: l.calls, Workers: workers}.Run(ctx, t, origin)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failed, r.refused, r.took = max(r.failed, outcome.Failed), max(r.refused, int(refused.Load())), max(r.took, outcome.Took)
}

func report(picked []limiter, ours, theirs []result) error {
	table := bench.NewTable(fmt.Sprintf("%d workers at %d requests a window: %d calls on windows of %v, and %d on a minute", workers, limit, short.calls, short.window, minute.calls),
		"||||headroom||||retryablehttp\nlimiter|algorithm|sends|least s|refused|failed|× least|target|refused|failed|× least")
	var missed []string
	for i, l := range picked {
		a, b, verdict := &ours[i], &theirs[i], "met"
		if parts := l.misses(a); len(parts) > 0 {
			verdict, missed = "MISSED: "+strings.Join(parts, ", "), append(missed, l.name)
		}
		table.Row("%s|%s|%s|%.1f|%d|%d|%.2f|%s|%d|%d|%.2f", l.name, l.algorithm.name, l.hint, l.algorithm.least(l.size).Seconds(),
			a.refused, a.failed, l.over(a), verdict, b.refused, b.failed, l.over(b))
	}
	table.Print()
	fmt.Printf(`
The least time is that of a client that sends each request as soon as it would be served.
  fixed window:    until the last window that the job needs opens
  sliding log:     the same
  bucket:          a full bucket at once, then the rest at the refill rate
  steady rate:     one request, then the rest at the refill rate
  sliding counter: a full window at once, then the rest as earlier windows slide out
The target is no failed call, under %g%% refused where there are counts, and at most %g times
the least, but for nginx-503 and HAProxy. A time means little where calls failed.
`, 100*mostRefused, mostTime)
	if len(missed) > 0 {
		return fmt.Errorf("headroom missed the target on %s", strings.Join(missed, ", "))
	}
	return nil
}
