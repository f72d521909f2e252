package backoff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	defaultFirst   = time.Second
	defaultMax     = 30 * time.Second
	defaultRetries = 4
	// jitter spreads each wait by this share either way, so that callers who
	// failed together do not come back together.
	jitter = 0.2
	// longest keeps the arithmetic on waits from overflowing.
	longest = 365 * 24 * time.Hour
)

// A Policy says which failures are retried, and when. The zero Policy retries
// 500, 503 and network errors four times, after about 1, 2, 4 and 8 seconds.
type Policy struct {
	// First is the wait after the first failure, which doubles after each of
	// the others. Zero means one second.
	First time.Duration
	// Max caps the wait, before jitter. Zero means 30 seconds.
	Max time.Duration
	// Retries is the most retries for one call. Zero means four, and a negative
	// value none.
	Retries int
	// Statuses are the response codes to retry. Nil means 500 and 503.
	Statuses []int
	// RetryWrites also retries a POST or PATCH that may have taken effect. Set
	// it only where doing so twice is harmless.
	RetryWrites bool
}

// A Failure is an attempt that did not succeed.
type Failure struct {
	// StatusCode is the response's status, or zero if Err is set.
	StatusCode int
	Err        error
	// RetryAfter is the wait that the response asked for, if HasRetryAfter is set.
	RetryAfter    time.Duration
	HasRetryAfter bool
	// Idempotent says that the request can safely take effect twice.
	Idempotent bool
	// Earlier is how many times the call has failed before.
	Earlier int
}

// Validate returns an error that names the first field with an impossible value.
func (p Policy) Validate() error {
	if p.First < 0 {
		return fmt.Errorf("First is %v: want a positive duration, or zero for the default", p.First)
	}
	if p.Max < 0 {
		return fmt.Errorf("Max is %v: want a positive duration, or zero for the default", p.Max)
	}
	for _, status := range p.Statuses {
		if status < 400 || status > 599 || status == http.StatusTooManyRequests {
			return fmt.Errorf("Statuses has %d: want codes from 400 to 599, but for 429, which is always retried once", status)
		}
	}
	return nil
}

// Next reports whether to retry after f, and how long to wait if so.
func (p Policy) Next(f Failure) (wait time.Duration, retry bool) {
	if f.Earlier >= cmp.Or(p.Retries, defaultRetries) || !p.isTransient(f) || !p.isSafe(f) {
		return 0, false
	}
	first := cmp.Or(p.First, defaultFirst)
	most := min(cmp.Or(p.Max, max(defaultMax, first)), longest)
	wait = min(first, most)
	for n := f.Earlier; n > 0 && wait < most; n-- {
		wait = min(2*wait, most)
	}
	wait = time.Duration(float64(wait) * (1 + jitter*(2*rand.Float64()-1)))
	return max(wait, f.RetryAfter), true
}

func (p Policy) isTransient(f Failure) bool {
	if f.Err == nil {
		if p.Statuses == nil {
			return f.StatusCode == http.StatusInternalServerError || f.StatusCode == http.StatusServiceUnavailable
		}
		return slices.Contains(p.Statuses, f.StatusCode)
	}
	if dns, ok := errors.AsType[*net.DNSError](f.Err); ok && dns.IsNotFound {
		return false
	}
	// It recognises permanent errors only in the wrapping that http.Client adds.
	transient, _ := retryablehttp.DefaultRetryPolicy(context.Background(), nil, &url.Error{Err: f.Err})
	return transient
}

// isSafe reports whether a retry cannot make a write happen twice.
func (p Policy) isSafe(f Failure) bool {
	return f.Idempotent || p.RetryWrites || Unsent(f.Err) ||
		f.StatusCode == http.StatusServiceUnavailable && f.HasRetryAfter
}

// Unsent reports whether err shows that no connection was made, so that the
// server cannot have seen the request.
func Unsent(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}
