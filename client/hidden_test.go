package client_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota/quotatest"
)

// hiddenLimits show only in their refusals. Each serves hiddenCalls in about a minute.
var hiddenLimits = map[string]quotatest.Config{
	"second":         {Limit: 12, Window: time.Second},
	"sliding log":    {Limit: 48, Window: 4 * time.Second, Algorithm: quotatest.SlidingLog},
	"sliding count":  {Limit: 24, Window: 2 * time.Second, Algorithm: quotatest.SlidingCounter},
	"bucket":         {Limit: 36, Window: 3 * time.Second, Algorithm: quotatest.TokenBucket},
	"even, no burst": {Limit: 1, Window: time.Second / 12, Algorithm: quotatest.TokenBucket},
}

const hiddenCalls = 720

func onHiddenLimits(t *testing.T, workers int, check func(t *testing.T, failed, refused int)) {
	for name, config := range hiddenLimits {
		runInBubble(t, name, func(t *testing.T) {
			config.Headers, config.Latency = quotatest.NoHeaders, 15*time.Millisecond
			api := quotatest.New(config)
			failed := newCaller(t, client.Config{Base: api}).export(t.Context(), workers, hiddenCalls, "k")
			check(t, failed, api.Counts().Refused)
		})
	}
}

func TestHiddenLimitIsLearnedByAnyNumberOfWorkers(t *testing.T) {
	for _, workers := range []int{1, 5, 40} {
		t.Run(fmt.Sprint(workers), func(t *testing.T) {
			onHiddenLimits(t, workers, func(t *testing.T, failed, refused int) {
				wantEqual(t, "failed", failed, 0)
				wantBetween(t, "refused", refused, 1, workers+30)
				wantBetween(t, "time", sinceStart(), 50*time.Second, 2*time.Minute)
			})
		})
	}
}

// All but a few are refused together, so only retries are left to find the limit with.
func TestBurstOnAHiddenLimitEndsInGoodTime(t *testing.T) {
	onHiddenLimits(t, hiddenCalls, func(t *testing.T, failed, _ int) {
		wantBetween(t, "failed", failed, 0, 2)
		wantBetween(t, "time", sinceStart(), 50*time.Second, 4*time.Minute)
	})
}

func TestWorkersAllRefusedWithNoWaitNamedSitOutAMinute(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		api := quotatest.New(quotatest.Config{
			Limit: 1500, Algorithm: quotatest.FixedFromFirst, Headers: quotatest.NoHeaders, RetryAfter: quotatest.RetryAfterAbsent, Latency: usualLatency,
		})
		wantEqual(t, "failed", newCaller(t, client.Config{Base: api}).export(t.Context(), 12, 2500, "k"), 0)
		wantBetween(t, "time", sinceStart(), time.Minute, 2*time.Minute)
	})
}

func TestPaceThatMakesRefusalsNoRarerIsDropped(t *testing.T) {
	for seed := range uint64(4) {
		runInBubble(t, fmt.Sprint(seed), func(t *testing.T) {
			dice := rand.New(rand.NewPCG(seed, 9))
			c := newCaller(t, client.Config{Base: answering(func(*http.Request) answer {
				if dice.IntN(25) == 0 {
					return answerWith(429, "Retry-After", "1").after(usualLatency)
				}
				return answerWith(200).after(usualLatency)
			})})
			c.export(t.Context(), 1, 2000, "k") // With no pace it takes five and a half minutes.
			wantBetween(t, "time", sinceStart(), 0, 11*time.Minute)
		})
	}
}

func TestSteadyFlowIsNotHeldForASlowFirstReply(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		api := quotatest.New(quotatest.Config{Limit: 30, Window: time.Second, Headers: quotatest.NoHeaders, Latency: 3 * time.Second})
		c := newCaller(t, client.Config{Base: api})
		calls := arrive(100, 60*time.Millisecond, func(int) result { return c.get(t.Context(), "k", "/") })
		wantEqual(t, "slowest", slowestOf(calls), 3*time.Second)
		wantEqual(t, "refused", api.Counts().Refused, 0)
	})
}
