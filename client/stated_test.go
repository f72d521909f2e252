package client_test

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota/quotatest"
)

// limiting answers one request at a time, given the time since the test began.
func limiting(decide func(now time.Duration) answer) http.RoundTripper {
	var mu sync.Mutex
	return answering(func(*http.Request) answer {
		mu.Lock()
		defer mu.Unlock()
		return decide(sinceStart()).after(time.Millisecond)
	})
}

// sternCounter is a sliding counter that names a whole window's wait in every
// refusal. Its windows begin at a phase, and their ends are rounded down.
func sternCounter(limit int, window, phase time.Duration) http.RoundTripper {
	spent := map[time.Duration]int{}
	return limiting(func(now time.Duration) answer {
		began := (now - phase + window).Truncate(window) + phase - window
		left := limit - spent[began] - int(math.Round(float64(spent[began-window])*(1-float64(now-began)/float64(window))))
		reset := int(testStart.Add(began + window).Unix())
		if left < 1 {
			return counted(limit, 0, reset).withStatus(429).withHeader("Retry-After", strconv.Itoa(int(window.Seconds())))
		}
		spent[began]++
		return counted(limit, left-1, reset)
	})
}

func TestSlidingCounterThatNamesAWholeWindowIsUsedAtAnyPhase(t *testing.T) {
	const limit, windows = 30, 12
	for _, window := range []time.Duration{4 * time.Second, 20 * time.Second, time.Minute} {
		for phase := time.Duration(0); phase < time.Second; phase += 110 * time.Millisecond {
			runInBubble(t, fmt.Sprint(window, phase), func(t *testing.T) {
				c := newCaller(t, client.Config{Base: sternCounter(limit, window, window-phase)})
				wantEqual(t, "failed", c.export(t.Context(), 6, limit*windows, "k"), 0)
				wantBetween(t, "windows", float64(sinceStart())/float64(window), windows-1, windows*1.25)
			})
		}
	}
}

// exactBucket sends no counts, and gives its wait both rounded up and exactly.
func exactBucket(burst int, each time.Duration) http.RoundTripper {
	var fullAt time.Duration
	return limiting(func(now time.Duration) answer {
		if wait := fullAt - now - each*time.Duration(burst-1); wait > 0 {
			return answerWith(429, "Retry-After", fmt.Sprint(math.Ceil(wait.Seconds())), "X-Retry-In", wait.String())
		}
		fullAt = max(fullAt, now) + each
		return answerWith(200)
	})
}

func TestExactWaitsFindABucketsRate(t *testing.T) {
	const calls = 300
	for _, each := range []time.Duration{70 * time.Millisecond, 430 * time.Millisecond, 1700 * time.Millisecond} {
		for _, workers := range []int{3, 20} {
			runInBubble(t, fmt.Sprint(each, workers), func(t *testing.T) {
				const burst = 50
				c := newCaller(t, client.Config{Base: exactBucket(burst, each)})
				wantEqual(t, "failed", c.export(t.Context(), workers, calls, "k"), 0)
				wantBetween(t, "time over the least", float64(sinceStart())/float64(each*(calls-burst)), 1, 1.1)
			})
		}
	}
}

func TestRetriesKeepToABucketThatIsVeryFastOrVerySlow(t *testing.T) {
	failed := 0
	for _, each := range []time.Duration{30 * time.Millisecond, 18 * time.Second, 25 * time.Second} {
		for _, workers := range []int{3, 20, 64} {
			for _, burst := range []int{10, 50} {
				runInBubble(t, fmt.Sprint(each, workers, burst), func(t *testing.T) {
					c := newCaller(t, client.Config{Base: exactBucket(burst, each)})
					failed += c.export(t.Context(), workers, 300, "k")
				})
			}
		}
	}
	wantBetween(t, "failed in all the jobs", failed, 0, 2)
}

func TestHiddenWindowOfSecondsIsNotPaddedForEver(t *testing.T) {
	const limit, windows = 45, 20
	for _, window := range []time.Duration{5 * time.Second, 8 * time.Second, 12 * time.Second} {
		runInBubble(t, fmt.Sprint(window), func(t *testing.T) {
			api := quotatest.New(quotatest.Config{
				Limit: limit, Window: window, Algorithm: quotatest.SlidingLog, Headers: quotatest.NoHeaders, Latency: 12 * time.Millisecond,
			})
			wantEqual(t, "failed", newCaller(t, client.Config{Base: api}).export(t.Context(), 1, limit*windows, "k"), 0)
			wantBetween(t, "windows", float64(sinceStart())/float64(window), windows-1, windows*1.05)
		})
	}
}

// One or two refusals could be strays, and teach no pace.
func TestRetriesOfAFewWorkersAreNotSpentOnAnEmptyBucket(t *testing.T) {
	for _, retryAfter := range []quotatest.RetryAfterStyle{0, quotatest.RetryAfterAbsent} {
		for _, workers := range []int{2, 3, 4} {
			for _, window := range []time.Duration{9 * time.Second, 33 * time.Second} {
				runInBubble(t, fmt.Sprint(retryAfter, workers, window), func(t *testing.T) {
					api := quotatest.New(quotatest.Config{
						Limit: 70, Window: window, Algorithm: quotatest.TokenBucket,
						Headers: quotatest.NoHeaders, RetryAfter: retryAfter, Latency: 4 * time.Millisecond,
					})
					wantEqual(t, "failed", newCaller(t, client.Config{Base: api}).export(t.Context(), workers, 200, "k"), 0)
				})
			}
		}
	}
}

// The first window shows too low a limit, so tests are served: each may have been the last of the quota.
func TestCrowdDoesNotFollowAServedTestIntoALongWindow(t *testing.T) {
	const limit, workers = 500, 64
	refusals := 0
	for _, spent := range []int{3, 60} {
		for _, latency := range []time.Duration{40 * time.Millisecond, 2 * time.Second} {
			runInBubble(t, fmt.Sprint(spent, latency), func(t *testing.T) {
				time.Sleep(7777 * time.Millisecond)
				api := quotatest.New(quotatest.Config{Limit: limit, Window: time.Hour, Headers: quotatest.NoHeaders, Latency: latency})
				api.Spend("k", spent)
				wantEqual(t, "failed", newCaller(t, client.Config{Base: api}).export(t.Context(), workers, limit*8, "k"), 0)
				refusals += api.Counts().Refused
			})
		}
	}
	wantBetween(t, "refusals in the four jobs", refusals, 4, 5*workers)
}
