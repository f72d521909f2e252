package simulation_test

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/fleettest"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/quotatest"
)

// A sleeper is a machine that can be suspended. Its timers stand still then,
// while the store's clock and the server's windows go on.
type sleeper struct {
	memory    fleettest.Memory
	server    atomic.Pointer[quotatest.Server]
	transport *client.Transport
}

func (s *sleeper) RoundTrip(req *http.Request) (*http.Response, error) {
	return s.server.Load().RoundTrip(req)
}

func (s *sleeper) get(ctx context.Context, t *testing.T) {
	resp, err := s.transport.RoundTrip(newRequest(ctx, http.MethodGet, "/items", 0))
	if err != nil {
		t.Error(err)
		return
	}
	if resp.Body.Close(); resp.StatusCode != http.StatusOK {
		t.Errorf("got %s", resp.Status)
	}
}

func TestAResetIsNoticedAfterASuspension(t *testing.T) {
	cases := map[string]struct {
		server quotatest.Config
		budget quota.Budget
	}{
		"window": {server: quotatest.Config{Limit: 1, Window: time.Hour}},
		"budget": {budget: quota.Budget{PerHour: 1}},
	}
	for name, c := range cases {
		// The shorter suspension leaves the records in the store, and the longer outlasts them.
		for _, asleep := range []time.Duration{time.Hour, 3 * day} {
			for call, within := range map[string]time.Duration{"waiting": time.Minute, "new": 0} {
				t.Run(name+"/"+asleep.String()+"/"+call, func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						if took := resume(t, c.server, c.budget, asleep, call == "waiting"); took > within {
							t.Errorf("the call went %v after the machine woke, want at most %v", took, within)
						}
					})
				})
			}
		}
	}
}

// resume spends the quota, suspends the machine, and returns how long after
// waking the next call ends.
func resume(t *testing.T, server quotatest.Config, budget quota.Budget, asleep time.Duration, waiting bool) time.Duration {
	var s sleeper
	var err error
	s.transport, err = client.NewTransport(client.Config{Base: &s, Budget: budget, Store: s.memory.Connect(fleettest.Health{})})
	if err != nil {
		t.Fatal(err)
	}
	s.server.Store(quotatest.New(server))
	s.get(t.Context(), t)

	var calls sync.WaitGroup
	if waiting {
		calls.Go(func() { s.get(t.Context(), t) })
	}
	time.Sleep(90 * time.Second)
	if served := s.server.Load().Counts().Served; served != 1 {
		t.Errorf("%d calls were served before the reset, want 1", served)
	}
	s.memory.Jump(asleep)
	server.ClockSkew = asleep
	s.server.Store(quotatest.New(server))

	woke := time.Now()
	if !waiting {
		s.get(t.Context(), t)
	}
	calls.Wait()
	return time.Since(woke)
}
