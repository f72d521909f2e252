package client_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/quotatest"
)

// A job is disturbed in every way at once, with pauses long enough for its keys
// to be forgotten. Nothing stays in flight, and its budget holds.
func TestAJobInUpheavalLeavesNothingBehind(t *testing.T) {
	const calls, budget = 600, 450
	for name, config := range map[string]client.Config{
		"plain":         {},
		"host left out": {Hosts: []string{"other.test"}},
		"budget":        {Budget: quota.Budget{PerDay: budget}},
	} {
		for seed := range uint64(4) {
			runInBubble(t, fmt.Sprint(name, " ", seed), func(t *testing.T) {
				var rolls, sent atomic.Uint64
				roll := func(n int) int { return rand.New(rand.NewPCG(seed, rolls.Add(1))).IntN(n) }
				api := quotatest.New(quotatest.Config{Limit: 400, Latency: 2 * time.Millisecond, Faults: quotatest.Faults{Drops: 0.02, Errors: 0.02}, Seed: seed})
				config.Provider.Lanes = []client.Lane{{Name: "reports", Max: 2}}
				config.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
					sent.Add(1)
					switch roll(100) {
					case 0:
						panic(http.ErrAbortHandler)
					case 1:
						return answerWith(http.StatusServiceUnavailable, "Retry-After", "300").RoundTrip(req)
					}
					return api.RoundTrip(req)
				})
				config.OnEvent = func(client.Event) {
					if roll(20) == 0 {
						panic(http.ErrAbortHandler)
					}
				}
				c := newCaller(t, config)
				inParallel(16, calls, func(i int) { c.getDisturbed(strconv.Itoa(i%int(1+seed%2)), "/"+string(rune('a'+i%6)), roll(40)) })
				c.wantIdle()
				if config.Budget.PerDay > 0 {
					wantBetween(t, "requests", int(sent.Load()), budget/2, budget)
				}
				time.Sleep(11 * time.Hour)
				wantEqual(t, "keys after midnight", len(c.Status()), 0)
			})
		}
	}
}

// getDisturbed makes a call, which the first few values of how disturb each in its own way.
func (c *caller) getDisturbed(key, path string, how int) {
	defer func() {
		if got := recover(); got != nil && got != http.ErrAbortHandler { //nolint:errorlint // It is a panic's value.
			c.t.Errorf("panic: %v", got)
		}
	}()
	ctx, cancel := context.WithCancel(c.t.Context())
	defer cancel()
	switch how {
	case 0, 1, 2:
		time.AfterFunc(time.Duration(how)*time.Millisecond, cancel)
	case 3:
		c.Status()
	case 4:
		time.Sleep(5 * time.Minute)
	case 5:
		if held, release, err := c.Hold(newRequest(ctx, http.MethodGet, key, path, nil), "reports"); err == nil {
			defer release()
			ctx = held
		}
	case 6, 7, 8:
		ctx = client.Background(ctx)
	}
	c.get(ctx, key, path)
}
