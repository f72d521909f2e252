package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/didip/tollbooth/v8"
	"github.com/go-chi/httprate"
	"github.com/sethvargo/go-limiter/httplimit"
	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	ulule "github.com/ulule/limiter/v3"
	"github.com/ulule/limiter/v3/drivers/middleware/stdlib"
	"github.com/ulule/limiter/v3/drivers/store/memory"
)

// The job, and the limit that every server is set to.
const (
	calls, workers = 200, 32
	limit, window  = 40, 3 * time.Second
)

// An algorithm is a way to count, with the least time in which it serves the job.
type algorithm struct {
	name  string
	least time.Duration
}

var (
	// The last calls go as the last window opens.
	fixed = algorithm{"fixed window", (calls - 1) / limit * window}
	// A full bucket goes at once, and the rest as it refills.
	bucket = algorithm{"bucket", (calls - limit) * window / limit}
	// After the first window quota only trickles back, so the last window is
	// needed too, until under half a request of the one before it still counts.
	sliding = algorithm{"sliding counter", calls*window/limit - window/limit/2}
)

// A target is the most that headroom may be refused, as a share of the calls,
// and may take, as a multiple of the least time. No call may fail.
type target struct{ refused, time float64 }

var (
	withHeaders = target{0.02, 1.25}
	blind       = target{0.20, 1.5}
)

// A starter starts a server on loopback.
type starter func(context.Context) (origin string, stop func(), err error)

type limiter struct {
	name      string
	algorithm algorithm
	target    target
	start     starter
}

var limiters = []limiter{
	{"httprate", sliding, withHeaders, inProcess(newHTTPRate)},
	{"ulule", fixed, withHeaders, inProcess(newUlule)},
	{"throttled", bucket, withHeaders, inProcess(newThrottled)},
	{"go-limiter", fixed, withHeaders, inProcess(newGoLimiter)},
	{"tollbooth", bucket, withHeaders, inProcess(newTollbooth)},
	{"express-legacy", fixed, withHeaders, node("legacy")},
	{"express-draft-6", fixed, withHeaders, node("draft-6")},
	{"express-draft-7", fixed, withHeaders, node("draft-7")},
	{"express-draft-8", fixed, withHeaders, node("draft-8")},
	{"fastify", fixed, withHeaders, node("fastify")},
	{"nginx-429", bucket, blind, nginx(http.StatusTooManyRequests)},
	{"nginx-503", bucket, blind, nginx(http.StatusServiceUnavailable)},
}

// inProcess serves a Go middleware.
func inProcess(wrap func(http.Handler) (http.Handler, error)) starter {
	return func(context.Context) (string, func(), error) {
		handler, err := wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		if err != nil {
			return "", nil, err
		}
		server := httptest.NewServer(handler)
		return server.URL, server.Close, nil
	}
}

// newHTTPRate makes the limiter at the first request, because its windows count
// from its making and the least time is worked out from the start of one.
func newHTTPRate(next http.Handler) (http.Handler, error) {
	handler := sync.OnceValue(func() http.Handler { return httprate.LimitBy(limit, window, httprate.Key("*"))(next) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) }), nil
}

func newUlule(next http.Handler) (http.Handler, error) {
	return stdlib.NewMiddleware(ulule.New(memory.NewStore(), ulule.Rate{Limit: limit, Period: window})).Handler(next), nil
}

func newThrottled(next http.Handler) (http.Handler, error) {
	store, err := memstore.NewCtx(0)
	if err != nil {
		return nil, err
	}
	gcra, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{
		MaxRate: throttled.PerDuration(limit, window), MaxBurst: limit - 1, // The burst is on top of the first.
	})
	if err != nil {
		return nil, err
	}
	gcra.SetMaxCASAttemptsLimit(calls) // Or a race between workers is a 500.
	return (&throttled.HTTPRateLimiterCtx{RateLimiter: gcra}).RateLimit(next), nil
}

func newGoLimiter(next http.Handler) (http.Handler, error) {
	store, err := memorystore.New(&memorystore.Config{Tokens: limit, Interval: window})
	if err != nil {
		return nil, err
	}
	middleware, err := httplimit.NewMiddleware(store, httplimit.IPKeyFunc())
	if err != nil {
		return nil, err
	}
	return middleware.Handle(next), nil
}

func newTollbooth(next http.Handler) (http.Handler, error) {
	return tollbooth.HTTPMiddleware(tollbooth.NewLimiter(limit/window.Seconds(), nil).SetBurst(limit))(next), nil
}
