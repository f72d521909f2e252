package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headroom/headroom/quota"
)

const defaultPrefix = "headroom:"

// Config holds a Store's settings. The zero value is ready to use.
type Config struct {
	// Prefix starts every key. Processes share their quota if they use the same
	// one. On a Cluster, braces in it override the hash tag, so leave them out.
	// Empty means "headroom:".
	Prefix string
}

// A Store is a [quota.Store] in Redis. Many goroutines may use it at once.
type Store struct {
	client redis.UniversalClient
	prefix string
	cache  *cache
}

var _ quota.Store = (*Store)(nil)

// New returns a store that uses client. It does not contact the server, and
// never closes client.
func New(client redis.UniversalClient, config Config) *Store {
	return &Store{client: client, prefix: cmp.Or(config.Prefix, defaultPrefix), cache: newCache()}
}

// Update implements [quota.Store]. Its first call of change is on a guess, and
// no result of change, not even an error, counts until Redis has confirmed what
// change was given.
func (s *Store) Update(ctx context.Context, host string, names []string, change func(now time.Time, records []quota.Record) error) error {
	if s.client == nil {
		return errors.New("redisstore: the Redis client is nil")
	}
	keys := s.keys(host, names)
	now, guess := s.cache.guess(keys)
	try := swap{keys: keys, guess: guess, guessedTime: now, turn: firstTurn}
	for ctx.Err() == nil {
		start := time.Now()
		var changeErr error
		try.writes, changeErr = propose(now, try.guess, change)
		reply, err := try.send(ctx, s.client)
		if err != nil {
			return updateError(host, err)
		}
		s.cache.remember(keys, reply.records, reply.clock)
		if reply.outcome == done {
			return changeErr
		}

		try.turn.lose(reply.clock.server, time.Since(start))
		if reply.outcome == behind {
			try.turn.pause(ctx)
		}
		now, try.guess, try.guessedTime = reply.clock.now(), reply.records, time.Time{}
	}
	return updateError(host, ctx.Err())
}

// propose returns what change would write, which is nothing if it fails.
func propose(now time.Time, guess [][]byte, change func(time.Time, []quota.Record) error) ([]quota.Record, error) {
	records := make([]quota.Record, len(guess))
	for i, data := range guess {
		// Other goroutines share these bytes, so an append must copy them.
		records[i].Data = slices.Clip(data)
	}
	err := change(now, records)
	writes := make([]quota.Record, len(records))
	for i, record := range records {
		if err == nil && record.TTL > 0 {
			// The cache needs a copy, and one that is not nil even if empty.
			writes[i] = quota.Record{Data: append([]byte{}, record.Data...), TTL: record.TTL}
		}
	}
	return writes, err
}

func (s *Store) keys(host string, names []string) []string {
	start := s.prefix + "{@" + url.PathEscape(host) + "}:"
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = start + url.PathEscape(name)
	}
	return keys
}

func updateError(host string, err error) error {
	return fmt.Errorf("redisstore: updating records of %q: %w", host, err)
}
