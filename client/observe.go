package client

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/headroom/headroom/backoff"
	"github.com/headroom/headroom/internal/cost"
	"github.com/headroom/headroom/internal/exchange"
	"github.com/headroom/headroom/internal/header"
	"github.com/headroom/headroom/quota"
)

const (
	// Error bodies are read up to this size and for this long. A connection whose
	// body is larger or slower is not worth saving.
	peekSize = 64 << 10
	peekTime = time.Second
	// refusalPeekTime is how long a body that may hold a refusal is waited for.
	// Other calls are not held until the reply has been recorded.
	refusalPeekTime = 100 * time.Millisecond
	// providerPeekSize is the most of a body that Provider.ReadBody gets.
	providerPeekSize = 1 << 20
)

// A reader is the memory in which a reply is read.
type reader struct {
	parser header.Parser
	report quota.Report
}

// observe records the outcome of an attempt.
func (c *call) observe(r *reader) {
	reply := &c.reply
	reply.At, reply.Report = c.gate.Now(), &r.report
	if c.resp == nil {
		reply.Unsent = reply.Unsent || backoff.Unsent(c.err)
		r.report = quota.Report{Windows: r.report.Windows[:0]}
	} else {
		reply.Status = c.resp.StatusCode
		c.read(r, reply.At.Std())
		c.learn(&r.report)
	}
	switch route := c.attempt.Route.Exact; {
	case c.resp != nil && (reply.Status < http.StatusInternalServerError || reply.Refused()):
		c.site.outages.Succeed(route)
	case c.ctx.Err() == nil && c.site.outages.Fail(route, c.failures == 0):
		reply.Unsent = true // One failure among many did not get as far as the limiter.
	}
	c.gate.Record(c.ctx, &c.attempt, reply, &c.obstacle)
	c.unrecorded = false
	if c.attempt.Ticket.IsOpen() {
		c.follow()
	}
	if reply.Refused() {
		c.emit(Event{Kind: EventRefused, StatusCode: reply.Status}, c.obstacle.Refusal)
	}
}

// read fills in the report from the response's headers, and its body if need be.
func (c *call) read(r *reader, now time.Time) {
	resp, report, p := c.resp, &r.report, c.provider
	r.parser.Read(report, resp.StatusCode, resp.Header, now)
	if p.Read != nil {
		p.Read(resp, report)
	}
	mayRefuse := !p.Only429 || resp.StatusCode == http.StatusTooManyRequests
	wantsBody := p.ReadBody != nil && (p.WantsBody == nil || p.WantsBody(resp))
	var body []byte
	if wantsBody {
		body, _ = exchange.Peek(c.ctx, resp, providerPeekSize, peekTime)
	} else if mayRefuse && header.NeedsBody(report, resp.StatusCode, resp.Header) {
		body, _ = exchange.Peek(c.ctx, resp, peekSize, refusalPeekTime)
	}
	if mayRefuse && (body != nil || resp.StatusCode >= http.StatusBadRequest) {
		header.Judge(report, resp.StatusCode, resp.Header, body[:min(len(body), peekSize)], now)
	}
	if p.Only429 {
		report.Outcome = quota.Served
		if mayRefuse {
			report.Outcome = quota.Refused
		}
	}
	if wantsBody {
		p.ReadBody(resp, body, report)
	}
	if p.Read != nil || wantsBody {
		header.Bound(report)
	}
	header.HideSecret(report, c.who.Secret)
	if c.reply.Refused() {
		c.reply.Lane = p.laneWithCode(report.Code)
	} else if report.Cached {
		report.Windows = report.Windows[:0]
	}
}

// follow finishes an attempt that is not over until its body is: it keeps a slot,
// or its cost is to be settled from the usage in the body.
func (c *call) follow() {
	gate, attempt, ctx := c.gate, c.attempt, c.ctx
	switch {
	case c.reply.IsTurnedAway() || c.resp == nil && backoff.Unsent(c.err):
		gate.Finish(ctx, &attempt, 0)
		return
	case c.reply.Failed():
		gate.Finish(ctx, &attempt, -1)
		return
	}
	var once sync.Once
	finish := func(used int) { once.Do(func() { gate.Finish(ctx, &attempt, used) }) }
	stop := context.AfterFunc(c.ctx, func() { finish(-1) })
	cost.Watch(c.resp, func(usage cost.Usage) {
		stop()
		if usage.Known {
			finish(min(usage.Total, maxCost))
		} else {
			finish(-1)
		}
	})
}
