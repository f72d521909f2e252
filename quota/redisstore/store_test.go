package redisstore_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/internal/storetest"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/quotatest"
	"github.com/headroom/headroom/quota/redisstore"
)

const countKey = "headroom:{@" + storetest.Host + "}:count"

// A deployment is a server, a Cluster or a Sentinel set-up.
type deployment interface{ Client() redis.UniversalClient }

func open(d deployment) *redisstore.Store {
	return redisstore.New(d.Client(), redisstore.Config{})
}

func count(t *testing.T, store quota.Store) {
	t.Helper()
	if err := storetest.Count(t.Context(), store, 0); err != nil {
		t.Fatal(err)
	}
}

func TestConforms(t *testing.T) {
	for name, start := range map[string]func(*testing.T) deployment{
		"miniredis": func(t *testing.T) deployment { return redistest.StartMini(t) },
		"redis":     func(t *testing.T) deployment { return redistest.StartReal(t) },
		"cluster":   func(t *testing.T) deployment { return redistest.StartCluster(t) },
		"sentinel":  func(t *testing.T) deployment { return redistest.StartSentinel(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := start(t)
			if err := quotatest.TestStore(t.Context(), func() (quota.Store, error) { return open(d), nil }); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestPrefixesKeepFleetsApart(t *testing.T) {
	server := redistest.Start(t)
	other := redisstore.New(server.Client(), redisstore.Config{Prefix: "other:"})
	count(t, open(server))
	count(t, other)
	storetest.ExpectCount(t, other, 1)
}

// tries counts the calls of change in one update, each of which is a round trip.
func tries(t *testing.T, store quota.Store) (calls int, last time.Time) {
	t.Helper()
	err := store.Update(t.Context(), storetest.Host, []string{"a", "b"}, func(now time.Time, records []quota.Record) error {
		calls, last = calls+1, now
		records[0] = quota.Record{Data: []byte(now.String()), TTL: time.Hour}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return calls, last
}

func TestUncontendedUpdateIsOneRoundTrip(t *testing.T) {
	const updates = 100
	store, total := open(redistest.Start(t)), 0
	var previous time.Time
	for range updates {
		calls, now := tries(t, store)
		if now.Before(previous) {
			t.Errorf("the time went back from %v to %v", previous, now)
		}
		total, previous = total+calls, now
	}
	// A stall of the test's machine makes a guessed time too old, now and then.
	if total > updates*11/10 {
		t.Errorf("%d updates took %d round trips", updates, total)
	}
}

func TestTimeIsTheServers(t *testing.T) {
	server := miniredis.RunT(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer client.Close()
	store := redisstore.New(client, redisstore.Config{})
	for _, skew := range []time.Duration{time.Hour, -time.Hour, 24 * time.Hour} {
		start := time.Now()
		want := start.Add(skew).Truncate(time.Microsecond)
		server.SetTime(want)
		if _, now := tries(t, store); now.Before(want) || now.Sub(want) > time.Since(start) {
			t.Errorf("change got the time %v, want %v", now, want)
		}
	}
}

func TestValuesThatOthersLeft(t *testing.T) {
	server := redistest.Start(t)
	client, store := server.Client(), open(server)

	client.Set(t.Context(), countKey, "", 0)
	if got := storetest.Get(t, store, "count"); got == nil || len(got) > 0 {
		t.Errorf("an empty value was read as %#v", got)
	}

	client.Del(t.Context(), countKey)
	client.LPush(t.Context(), countKey, "a list")
	if got := storetest.Get(t, store, "count"); string(got) != "WRONGTYPE" {
		t.Errorf("a list was read as %q", got)
	}
}

func TestCrowdLosesNoUpdate(t *testing.T) {
	const handles, updates = 24, 10
	server := redistest.Start(t)
	var workers sync.WaitGroup
	for range handles {
		store := open(server)
		workers.Go(func() {
			for range updates {
				if err := storetest.Count(t.Context(), store, 0); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
	storetest.ExpectCount(t, open(server), handles*updates)
}

// Without turns, the slow update would find the record changed on every try.
func TestSlowUpdateIsNotStarved(t *testing.T) {
	server := redistest.Start(t)
	quick, slow := open(server), open(server)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	var finished atomic.Bool
	var worker sync.WaitGroup
	total := 0
	worker.Go(func() {
		for !finished.Load() && storetest.Count(ctx, quick, 0) == nil {
			total++
		}
	})
	const slowUpdates = 3
	for range slowUpdates {
		if err := storetest.Count(ctx, slow, 60*time.Millisecond); err != nil {
			t.Error(err)
		}
	}
	finished.Store(true)
	worker.Wait()
	storetest.ExpectCount(t, slow, total+slowUpdates)
}

func TestAbandonedTurnLapses(t *testing.T) {
	server := redistest.Start(t)
	client, rival := server.Client(), open(server)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// The rival makes the update lose twice, and it gives up holding the turn.
	calls := 0
	_ = open(server).Update(ctx, storetest.Host, []string{"count"}, func(time.Time, []quota.Record) error {
		if calls++; calls <= 2 {
			count(t, rival)
			time.Sleep(200 * time.Millisecond) // A slow try claims a long turn.
			return nil
		}
		if ttl := client.PTTL(t.Context(), countKey+"/turn").Val(); ttl <= 0 || ttl > time.Second {
			t.Errorf("the turn has TTL %v", ttl)
		}
		cancel()
		return nil
	})
	count(t, rival)
	storetest.ExpectCount(t, rival, 3)
	if keys := client.Keys(t.Context(), "*").Val(); len(keys) != 1 {
		t.Errorf("got keys %q, want the record alone", keys)
	}
}

func BenchmarkUpdate(b *testing.B) {
	storetest.Benchmark(b, open(redistest.StartReal(b)))
}

func BenchmarkContention(b *testing.B) {
	server := redistest.StartReal(b)
	b.ResetTimer()
	storetest.BenchmarkContention(b, 24, func() quota.Store { return open(server) })
}
