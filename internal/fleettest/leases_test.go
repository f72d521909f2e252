package fleettest_test

import (
	"testing"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/quotatest"
)

// To the others, a process that has lost the store for good is a dead one.

func TestTheSlotOfADeadProcessExpires(t *testing.T) {
	inFleet(t, roomy, client.Config{Provider: oneSlot}, func(f *fleet) {
		dead, live := f.start(), f.start()
		if _, err := dead.hold(f.Context()); err != nil {
			f.Fatal(err)
		}
		dead.Set(down)
		expectBetween(f, "the wait", timed(func() { expect(f, "error", live.get(inReport), nil) }), lease, lease+time.Second)
	})
}

func TestTheRequestsOfADeadProcessExpire(t *testing.T) {
	const latency = 5 * time.Minute
	server := quotatest.Config{Limit: 10, Window: time.Hour, Latency: latency}
	inFleet(t, server, client.Config{Budget: quota.Budget{MaxConcurrent: 2, PerDay: 3}}, func(f *fleet) {
		dead, live := f.start(), f.start()
		go work(f.Context(), []*process{dead}, 2, time.Minute)
		time.Sleep(20 * time.Second)
		dead.Set(down)
		expectBetween(f, "the wait", timed(func() { live.spend(1) })-latency, lease/2, lease+time.Second)
		expect(f, "window", limitIn(f.T, live.get(noWaits)).Window, "day") // What it sent stays spent.
	})
}

func TestALiveProcessKeepsItsSlotThroughALongCall(t *testing.T) {
	const latency = 10 * time.Minute
	inFleet(t, quotatest.Config{Latency: latency}, client.Config{Provider: oneSlot}, func(f *fleet) {
		slow, other := f.start(), f.start()
		go func() { expect(f, "the long call", slow.get(inReport), nil) }()
		for range 99 {
			time.Sleep(latency / 100)
			_, err := other.hold(noWaits)
			expect(f, "reason", limitIn(f.T, err).Reason, quota.ReasonLane)
		}
		expect(f, "the next call", other.get(inReport), nil)
		expect(f, "most at once", f.server.Counts().Peak, 1)
	})
}
