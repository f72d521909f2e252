package client

import (
	"fmt"

	"github.com/headroom/headroom/internal/credential"
	"github.com/headroom/headroom/internal/exchange"
	"github.com/headroom/headroom/internal/ledger"
)

// send hands the request to the base transport, and keeps what comes back.
func (c *call) send() {
	c.discard()
	req := c.req
	if c.attempts > 0 && exchange.HasBody(req) {
		body, err := req.GetBody()
		if err != nil {
			c.reply = ledger.Reply{Unsent: true}
			c.err = &bodyError{err}
			return
		}
		req = req.WithContext(c.ctx) // A copy: the caller's request is never changed.
		req.Body = body
	}
	c.attempts++
	c.reply = ledger.Reply{}
	if timeout := c.AttemptTimeout; timeout > 0 {
		c.resp, c.err = exchange.Within(timeout, c.Base, req)
	} else {
		c.resp, c.err = c.Base.RoundTrip(req)
	}
	switch {
	case c.err != nil:
		c.resp, c.err = nil, credential.RedactError(c.err, c.who.Secrets(c.req))
	case c.resp == nil:
		c.err = fmt.Errorf("headroom: the base transport (%T) returned neither a response nor an error", c.Base)
	}
}

// A bodyError is a failure to get the body for a retry.
type bodyError struct{ err error }

func (e *bodyError) Error() string { return "headroom: cannot send the body again: " + e.err.Error() }
func (e *bodyError) Unwrap() error { return e.err }
