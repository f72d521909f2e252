package client

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/headroom/headroom/backoff"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// decide settles whether the call is over or goes again, and after what pause.
func (c *call) decide() {
	reply := &c.reply
	if !reply.Failed() {
		return
	}
	if reply.Refused {
		c.explain(c.limitError(c.aftermath.refusal))
	} else if c.resp != nil && c.identity.listed != nil {
		c.explain(nil) // Its secret may be somewhere that CheckResponse would not look.
	}
	if c.ctx.Err() != nil || reply.Report.NoRetry || hasBody(c.req) && c.req.GetBody == nil ||
		!c.canWait(time.Until(c.aftermath.clearAt.Std())) || c.options.allowance.isSpent() {
		return
	}
	wait := c.aftermath.refusal
	if reply.Refused {
		// The ledger holds the retry, with every other call on its counter.
		c.again, c.pause, c.request.WasRefused = !c.request.WasRefused, 0, true
	} else {
		c.pause, c.again = c.config.Backoff.Next(c.failure())
		c.again = c.again && !isFinal(c.err) && c.canWait(c.pause)
		c.failures++
		wait = ledger.Wait{Reason: quota.ReasonBackoff, Until: ledger.At(time.Now().Add(c.pause))}
	}
	if c.again {
		c.emit(Event{Kind: EventRetry, StatusCode: reply.Status, Err: c.err}, wait)
	}
}

func (c *call) failure() backoff.Failure {
	after := c.reply.Report.RetryAfter
	return backoff.Failure{
		StatusCode: c.reply.Status, Err: c.err, RetryAfter: after.In, HasRetryAfter: after.Known,
		Idempotent: c.options.idempotent || isIdempotent(c.req), Earlier: c.failures,
	}
}

func isIdempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete, "QUERY":
		return true
	}
	for name, values := range req.Header {
		if strings.TrimPrefix(strings.ToLower(name), "x-") == "idempotency-key" && len(values) > 0 && values[0] != "" {
			return true
		}
	}
	return false
}

// isFinal reports whether err is one of ours that another attempt cannot mend.
func isFinal(err error) bool {
	_, body := errors.AsType[*bodyError](err)
	_, limit := errors.AsType[*quota.LimitError](err)
	return body || limit
}

// giveUp ends a call that was not admitted. If that was a retry which a limit
// stopped, the last outcome says more than the limit does.
func (c *call) giveUp(err error) {
	limit, limited := errors.AsType[*quota.LimitError](err)
	switch {
	case limited && c.resp != nil:
		if c.reply.Refused {
			c.explain(limit)
		}
	case limited && c.err != nil:
		c.err = errors.Join(c.err, err)
	default:
		c.discard()
		c.err = err
	}
}

// discard drops the response that the call holds, if any.
func (c *call) discard() {
	if c.resp != nil && c.resp.Body != nil {
		c.resp.Body.Close()
	}
	c.resp = nil
}
