package client

import (
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

const (
	// foreverWait keeps the arithmetic on a huge MaxWait from overflowing.
	foreverWait = 100 * 365 * 24 * time.Hour
	// retellAfter is the shortest wait that is reported again when its cause is
	// the same as that of the last.
	retellAfter = 10 * time.Second
)

// admit returns when the request may be sent, or with the reason why it cannot.
func (c *call) admit() error {
	if c.ctx.Err() != nil {
		return c.cancellation()
	}
	if !c.allowance().take() {
		return c.reject(ledger.Wait{Reason: quota.ReasonBudget, Window: "job"})
	}
	c.admission = admission{pass: c.scheduler.passes.find(c.identity.id)}
	if c.pass.take(&c.scheduler.clock, &c.attempt) {
		c.unsettled = true
		return nil
	}
	defer func() {
		if !c.unsettled {
			c.allowance().refund()
		}
	}()
	return c.ask()
}

// allowance returns the job's cap, if the call counts against one.
func (c *call) allowance() *allowance {
	if c.request.SlotOnly {
		return nil
	}
	return c.options.allowance
}

// ask has the scheduler decide.
func (c *call) ask() error {
	w := c.waiters.Get().(*waiter)
	w.attempt, w.origin, w.hold, w.isRetry, w.patience = c.attempt, c.req, c.options.hold, c.attempts > 0, c.waitLeft()
	if deadline, ok := c.ctx.Deadline(); ok {
		w.timeout = max(1, min(time.Until(deadline), foreverWait))
	}
	state := c.scheduler.arrive(w)
	if state != sending && state != rejected {
		return c.await(w)
	}
	err := c.accept(w)
	*w = waiter{}
	c.waiters.Put(w)
	return err
}

// accept takes over from a waiter that has been let through or turned away.
func (c *call) accept(w *waiter) error {
	c.attempt, c.unsettled = w.attempt, w.state == sending
	if c.unsettled {
		return nil
	}
	return c.rejection(w.wait, w.verdict.err)
}

// waitLeft returns how much longer the call may wait.
func (c *call) waitLeft() time.Duration {
	most := c.config.MaxWait
	if c.options.maxWait != nil {
		most = *c.options.maxWait
	}
	return max(0, min(max(0, most), foreverWait)-c.waited)
}

// canWait reports whether a wait fits both MaxWait and the deadline.
func (c *call) canWait(d time.Duration) bool {
	deadline, ok := c.ctx.Deadline()
	return d <= c.waitLeft() && (!ok || d < time.Until(deadline))
}

// await blocks until the scheduler has decided, and reports each wait before it begins.
func (c *call) await(w *waiter) error {
	c.key = w.key
	var told ledger.Wait
	began := time.Now()
	since := began
	endWait := func() {
		if now := time.Now(); told.Applies() {
			c.emit(Event{Kind: EventWaited, Waited: now.Sub(since)}, told)
			since = now
		}
	}
	defer func() {
		c.waited += time.Since(began)
		if !c.unsettled {
			c.scheduler.abandon(w) // A hook may have panicked.
		}
	}()
	for {
		state, wait := c.scheduler.poll(w)
		switch {
		case state == sending || state == rejected:
			endWait()
			return c.accept(w)
		case wait.Applies() && isNews(wait, told, ledger.At(time.Now())):
			endWait()
			told = wait
			c.emit(Event{Kind: EventWait}, told)
		}
		select {
		case <-w.wake:
		case <-c.ctx.Done():
			c.scheduler.abandon(w)
			endWait()
			return c.cancellation()
		}
	}
}

// isNews reports whether wait is worth an event after told.
func isNews(wait, told ledger.Wait, now ledger.Time) bool {
	return wait.Reason != told.Reason || wait.Window != told.Window ||
		wait.Firm && wait.Until.Sub(max(now, told.Until)) >= retellAfter
}
