package redisstore

import (
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// cacheSize bounds the records remembered. Forgetting one costs its next
	// update a second round trip.
	cacheSize = 10_000
	// maxClockLag is how far a guessed time may trail the server's. A guess
	// trails by a round trip; this allows for that within a region, and is small
	// beside any rate limit's window.
	maxClockLag = 50 * time.Millisecond
)

// A clock is the server's time, and the local time when it arrived.
type clock struct{ server, local time.Time }

// now errs on the early side, by the time that the reply spent in transit.
func (c clock) now() time.Time {
	return c.server.Add(time.Since(c.local))
}

// A sighting is a record as it was last seen. It has its own clock because the
// nodes of a Cluster each have theirs, and so that the time guessed for a record
// is never earlier than the time at which it was written.
type sighting struct {
	data  []byte
	clock clock
}

// A cache holds what the next guess is made from. It may be wrong in any way.
type cache struct {
	records *lru.Cache[string, sighting]
	latest  atomic.Pointer[clock]
}

func newCache() *cache {
	records, _ := lru.New[string, sighting](cacheSize) // It fails only on a size below one.
	c := &cache{records: records}
	now := time.Now()
	c.latest.Store(&clock{server: now.Round(0), local: now})
	return c
}

// guess takes a record that it has not seen to be absent.
func (c *cache) guess(keys []string) (now time.Time, records [][]byte) {
	records = make([][]byte, len(keys))
	for i, key := range keys {
		if seen, ok := c.records.Get(key); ok {
			records[i] = seen.data
			if at := seen.clock.now(); at.After(now) {
				now = at
			}
		}
	}
	if now.IsZero() {
		now = c.latest.Load().now()
	}
	return now, records
}

func (c *cache) remember(keys []string, records [][]byte, at clock) {
	c.latest.Store(&at)
	for i, key := range keys {
		c.records.Add(key, sighting{records[i], at})
	}
}
