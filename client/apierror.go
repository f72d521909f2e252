package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/internal/credential"
	"github.com/headroom/headroom/internal/exchange"
	"github.com/headroom/headroom/internal/header"
	"github.com/headroom/headroom/quota"
)

// maxMessage is the most bytes of a server's text that an APIError keeps.
const maxMessage = 1024

// An APIError is a response with a status of 400 or more, or a refusal. For a
// refusal, errors.As also finds a *quota.LimitError in it.
type APIError struct {
	StatusCode int
	// Code and Message are the server's own, and empty where it gave none.
	Code, Message string

	limit *quota.LimitError
}

func (e *APIError) Error() string {
	parts := []string{strings.TrimSpace(fmt.Sprintf("API answered %d %s", e.StatusCode, http.StatusText(e.StatusCode)))}
	for _, said := range []string{e.Code, e.Message} {
		if said != "" {
			parts = append(parts, strconv.Quote(said))
		}
	}
	if e.limit != nil {
		parts = append(parts, e.limit.Error())
	}
	return strings.Join(parts, ": ")
}

// Unwrap returns the *quota.LimitError of a refusal, and otherwise nil.
func (e *APIError) Unwrap() error {
	if e.limit == nil {
		return nil
	}
	return e.limit
}

// CheckResponse returns an *APIError if resp has a status of 400 or more, or is a
// refusal under another status, and otherwise nil. It reads up to 64 KiB of an
// error's body, for up to a second, and leaves the whole body for the caller to
// read and close.
func CheckResponse(resp *http.Response) error {
	ctx := context.Background()
	if resp.Request != nil {
		ctx = resp.Request.Context()
	}
	known, _ := ctx.Value(explanationKey{}).(explanation)
	if known.resp != resp {
		known = explanation{}
	}
	if resp.StatusCode < http.StatusBadRequest && known.resp == nil {
		return nil
	}
	if req := resp.Request; known.resp == nil && req != nil && req.URL != nil {
		known.secrets = credential.Secrets(req)
	}
	body, _ := exchange.Peek(ctx, resp, peekSize, peekTime)
	body = body[:min(len(body), peekSize)]
	code, message := header.Describe(body)
	clean := func(text string) string {
		text = credential.Redact(text, known.secrets)
		return strings.ToValidUTF8(text[:min(len(text), maxMessage)], "")
	}
	e := &APIError{StatusCode: resp.StatusCode, Code: clean(code), Message: clean(message), limit: known.limit}
	if known.resp == nil && resp.StatusCode == http.StatusTooManyRequests {
		e.limit = refusalIn(resp, body)
	}
	return e
}

// refusalIn reads a 429 that came through another transport.
func refusalIn(resp *http.Response, body []byte) *quota.LimitError {
	var report quota.Report
	now := time.Now()
	report.Read(resp.StatusCode, resp.Header, now)
	header.Judge(&report, resp.StatusCode, resp.Header, body, now)
	if report.Outcome != quota.Refused {
		return nil
	}
	limit := &quota.LimitError{Reason: quota.ReasonRefused, Window: report.Spent}
	if report.RetryAfter.Known {
		limit.RetryAt = now.Add(report.RetryAfter.In)
	}
	return limit
}

// An explanation is what the transport knows about an error response and
// CheckResponse cannot see. It travels in the context of resp.Request.
type explanation struct {
	resp    *http.Response
	limit   *quota.LimitError
	secrets []string
}

type explanationKey struct{}

func (c *call) explain(limit *quota.LimitError) {
	req := cmp.Or(c.resp.Request, c.req)
	c.resp.Request = req.WithContext(context.WithValue(req.Context(), explanationKey{}, explanation{c.resp, limit, c.who.Secrets(c.req)}))
}
