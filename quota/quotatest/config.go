package quotatest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"
)

// Config describes a fake API. A zero field takes the provider's figure under
// [Loso], [Localeo] and [Lumirank], and otherwise the default given here.
//
// Functions and the Handler are called concurrently, except for OnRequest.
type Config struct {
	// Limit is the number of requests allowed in each Window. Zero means 60.
	Limit int
	// Window is the time over which Limit applies. Zero means a minute.
	Window time.Duration
	// DailyLimit is a second limit, which resets at 00:00 UTC. Zero means none,
	// and a negative number turns off a provider's.
	DailyLimit int
	// Algorithm is how Limit is counted. Zero means [FixedOnClock].
	Algorithm Algorithm
	// PerSecond limits each IP address, in bursts of up to Burst. No header
	// shows this limit. Zero means none, and a negative number turns off a
	// provider's. In-memory requests all come from one address.
	PerSecond float64
	// Burst goes with PerSecond. Zero means 1.
	Burst int

	// Headers is how replies report the count. Zero means [RelativeHeaders].
	Headers HeaderStyle
	// RoundDown rounds resets and Retry-After down to whole seconds, not up.
	RoundDown bool
	// ConstantReset reports the whole Window as the reset, whatever is left of it.
	ConstantReset bool
	// RetryAfter is what a 429 says about when to return. Zero means the truth.
	RetryAfter RetryAfterStyle

	// Latency is the time of a round trip: half before the request is counted
	// and half after.
	Latency time.Duration
	// Jitter adds up to this much to a round trip, drawn apart for each half,
	// so that requests and replies overtake each other.
	Jitter time.Duration
	// ClockSkew is how far the server's clock is ahead of the caller's. It moves
	// Date, epoch resets, and windows that follow the clock.
	ClockSkew time.Duration
	// Faults makes some requests fail.
	Faults Faults
	// Seed fixes the sequence of jitter and faults.
	Seed uint64

	// Account names the account, or brand, of a key. The keys of one account
	// share their limits. Nil gives each key its own.
	Account func(key string) string
	// Unauthorized picks the keys that get a 401. Nil accepts every key.
	Unauthorized func(key string) bool
	// Cache puts a response cache in front of the limiter.
	Cache Cache
	// Reports caps the slow requests that an account runs at once.
	Reports Reports

	// Handler answers the requests that are served. Its reply is buffered. Nil
	// answers {} to all.
	Handler http.Handler
	// OnRequest is told of each request that reached the server, before the
	// reply travels back. Calls come one at a time, so it needs no lock of its
	// own and must not sleep.
	OnRequest func(Event)
}

// An Algorithm is a way to count requests against a limit.
type Algorithm int

// The algorithms. Each says what its reported reset is.
const (
	// FixedOnClock returns all quota at each multiple of Window in UTC, which is
	// its reset.
	FixedOnClock Algorithm = iota + 1
	// FixedFromFirst returns all quota one Window after the request that opened
	// the window, which is its reset.
	FixedFromFirst
	// SlidingLog returns each request one Window after it was made. Its reset is
	// the return of the oldest.
	SlidingLog
	// SlidingCounter counts windows on the clock, and adds the share of the
	// previous one that still overlaps. Its reset is the end of the current
	// window, when quota only begins to trickle back.
	SlidingCounter
	// TokenBucket holds Limit tokens and refills evenly over Window, exactly as
	// GCRA does. Its reset is when the bucket is full.
	TokenBucket
)

// A HeaderStyle is a way to report the count.
type HeaderStyle int

// The header styles.
const (
	// RelativeHeaders are X-RateLimit-Limit, -Remaining and -Reset, with the
	// reset in seconds from now, and X-RateLimit-Daily-Limit and -Remaining.
	RelativeHeaders HeaderStyle = iota + 1
	// EpochHeaders are the same with the reset as a Unix time.
	EpochHeaders
	// IETFHeaders are RateLimit and RateLimit-Policy as structured lists, with
	// policies named "default" and "day".
	IETFHeaders
	// NoHeaders keeps the count secret. A 429 still has its Retry-After.
	NoHeaders
)

// A RetryAfterStyle is how truthful the Retry-After header of a 429 is.
type RetryAfterStyle int

// The styles of Retry-After.
const (
	// RetryAfterExact gives the seconds until a request would be served.
	RetryAfterExact RetryAfterStyle = iota
	// RetryAfterShort gives one second less.
	RetryAfterShort
	// RetryAfterAbsent leaves the header out.
	RetryAfterAbsent
)

// Faults are shares, from 0 to 1, of the requests that would have been served.
// Such a request spends quota and does not reach the Handler.
type Faults struct {
	// Errors are answered with 500 or 503, evenly.
	Errors float64
	// Drops have their connection closed with no reply.
	Drops float64
}

// Cache describes a cache of 200 replies to GET requests, by key and URL, that
// holds 10,000 entries. A hit spends no quota, is served even when none is
// left, and has no header that marks it as a hit.
type Cache struct {
	// Match picks the requests to cache. Nil means no cache.
	Match func(*http.Request) bool
	// TTL is how long a reply is kept. Match requires it.
	TTL time.Duration
	// ReplayHeaders gives a hit the limit headers of the stored reply, now out
	// of date. Otherwise it has none.
	ReplayHeaders bool
}

// Reports describes requests of which an account may run only a few at once.
// One too many spends quota and gets a 429 with no Retry-After.
type Reports struct {
	// Match picks the requests that are reports. Nil means that none is.
	Match func(*http.Request) bool
	// Max is how many may run at once. Zero means 4.
	Max int
	// Duration is how long one runs before it reaches the Handler.
	Duration time.Duration
}

// Validate names each invalid field. The constructors panic with this error,
// so call it first on values that come from outside the program.
func (c Config) Validate() error {
	var errs []error
	require := func(ok bool, field, rule string) {
		if !ok {
			errs = append(errs, fmt.Errorf("quotatest: Config.%s must %s", field, rule))
		}
	}
	const unsigned, share = "not be negative", "be from 0 to 1"
	c = c.withDefaults()
	require(c.Limit > 0, "Limit", unsigned)
	require(c.Window > 0, "Window", unsigned)
	require(c.Algorithm >= FixedOnClock && c.Algorithm <= TokenBucket, "Algorithm", "be an Algorithm constant")
	require(c.Algorithm != TokenBucket || int64(c.Limit) <= int64(c.Window.Abs()),
		"Limit", "not refill a TokenBucket faster than once a nanosecond")
	require(!math.IsNaN(c.PerSecond) && !math.IsInf(c.PerSecond, 0), "PerSecond", "be a finite number")
	require(c.Burst > 0, "Burst", unsigned)
	require(c.Headers >= RelativeHeaders && c.Headers <= NoHeaders, "Headers", "be a HeaderStyle constant")
	require(c.RetryAfter >= RetryAfterExact && c.RetryAfter <= RetryAfterAbsent, "RetryAfter", "be a RetryAfterStyle constant")
	require(c.Latency >= 0, "Latency", unsigned)
	require(c.Jitter >= 0, "Jitter", unsigned)
	require(c.Faults.Errors >= 0 && c.Faults.Errors <= 1, "Faults.Errors", share)
	require(c.Faults.Drops >= 0 && c.Faults.Drops <= 1, "Faults.Drops", share)
	require(!(c.Faults.Errors+c.Faults.Drops > 1), "Faults", "add up to at most 1")
	require(c.Cache.Match == nil || c.Cache.TTL > 0, "Cache.TTL", "be positive when Cache.Match is set")
	require(c.Cache.Match != nil || c.Cache.TTL == 0, "Cache.Match", "be set when Cache.TTL is")
	require(c.Reports.Max > 0, "Reports.Max", unsigned)
	require(c.Reports.Duration >= 0, "Reports.Duration", unsigned)
	require(c.Reports.Match != nil || c.Reports.Duration == 0, "Reports.Match", "be set when Reports.Duration is")
	return errors.Join(errs...)
}

func (c Config) withDefaults() Config {
	c.Limit = cmp.Or(c.Limit, 60)
	c.Window = cmp.Or(c.Window, time.Minute)
	c.Algorithm = cmp.Or(c.Algorithm, FixedOnClock)
	c.Burst = cmp.Or(c.Burst, 1)
	c.Headers = cmp.Or(c.Headers, RelativeHeaders)
	c.Reports.Max = cmp.Or(c.Reports.Max, 4)
	if c.Account == nil {
		c.Account = func(key string) string { return key }
	}
	return c
}
