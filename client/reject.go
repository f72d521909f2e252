package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// cancellation returns why the call's context ended.
func (c *call) cancellation() error {
	err, cause := c.ctx.Err(), context.Cause(c.ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// rejection returns the error for a call that the scheduler turned away.
func (c *call) rejection(wait ledger.Wait, err error) error {
	deadline, hasDeadline := c.ctx.Deadline()
	switch {
	case err != nil:
		return err
	case c.ctx.Err() != nil:
		return c.cancellation()
	case hasDeadline && time.Until(deadline) < clockDrift:
		return context.DeadlineExceeded // The context is about to say so too.
	}
	return c.reject(wait)
}

func (c *call) reject(wait ledger.Wait) error {
	err := c.limitError(wait)
	c.emit(Event{Kind: EventRejected, Err: err}, wait)
	return err
}

func (c *call) limitError(wait ledger.Wait) *quota.LimitError {
	return &quota.LimitError{
		Key: c.keyName(), Window: c.provider.windowName(wait), Reason: wait.Reason,
		RetryAt: wait.Until.Std(), Unauthorized: wait.Unauthorized,
	}
}

func (c *call) keyName() string {
	if c.key != nil {
		return c.key.name
	}
	name, _ := c.identity.names(c.req)
	return name
}

// windowName returns the name of the window that a wait is about.
func (p *Provider) windowName(wait ledger.Wait) string {
	if wait.Window == "" && (wait.Reason == quota.ReasonWindow || wait.Reason == quota.ReasonReserve || wait.Counted) {
		return p.Window
	}
	return wait.Window
}
