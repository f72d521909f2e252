package client_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota/quotatest"
)

func TestOutageInFrontOfTheLimiterSpendsNoQuota(t *testing.T) {
	for name, failure := range map[string]answer{"502": answerWith(502), "503": answerWith(503), "reset": {err: errLostMidway}} {
		t.Run(name, func(t *testing.T) {
			withAndWithout(t, client.Loso(), func(t *testing.T, p client.Provider) {
				api := quotatest.Loso(quotatest.Config{DailyLimit: 500, Latency: usualLatency})
				var down atomic.Bool
				c := newCaller(t, client.Config{Provider: p, Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
					if down.Load() {
						return failure.after(usualLatency).RoundTrip(req)
					}
					return api.RoundTrip(req)
				})})
				c.mustGet(t.Context(), "k", "/")
				down.Store(true)
				c.export(t.Context(), 32, 600, "k")
				down.Store(false)
				time.Sleep(time.Hour)
				c.mustGet(t.Context(), "k", "/") // The server has counted one request today.
			})
		})
	}
}

func TestThreeBare503sDoNotCostTheHour(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCaller(t, client.Config{Base: newScript(counted(1000, 3, 3000), answerWith(503), answerWith(503), answerWith(503), counted(1000, 2, 2990))})
		c.mustGet(t.Context(), "k", "/")
		wantBetween(t, "took", c.mustGet(t.Context(), "k", "/"), 0, 2*time.Minute)
	})
}

func TestCancelledCallsInFlightDoNotLockTheDay(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		api := quotatest.Loso(quotatest.Config{Limit: 1000, DailyLimit: 100, Latency: usualLatency})
		c := newCaller(t, client.Config{Base: api})
		c.mustGet(t.Context(), "k", "/")
		for range 120 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			c.get(ctx, "k", "/")
			cancel()
		}
		time.Sleep(time.Hour)
		c.mustGet(t.Context(), "k", "/")
	})
}
