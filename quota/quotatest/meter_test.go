package quotatest_test

import (
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/headroom/headroom/quota/quotatest"
)

var algorithms = map[string]quotatest.Algorithm{
	"FixedOnClock":   quotatest.FixedOnClock,
	"FixedFromFirst": quotatest.FixedFromFirst,
	"SlidingLog":     quotatest.SlidingLog,
	"SlidingCounter": quotatest.SlidingCounter,
	"TokenBucket":    quotatest.TokenBucket,
}

// Of ten a minute, four are spent at 0:20, and all that is left at 0:50, 1:10 and 1:30.
func TestAlgorithms(t *testing.T) {
	type step struct {
		served            int
		reset, retryAfter string
	}
	for name, steps := range map[string][3]step{
		"FixedOnClock":   {{6, "10", "10"}, {10, "50", "50"}, {0, "30", "30"}},
		"FixedFromFirst": {{6, "30", "30"}, {0, "10", "10"}, {10, "60", "60"}},
		"SlidingLog":     {{6, "30", "30"}, {0, "10", "10"}, {4, "20", "20"}},
		"SlidingCounter": {{6, "10", "16"}, {1, "50", "2"}, {4, "30", "6"}},
		"TokenBucket":    {{10, "60", "6"}, {3, "58", "4"}, {3, "56", "2"}},
	} {
		inBubble(t, name, func(t *testing.T) {
			api := quotatest.New(quotatest.Config{Limit: 10, Algorithm: algorithms[name]})
			time.Sleep(20 * time.Second)
			api.Spend("a", 4)
			time.Sleep(30 * time.Second)
			for _, want := range steps {
				n, refusal := drain(t, api, "a")
				equal(t, "served", n, want.served)
				refusal.trio(usual, "10", "0", want.reset).has("Retry-After", want.retryAfter)
				time.Sleep(20 * time.Second)
			}
		})
	}
}

func TestEveryAlgorithmTellsTheTruth(t *testing.T) {
	for name, algorithm := range algorithms {
		inBubble(t, name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 2))
			for _, limit := range []int{1, 2, 7, 30} {
				api := quotatest.New(quotatest.Config{Limit: limit, Window: 47 * time.Second, Algorithm: algorithm})
				for range 30 {
					time.Sleep(time.Duration(rng.Int64N(int64(100 * time.Second))))
					remaining, _ := strconv.Atoi(get(t, api, "a").Header.Get(usual + "Remaining"))
					n, refusal := drain(t, api, "a")
					equal(t, "served after Remaining", n, remaining)
					wait, _ := strconv.Atoi(refusal.Header.Get("Retry-After"))
					time.Sleep(time.Duration(wait-1) * time.Second)
					get(t, api, "a").is(http.StatusTooManyRequests)
					time.Sleep(time.Second)
					get(t, api, "a").is(http.StatusOK)
				}
			}
		})
	}
}

func TestHugeFigures(t *testing.T) {
	inBubble(t, "a sliding counter does not overflow", func(t *testing.T) {
		api := quotatest.New(quotatest.Config{Limit: 1e9, Window: 24 * time.Hour, Algorithm: quotatest.SlidingCounter})
		api.Spend("a", math.MaxInt)
		time.Sleep(36 * time.Hour)
		get(t, api, "a").has(usual+"Remaining", "499999999")
	})
	inBubble(t, "Spend stops at zero in each window", func(t *testing.T) {
		api := quotatest.Loso(quotatest.Config{})
		api.Spend("a", 9000)
		get(t, api, "a").is(429).has(usual+"Remaining", "0").has(usual+"Daily-Remaining", "1000")
		equal(t, "counts", api.Counts(), quotatest.Counts{Refused: 1, Peak: 1})
	})
}

// Each case is a refusal 2.9 s before the minute ends.
func TestHeaders(t *testing.T) {
	type want map[string]string
	const reset, retry = usual + "Reset", "Retry-After"
	for name, tc := range map[string]struct {
		config quotatest.Config
		want   want
	}{
		"rounded up":     {quotatest.Config{}, want{reset: "3", retry: "3", "Content-Type": "application/problem+json"}},
		"rounded down":   {quotatest.Config{RoundDown: true}, want{reset: "2", retry: "2"}},
		"constant reset": {quotatest.Config{ConstantReset: true}, want{reset: "60", retry: "3"}},
		"short":          {quotatest.Config{RetryAfter: quotatest.RetryAfterShort}, want{reset: "3", retry: "2"}},
		"absent":         {quotatest.Config{RetryAfter: quotatest.RetryAfterAbsent}, want{reset: "3", retry: ""}},
		"none":           {quotatest.Config{Headers: quotatest.NoHeaders}, want{reset: "", retry: "3"}},
		"epoch":          {quotatest.Config{Headers: quotatest.EpochHeaders}, want{reset: "946684860"}},
		"epoch rounded up": {
			quotatest.Config{Headers: quotatest.EpochHeaders, Algorithm: quotatest.FixedFromFirst},
			want{reset: "946684918"},
		},
		"skewed": {
			quotatest.Config{Headers: quotatest.EpochHeaders, ClockSkew: 30 * time.Second},
			want{reset: "946684920", retry: "33", "Date": "Sat, 01 Jan 2000 00:01:27 GMT"},
		},
		"IETF": {quotatest.Config{Headers: quotatest.IETFHeaders, DailyLimit: 100}, want{
			reset:              "",
			"RateLimit":        `"default";r=0;t=3, "day";r=40;t=86343`,
			"RateLimit-Policy": `"default";q=60;w=60, "day";q=100;w=86400`,
		}},
	} {
		inBubble(t, name, func(t *testing.T) {
			time.Sleep(57100 * time.Millisecond)
			_, refusal := drain(t, quotatest.New(tc.config), "a")
			for header, value := range tc.want {
				refusal.has(header, value)
			}
		})
	}
}
