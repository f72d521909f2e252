package client

import (
	"errors"
	"time"

	"github.com/headroom/headroom/backoff"
	"github.com/headroom/headroom/internal/exchange"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/quota"
)

// A decision says whether a call goes again, and after what pause of its own.
type decision struct {
	again  bool
	pause  time.Duration
	reason quota.Reason
}

// decide settles whether a call is over when its attempt has failed.
func (c *call) decide() (next decision) {
	reply, wait := &c.reply, c.obstacle.Refusal
	if c.wasRefusal = reply.Refused(); c.wasRefusal {
		c.explain(c.limitError(wait))
	} else if c.resp != nil {
		c.explain(nil) // Its secret may be somewhere that CheckResponse would not look.
	}
	if c.ctx.Err() != nil || reply.Report.NoRetry || reply.Report.Outcome == quota.Hopeless || exchange.HasBody(c.req) && c.req.GetBody == nil ||
		!c.canWait(time.Until(c.obstacle.ClearAt.Std())) || c.options.job.IsSpent() {
		return next
	}
	if reply.Refused() {
		// A block holds the retry, with every other call that the refusal reaches.
		next = (decision{again: !c.attempt.WasRefused, reason: quota.ReasonRefused})
		if wait.Part == (traffic.Part{}) {
			next.pause = time.Until(wait.Until.Std())
		}
		c.attempt.WasRefused = true
	} else {
		next.pause, next.again = c.Backoff.Next(c.failure())
		hasSatOut := c.held > 0 && c.held+next.pause > c.Backoff.Patience(c.failures) // An outage has held it for its backoffs.
		next.again, next.reason = next.again && !hasSatOut && !isFinal(c.err) && c.canWait(next.pause), quota.ReasonBackoff
		c.failures++
		wait = ledger.Wait{Reason: quota.ReasonBackoff, Until: c.gate.Now().Add(next.pause)}
	}
	if next.again {
		c.emit(Event{Kind: EventRetry, StatusCode: reply.Status, Err: c.err}, wait)
	}
	return next
}

func (c *call) failure() backoff.Failure {
	after := c.reply.Report.RetryAfter
	return backoff.Failure{
		StatusCode: c.reply.Status, Err: c.err, RetryAfter: after.In, HasRetryAfter: after.Known, Earlier: c.failures,
		Idempotent: c.options.idempotent || exchange.IsIdempotent(c.req), Unprocessed: c.reply.Report.Outcome == quota.Overloaded,
	}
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
		if c.wasRefusal {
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
