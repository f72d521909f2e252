package client_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota/quotatest"
)

// hiddenBucket allows so many requests a minute, and sends no counts.
func hiddenBucket(limit int, retryAfter quotatest.RetryAfterStyle) *quotatest.Server {
	return quotatest.New(quotatest.Config{
		Limit: limit, Window: time.Minute, Algorithm: quotatest.TokenBucket, Headers: quotatest.NoHeaders,
		RetryAfter: retryAfter, Latency: 90 * time.Millisecond, Jitter: 30 * time.Millisecond,
	})
}

// forHiddenBuckets runs a test for each of a few buckets.
func forHiddenBuckets(t *testing.T, test func(t *testing.T, limit int, retryAfter quotatest.RetryAfterStyle)) {
	for _, retryAfter := range []quotatest.RetryAfterStyle{quotatest.RetryAfterExact, quotatest.RetryAfterAbsent} {
		for _, limit := range []int{42, 66, 140} {
			runInBubble(t, fmt.Sprint(retryAfter, limit), func(t *testing.T) { test(t, limit, retryAfter) })
		}
	}
}

// apart sends users' calls to one server, and the rest to another.
func apart(users, rest http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Path == "/user" {
			return users.RoundTrip(req)
		}
		return rest.RoundTrip(req)
	})
}

// batchBesideUsers makes n Background calls while users come at random on another route.
// It returns how many calls failed, and the longest that a user's took.
func (c *caller) batchBesideUsers(n, usersAMinute int) (failed int, longest time.Duration) {
	var mu sync.Mutex
	var users sync.WaitGroup
	done := make(chan int)
	go func() { done <- c.export(client.Background(c.t.Context()), 16, n, "k") }()
	for random := rand.New(rand.NewPCG(uint64(n), 0)); ; {
		select {
		case lost := <-done:
			users.Wait()
			return failed + lost, longest
		case <-time.After(time.Duration(random.ExpFloat64() * float64(time.Minute) / float64(usersAMinute))):
		}
		users.Go(func() {
			r := c.get(c.t.Context(), "k", "/user")
			mu.Lock()
			defer mu.Unlock()
			if longest = max(longest, r.took); r.err != nil {
				failed++
			}
		})
	}
}

func TestUsersAndBatchShareAHiddenLimit(t *testing.T) {
	for _, percent := range []int{10, 40} {
		t.Run(strconv.Itoa(percent), func(t *testing.T) {
			forHiddenBuckets(t, func(t *testing.T, limit int, retryAfter quotatest.RetryAfterStyle) {
				api := hiddenBucket(limit, retryAfter)
				failed, longest := newCaller(t, client.Config{Base: api}).batchBesideUsers(5*limit, limit*percent/100)
				wantBetween(t, "failed", failed, 0, 2)
				wantBetween(t, "a user's longest call", longest, 0, 2*time.Minute)
				wantBetween(t, "share of the quota used", float64(api.Counts().Served-limit)/float64(limit)/sinceStart().Minutes(), 0.9, 1)
			})
		})
	}
}

func TestStraysOnABusyRouteDoNotSpreadAnothersPace(t *testing.T) {
	for _, times := range []int{2, 7} {
		t.Run(strconv.Itoa(times), func(t *testing.T) {
			forHiddenBuckets(t, func(t *testing.T, limit int, retryAfter quotatest.RetryAfterStyle) {
				var calls atomic.Int64
				unlimited := answering(func(*http.Request) answer {
					if calls.Add(1)%190 == 0 {
						return answerWith(429, "Retry-After", "1")
					}
					return answerWith(200)
				})
				c := newCaller(t, client.Config{Base: apart(unlimited, hiddenBucket(limit, retryAfter))})
				_, longest := c.batchBesideUsers(4*limit, times*limit)
				wantBetween(t, "a user's longest call", longest, 0, 30*time.Second)
				wantBetween(t, "minutes", sinceStart().Minutes(), 2.9, 3.3)
			})
		})
	}
}

func TestUnansweredCallsOnAnotherRouteDoNotStarveRetries(t *testing.T) {
	forHiddenBuckets(t, func(t *testing.T, limit int, retryAfter quotatest.RetryAfterStyle) {
		c := newCaller(t, client.Config{Base: apart(answerWith(200).after(time.Hour), hiddenBucket(limit, retryAfter))})
		ctx, stop := context.WithCancel(t.Context())
		var users sync.WaitGroup
		users.Go(func() {
			time.Sleep(time.Second)
			for ctx.Err() == nil {
				brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
				c.get(brief, "k", "/user")
				<-brief.Done()
				cancel()
			}
		})
		c.export(t.Context(), 16, 3*limit, "k")
		stop()
		users.Wait()
		wantBetween(t, "minutes", sinceStart().Minutes(), 1.9, 2.3)
	})
}

func TestRoutesWithHiddenLimitsOfTheirOwnEachUseTheirs(t *testing.T) {
	forHiddenBuckets(t, func(t *testing.T, limit int, retryAfter quotatest.RetryAfterStyle) {
		c := newCaller(t, client.Config{Base: apart(hiddenBucket(3*limit, retryAfter), hiddenBucket(limit, retryAfter))})
		var batch sync.WaitGroup
		batch.Go(func() { c.export(client.Background(t.Context()), 24, 5*limit, "k") })
		inParallel(24, 15*limit, func(int) { c.get(t.Context(), "k", "/user") })
		batch.Wait()
		wantBetween(t, "minutes", sinceStart().Minutes(), 3.9, 4.6)
	})
}
