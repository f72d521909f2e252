package client_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota/quotatest"
)

// silent returns a server whose 429 is all that it says of its limit. Its refusals take
// as long as its answers, so a pool is refused whole before it hears of the first.
func silent(algorithm quotatest.Algorithm, limit int, window time.Duration) *quotatest.Server {
	return quotatest.New(quotatest.Config{
		Algorithm: algorithm, Limit: limit, Window: window, Headers: quotatest.NoHeaders,
		RetryAfter: quotatest.RetryAfterAbsent, Latency: 6 * time.Millisecond, Jitter: time.Millisecond,
	})
}

var silentAlgorithms = map[string]quotatest.Algorithm{
	"fixed": quotatest.FixedFromFirst, "log": quotatest.SlidingLog, "counter": quotatest.SlidingCounter, "bucket": quotatest.TokenBucket,
}

func TestPoolFindsTheEndOfASilentMinuteWithoutLosingACall(t *testing.T) {
	for name, algorithm := range silentAlgorithms {
		for _, workers := range []int{6, 28} {
			runInBubble(t, fmt.Sprint(name, workers), func(t *testing.T) {
				failed := newCaller(t, client.Config{Base: silent(algorithm, 48, time.Minute)}).export(t.Context(), workers, 120, "k")
				wantEqual(t, "failed", failed, 0)
				wantBetween(t, "time", sinceStart(), time.Minute, 3*time.Minute)
			})
		}
	}
}

func TestPoolLosesFewCallsToALongSilentWindow(t *testing.T) {
	for _, window := range []time.Duration{5 * time.Minute, 15 * time.Minute, time.Hour} {
		runInBubble(t, window.String(), func(t *testing.T) {
			failed := newCaller(t, client.Config{Base: silent(quotatest.FixedFromFirst, 70, window)}).export(t.Context(), 5, 240, "k")
			wantBetween(t, "failed", failed, 0, 6) // One for each common window that proves too short.
			wantBetween(t, "time", sinceStart(), 3*window, 4*window)
		})
	}
}

func TestRetriesNearTheirDeadlineDoNotGoTogether(t *testing.T) {
	for _, workers := range []int{20, 34} {
		for phase := time.Duration(0); phase < 3*time.Second; phase += 740 * time.Millisecond {
			runInBubble(t, fmt.Sprint(workers, phase), func(t *testing.T) {
				time.Sleep(phase)
				ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
				defer cancel()
				wantEqual(t, "failed", newCaller(t, client.Config{Base: silent(quotatest.SlidingCounter, 40, 3*time.Second)}).export(ctx, workers, 200, "k"), 0)
			})
		}
	}
}

func TestPoolIsHardlySlowedByASilentServerWithNoLimit(t *testing.T) {
	const rounds = 60
	for _, workers := range []int{2, 3, 9, 50} {
		for _, latency := range []time.Duration{4 * time.Millisecond, 70 * time.Millisecond, 3 * time.Second} {
			runInBubble(t, fmt.Sprint(workers, latency), func(t *testing.T) {
				api := answering(func(*http.Request) answer { return answerWith(http.StatusOK).after(latency) })
				wantEqual(t, "failed", newCaller(t, client.Config{Base: api}).export(t.Context(), workers, rounds*workers, "k"), 0)
				// The first call goes alone, and the last round may be only the calls that stayed behind.
				wantBetween(t, "time", sinceStart(), rounds*latency, (rounds+2)*latency+100*time.Millisecond)
			})
		}
	}
}

func TestCallWithLittleTimeIsNoScout(t *testing.T) {
	const latency = 80 * time.Millisecond
	for _, workers := range []int{3, 11} {
		runInBubble(t, fmt.Sprint(workers), func(t *testing.T) {
			c := newCaller(t, client.Config{Base: answering(func(*http.Request) answer { return answerWith(http.StatusOK).after(latency) })})
			c.get(t.Context(), "k", "/first")
			var pool sync.WaitGroup
			for range workers {
				pool.Go(func() {
					for range 20 {
						ctx, cancel := context.WithTimeout(t.Context(), latency*5/4)
						wantEqual(t, "a call's time", c.get(ctx, "k", "/items").took, latency)
						cancel()
					}
				})
			}
			pool.Wait()
		})
	}
}

func TestCallersWhoAreNoPoolAreHeldOnceAtMost(t *testing.T) {
	const latency = 20 * time.Millisecond
	api := func() client.Config {
		return client.Config{Base: answering(func(req *http.Request) answer {
			if req.URL.Path == "/slow" {
				return answerWith(http.StatusOK).after(time.Minute)
			}
			return answerWith(http.StatusOK).after(latency)
		})}
	}
	runInBubble(t, "one beside slow calls", func(t *testing.T) {
		c := newCaller(t, api())
		c.get(t.Context(), "k", "/first")
		var slow sync.WaitGroup
		for range 70 {
			slow.Go(func() { c.get(t.Context(), "k", "/slow") })
		}
		synctest.Wait()
		c.export(t.Context(), 1, 100, "k")
		wantBetween(t, "time", sinceStart(), 101*latency, 101*latency+200*time.Millisecond)
		slow.Wait()
	})
	runInBubble(t, "fan-outs", func(t *testing.T) {
		c := newCaller(t, api())
		for range 50 {
			c.export(t.Context(), 5, 10, "k")
			time.Sleep(time.Second)
		}
		wantBetween(t, "time in calls", sinceStart()-50*time.Second, 100*latency, 104*latency)
	})
}

func TestPoolSitsOutOneMinuteAtMostOnAShortSilentWindow(t *testing.T) {
	for _, window := range []time.Duration{5 * time.Second, 10 * time.Second} {
		for _, workers := range []int{1, 7} {
			runInBubble(t, fmt.Sprint(window, workers), func(t *testing.T) {
				failed := newCaller(t, client.Config{Base: silent(quotatest.FixedFromFirst, 35, window)}).export(t.Context(), workers, 350, "k")
				wantBetween(t, "failed", failed, 0, 3)
				wantBetween(t, "time", sinceStart(), 9*window, 15*window+80*time.Second)
			})
		}
	}
}
