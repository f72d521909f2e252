package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/quota"
)

// maxMessage is the most bytes of a server's text that an APIError keeps.
const maxMessage = 1024

// An APIError is a response with a status of 400 or more. If that was a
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

// CheckResponse returns an *APIError if resp has a status of 400 or more, and
// otherwise nil. It reads up to 64 KiB of an error's body, for up to a second,
// and leaves the whole body for the caller to read and close.
func CheckResponse(resp *http.Response) error {
	if resp.StatusCode < http.StatusBadRequest {
		return nil
	}
	ctx := context.Background()
	var known explanation
	if req := resp.Request; req != nil && req.URL != nil {
		ctx = req.Context()
		if known, _ = ctx.Value(explanationKey{}).(explanation); known.resp != resp {
			known = explanation{secrets: secretsIn(req)}
		}
	}
	body, _ := peek(ctx, resp, peekTime)
	code, message := describe(body)
	clean := func(text string) string {
		text = redact(text, known.secrets)
		return strings.ToValidUTF8(text[:min(len(text), maxMessage)], "")
	}
	e := &APIError{StatusCode: resp.StatusCode, Code: clean(code), Message: clean(message), limit: known.limit}
	if e.limit == nil && resp.StatusCode == http.StatusTooManyRequests {
		e.limit = &quota.LimitError{Reason: quota.ReasonRefused, Window: windowNamedIn(message)}
		var report quota.Report
		now := time.Now()
		if report.Read(resp.StatusCode, resp.Header, now); report.RetryAfter.Known {
			e.limit.RetryAt = now.Add(report.RetryAfter.In)
		}
	}
	return e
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
	c.resp.Request = req.WithContext(context.WithValue(req.Context(), explanationKey{}, explanation{c.resp, limit, c.secrets()}))
}

// errorBody has the fields of the usual error bodies, RFC 9457 problems included.
type errorBody struct {
	Error   json.RawMessage `json:"error"`
	Code    json.RawMessage `json:"code"`
	Type    string          `json:"type"`
	Title   string          `json:"title"`
	Detail  string          `json:"detail"`
	Message string          `json:"message"`
}

// describe returns the code and message of an error body. One that is not JSON,
// or has neither, is its own message.
func describe(body []byte) (code, message string) {
	var outer, inner errorBody
	var text string
	// A field of an unexpected type is skipped, and the rest still read.
	_ = json.Unmarshal(body, &outer)
	_ = json.Unmarshal(outer.Error, &inner)
	_ = json.Unmarshal(outer.Error, &text)
	if outer.Type == "about:blank" {
		outer.Type = ""
	}
	code = cmp.Or(scalar(inner.Code), inner.Type, scalar(outer.Code), outer.Type)
	if message = cmp.Or(inner.Message, outer.Detail, outer.Message, outer.Title); message != "" {
		return cmp.Or(code, text), message
	}
	if code != "" || text != "" {
		return code, text
	}
	return "", strings.TrimSpace(string(body))
}

// scalar returns a JSON string or number as text.
func scalar(value json.RawMessage) string {
	var text string
	var number json.Number
	if json.Unmarshal(value, &text) != nil && json.Unmarshal(value, &number) == nil {
		return number.String()
	}
	return text
}
