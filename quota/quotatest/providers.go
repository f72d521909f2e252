package quotatest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// New returns the fake API that c describes. Its error bodies are RFC 9457
// problems. Like the other constructors, it panics if [Config.Validate] fails.
func New(c Config) *Server {
	return newServer(c, dialect{
		prefix:    usualPrefix,
		errorType: "application/problem+json",
		errorBody: func(f failure) string {
			return fmt.Sprintf(`{"title":%q,"status":%d,"detail":%q}`, http.StatusText(f.status), f.status, f.detail())
		},
	})
}

// Loso returns a fake of loso's API: for each key, 60 requests in each minute
// of the clock, and a daily limit. A refusal names its window. loso's page
// gives no figure for the day, so DailyLimit defaults to an arbitrary 10,000.
func Loso(c Config) *Server {
	c.DailyLimit = cmp.Or(c.DailyLimit, 10_000)
	return newServer(c, dialect{
		prefix:    usualPrefix,
		errorType: jsonType,
		errorBody: func(f failure) string {
			detail := f.detail()
			if f.cause == overWindow {
				detail = fmt.Sprintf("Over the per-minute limit of %d requests.", f.limit)
			}
			return fmt.Sprintf(`{"detail":%q}`, detail)
		},
	})
}

// Localeo returns a fake of Localeo's API: for each token, 1000 requests in a
// fixed hour that starts with the first. The headers start with
// X-Localeo-RateLimit-, a 429 carries only Retry-After, and a 401 spends quota.
// Set [Config.Cache] to say what its cache holds.
func Localeo(c Config) *Server {
	c.Limit = cmp.Or(c.Limit, 1000)
	c.Window = cmp.Or(c.Window, time.Hour)
	c.Algorithm = cmp.Or(c.Algorithm, FixedFromFirst)
	return newServer(c, dialect{
		prefix:            "X-Localeo-RateLimit-",
		bareRefusals:      true,
		countUnauthorized: true,
		errorType:         jsonType,
		errorBody: func(f failure) string {
			if f.status == http.StatusTooManyRequests {
				return `{"error":"rate limit exceeded"}`
			}
			return fmt.Sprintf(`{"error":%q}`, strings.ToLower(http.StatusText(f.status)))
		},
	})
}

// Lumirank returns a fake of Lumirank's API: for each brand, 200 requests in
// each minute of the clock and 4 reports at once, and for each address, 20
// requests a second in bursts of 100. All keys are of one brand unless
// [Config.Account] parts them. Set [Config.Reports] to say what a report is.
func Lumirank(c Config) *Server {
	c.Limit = cmp.Or(c.Limit, 200)
	c.PerSecond = cmp.Or(c.PerSecond, 20)
	c.Burst = cmp.Or(c.Burst, 100)
	if c.Account == nil {
		c.Account = func(string) string { return "" }
	}
	return newServer(c, dialect{prefix: usualPrefix, errorType: jsonType, errorBody: lumirankError})
}

func lumirankError(f failure) string {
	code, message := "rate_limited", f.detail()
	switch f.cause {
	case overWindow:
		message = fmt.Sprintf("This brand made more than %d requests this minute. Retry after %d seconds.", f.limit, f.retryAfter)
	case overReports:
		code = "too_many_concurrent_reports"
	case notALimit:
		code = strings.ReplaceAll(strings.ToLower(http.StatusText(f.status)), " ", "_")
	}
	return fmt.Sprintf(`{"error":{"code":%q,"message":%q,"param":null}}`, code, message)
}

const (
	usualPrefix = "X-RateLimit-"
	jsonType    = "application/json"
)

// A dialect is what sets a provider apart beyond the figures in a Config.
type dialect struct {
	prefix            string // of the limit headers
	bareRefusals      bool   // a 429 has no limit headers
	countUnauthorized bool   // the limiter runs before authentication
	errorType         string
	errorBody         func(failure) string
}

// A failure is an error reply, before a dialect puts it in words.
type failure struct {
	status     int
	cause      cause
	limit      int   // the figure that was exceeded
	retryAfter int64 // seconds
}

// A cause is the limit behind a 429.
type cause int

const (
	notALimit cause = iota
	overWindow
	overDay
	overAddress
	overReports
)

// detail words the failures that a provider's page does not.
func (f failure) detail() string {
	switch f.cause {
	case overWindow:
		return fmt.Sprintf("Over the limit of %d requests.", f.limit)
	case overDay:
		return fmt.Sprintf("Over the daily limit of %d requests.", f.limit)
	case overAddress:
		return "Too many requests a second from this address."
	case overReports:
		return fmt.Sprintf("%d reports are still running.", f.limit)
	default:
		return http.StatusText(f.status) + "."
	}
}
