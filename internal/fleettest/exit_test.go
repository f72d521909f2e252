package fleettest_test

import (
	"testing"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/fleettest"
	"github.com/headroom/headroom/quota/quotatest"
)

func TestShortRunsThatCloseLeaveNothingInFlight(t *testing.T) {
	const runs, calls, latency = 20, 3, 30 * ms
	server := quotatest.Config{Limit: 2 * runs * calls, Window: time.Hour, Latency: latency}
	for _, pause := range []time.Duration{0, 21 * ms} { // The second closes during the update.
		inFleet(t, server, client.Config{}, func(f *fleet) {
			for range runs {
				p := f.startAll(1, fleettest.Health{Latency: 5 * ms})[0]
				p.spend(calls)
				time.Sleep(pause)
				p.CloseIdleConnections()
				p.Set(down)
			}
			expect(f, "calls left for the next", f.start().drain(f.Context()), runs*calls)
		})
	}
}

func TestClosingWaitsForNoStoreThatHasNothingToHear(t *testing.T) {
	inFleet(t, roomy, client.Config{}, func(f *fleet) {
		p := f.start()
		p.spend(2)
		time.Sleep(time.Second)
		p.Set(fleettest.Health{Hang: time.Minute})
		expect(f, "the wait with nothing to write", timed(p.CloseIdleConnections), 0)
		p.Set(healthy)
		p.spend(1)
		p.Set(fleettest.Health{Hang: time.Minute})
		expect(f, "the wait for a hung store", timed(p.CloseIdleConnections), storeTimeout)
	})
}
