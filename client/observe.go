package client

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/backoff"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// What the body of a refusal may say.
var (
	namesRateLimit   = regexp.MustCompile(`(?i)rate.?limit|too.many.requests`)
	namesQuota       = regexp.MustCompile(`(?i)quota|throttl`)
	namesConcurrency = regexp.MustCompile(`(?i)concurren`)
	namesWindow      = regexp.MustCompile(`(?i)(?:per.|this |an? )(second|minute|hour|day|month)\b|(hour|dai|month)ly`)
)

// forbiddenWait follows a 403 for a limit that the count does not show. Servers
// that answer so punish clients that come straight back.
var forbiddenWait = quota.Delay{In: time.Minute, Step: time.Second, Known: true}

// refusalPeekTime is how long the body of a refusal is waited for. Other calls
// are not held until it has been entered.
const refusalPeekTime = 100 * time.Millisecond

// observe enters the outcome of an attempt in the ledger.
func (c *call) observe() {
	c.reply.At = c.scheduler.clock.now()
	now := c.reply.At.Std()
	reply, report := &c.reply, c.reports.Get().(*quota.Report)
	reply.Report = report
	if c.resp == nil {
		reply.Unsent = reply.Unsent || backoff.Unsent(c.err)
		report.Read(0, nil, now)
	} else {
		reply.Status = c.resp.StatusCode
		report.Read(reply.Status, c.resp.Header, now)
		if c.provider.Read != nil {
			c.provider.Read(c.resp, report)
			ledger.Bound(report)
		}
		if reply.Status == http.StatusTooManyRequests || reply.Status == http.StatusForbidden && !c.provider.Only429 {
			c.readRefusal()
		}
		if report.Cached && !reply.Refused {
			report.Windows = report.Windows[:0]
		}
	}
	if !c.pass.settle(&c.attempt, reply) {
		c.scheduler.settle(c.ctx, &c.attempt, reply, &c.aftermath)
	}
	c.unsettled = false
	if reply.Refused {
		c.emit(Event{Kind: EventRefused, StatusCode: reply.Status}, c.aftermath.refusal)
	}
}

// readRefusal works out whether a 429 or 403 is a rate limit, and which.
func (c *call) readRefusal() {
	reply, report := &c.reply, c.reply.Report
	isEmpty := slices.ContainsFunc(report.Windows, ledger.IsEmpty)
	// Some servers put a Retry-After of zero beside the count on every response.
	asksToWait := report.RetryAfter.In > 0 || report.RetryAfter.Known && len(report.Windows) == 0
	reply.Refused = reply.Status == http.StatusTooManyRequests || asksToWait
	body, _ := peek(c.ctx, c.resp, refusalPeekTime)
	switch {
	case reply.Refused:
	case isEmpty:
		reply.Refused = namesRateLimit.Match(body) || namesQuota.Match(body)
	case len(report.Windows) > 0 && namesRateLimit.Match(body):
		reply.Refused, report.RetryAfter = true, forbiddenWait
	}
	if !reply.Refused {
		return
	}
	code, message := describe(body)
	reply.Lane = c.provider.laneWithCode(code)
	reply.Crowded = reply.Lane != "" || !isEmpty && namesConcurrency.MatchString(code+" "+message)
	reply.Window = windowNamedIn(message)
}

func windowNamedIn(message string) string {
	match := namesWindow.FindStringSubmatch(message)
	if match == nil {
		return ""
	}
	return strings.Replace(strings.ToLower(match[1]+match[2]), "dai", "day", 1)
}
