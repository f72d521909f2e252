package client

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// retry repeats the call for as long as [call.decide] says so.
//
// retryablehttp runs the loop and its pauses, but on a stand-in request and
// stand-in responses. Given the real ones it would buffer uploads, follow
// redirects, drop the last response and put URLs in its errors. The first
// attempt never comes here, so a call that succeeds pays nothing for it.
func (c *call) retry() {
	r := &retrier{call: *c}
	defer func() { *c = r.call }()
	r.run()
}

// A retrier is the transport under that loop.
type retrier struct {
	// call is a copy, which lets calls that need no retry stay on the stack.
	call call
	// pausedAt is zero until the loop has been told of the first attempt.
	pausedAt time.Time
}

func (r *retrier) run() {
	c := &r.call
	loop := retryablehttp.Client{
		HTTPClient: &http.Client{Transport: r},
		RetryMax:   math.MaxInt,
		CheckRetry: func(context.Context, *http.Response, error) (bool, error) { return c.again, nil },
		Backoff:    func(time.Duration, time.Duration, int, *http.Response) time.Duration { return c.pause },
	}
	standIn, err := retryablehttp.NewRequestWithContext(c.ctx, http.MethodGet, "http://retry.invalid", nil)
	if err == nil {
		_, err = loop.Do(standIn)
	}
	if err != nil {
		r.endPause()
		c.giveUp(cmp.Or(c.cancellation(), err))
	}
}

func (r *retrier) RoundTrip(*http.Request) (*http.Response, error) {
	if !r.pausedAt.IsZero() {
		r.endPause()
		r.call.try()
	}
	if r.call.again {
		r.call.setAside()
		r.beginPause()
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func (r *retrier) beginPause() {
	r.pausedAt = time.Now()
	if r.call.pause > 0 {
		r.call.emit(Event{Kind: EventWait}, ledger.Wait{Reason: quota.ReasonBackoff, Until: ledger.At(r.pausedAt.Add(r.call.pause))})
	}
}

func (r *retrier) endPause() {
	if r.call.pause > 0 {
		waited := time.Since(r.pausedAt)
		r.call.waited += waited
		r.call.emit(Event{Kind: EventWaited, Waited: waited}, ledger.Wait{Reason: quota.ReasonBackoff})
	}
}

// setAside frees the connection of a response that is to be retried. It keeps
// the response if it is small, in case the retry is not admitted.
func (c *call) setAside() {
	if c.resp == nil {
		return
	}
	if _, whole := peek(c.ctx, c.resp, peekTime); !whole {
		c.discard()
	}
}
