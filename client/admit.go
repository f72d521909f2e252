package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headroom/headroom/internal/budget"
	"github.com/headroom/headroom/internal/credential"
	"github.com/headroom/headroom/internal/gate"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/window"
	"github.com/headroom/headroom/quota"
)

// admit returns when the request may be sent, or with the reason why it cannot.
func (c *call) admit() error {
	if c.ctx.Err() != nil {
		return c.cancellation()
	}
	job := c.options.job
	if job == nil || c.attempt.SlotOnly {
		return c.acquire()
	}
	return c.acquireWithin(job)
}

// acquireWithin is acquire for a call of a job that has a cap.
func (c *call) acquireWithin(job *budget.Job) error {
	if !job.Take() {
		return c.reject(ledger.Wait{Reason: quota.ReasonBudget, Window: "job"}, nil)
	}
	defer func() {
		if !c.unrecorded {
			job.Refund()
		}
	}()
	return c.acquire()
}

// acquire asks the gate, and reports each wait before it begins and when it ends.
func (c *call) acquire() error {
	for {
		caller := gate.Caller{Names: c.names, Expiry: c.expiry}
		if c.listens() {
			caller.Waiting = c.beginWait
		}
		c.attempt.Patience = c.waitLeft()
		err := c.gate.Acquire(c.ctx, &c.attempt, &caller)
		c.unrecorded, c.waited = err == nil, c.waited+c.attempt.Waited
		if c.told != nil {
			c.endWait()
		}
		if err == nil {
			return nil
		}
		if !errors.Is(err, gate.ErrRevised) {
			return c.notAdmitted(err)
		}
		if err := c.identify(); err != nil {
			return err
		}
	}
}

// A toldWait is one that an event has announced.
type toldWait struct {
	ledger.Wait
	since time.Time
}

func (c *call) beginWait(wait ledger.Wait) {
	if c.told != nil {
		c.endWait()
	}
	c.told = &toldWait{wait, time.Now()}
	c.emit(Event{Kind: EventWait}, wait)
}

func (c *call) endWait() {
	told := c.told
	c.told = nil
	c.emit(Event{Kind: EventWaited, Waited: time.Since(told.since)}, told.Wait)
}

// notAdmitted turns the gate's error into the caller's.
func (c *call) notAdmitted(err error) error {
	limit, isLimit := errors.AsType[*gate.LimitError](err)
	deadline, hasDeadline := c.ctx.Deadline()
	switch {
	case c.ctx.Err() != nil && (!isLimit || limit.Cause == nil):
		return c.cancellation()
	case !isLimit:
		return err
	case hasDeadline && time.Until(deadline) < time.Millisecond:
		return c.deadlineExceeded(limit) // The context is about to say so too.
	}
	return c.reject(limit.Wait, limit.Cause)
}

// expiry returns when the call's credential expires, or zero.
func (c *call) expiry() time.Time {
	at, _ := credential.Expiry(c.req)
	return at
}

// waitLeft returns how much longer the call may wait.
func (c *call) waitLeft() time.Duration {
	most := c.MaxWait
	if c.options.maxWait != nil {
		most = *c.options.maxWait
	}
	return max(0, min(max(0, most), window.Forever)-c.waited)
}

// timeLeft returns how long it is until the call's deadline or its credential's expiry.
func (c *call) timeLeft() time.Duration {
	left := window.Forever
	if deadline, ok := c.ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	// A credential that had expired by our clock before it was sent is for the server to judge.
	if at := c.expiry(); at.After(c.attempt.Since.Std()) {
		left = min(left, time.Until(at))
	}
	return left
}

func (c *call) canWait(d time.Duration) bool { return d <= c.waitLeft() && d < c.timeLeft() }

// cancellation returns why the call's context ended.
func (c *call) cancellation() error {
	err, cause := c.ctx.Err(), context.Cause(c.ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// deadlineExceeded returns the error of a call that waited until its deadline.
func (c *call) deadlineExceeded(limit *gate.LimitError) error {
	if limit.Cause == nil {
		return context.DeadlineExceeded
	}
	return c.reject(limit.Wait, errors.Join(limit.Cause, context.DeadlineExceeded))
}

func (c *call) reject(wait ledger.Wait, cause error) error {
	err := c.limitError(wait)
	err.Err = cause
	c.emit(Event{Kind: EventRejected, Err: err}, wait)
	return err
}

func (c *call) limitError(wait ledger.Wait) *quota.LimitError {
	return &quota.LimitError{
		Key: c.keyName(), Tenant: c.options.tenant, Window: c.provider.windowName(wait), Reason: wait.Reason,
		RetryAt: wait.Until.Std(), Unauthorized: wait.Unauthorized,
	}
}

func (c *call) keyName() string {
	if name := c.attempt.KeyName(); name != "" {
		return name
	}
	return c.names().Shown
}

// windowName returns the name of the window that a wait is about.
func (p *Provider) windowName(wait ledger.Wait) string {
	switch wait.Reason {
	case quota.ReasonWindow, quota.ReasonReserve, quota.ReasonShare:
		wait.Counted = true
	}
	if wait.Window == "" && wait.Counted {
		return p.Window
	}
	return wait.Window
}
