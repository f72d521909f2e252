package gate

import (
	"container/list"
	"context"
	"errors"
	"time"

	"github.com/headroom/headroom/internal/fleet"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/quota"
)

// retellAfter is the shortest wait that is told again when its cause is the same
// as that of the last.
const retellAfter = 10 * time.Second

// A state is where a waiter stands.
type state uint8

const (
	deciding state = iota // out of any line, to be judged
	queued                // in a line
	decided               // let through or turned away, by its verdict
)

// A waiter is an attempt that could not go at once. Its group guards it.
type waiter struct {
	Attempt
	state    state
	verdict  verdict
	judgedAt ledger.Time
	// wake tells its call to look again, and listens is set if that wants to hear
	// of each new cause. abandoned is set if the call left while the store was asked.
	wake               chan struct{}
	listens, abandoned bool
	// deadline is its context's or its credential's, which expires marks.
	deadline ledger.Time
	expires  bool
	// grace is until when it waits for a store that is being tried, whatever its Limit.
	grace ledger.Time

	// line is the one that it is in or last left, and parts all that have held it
	// since it last waited for a probe, which probed says that it does.
	line     *line
	parts    []part
	probed   bool
	item     queue.Item[*tenant, *waiter]
	inTenant *list.Element
}

func newWaiter(ctx context.Context, a *Attempt, caller *Caller, now ledger.Time) *waiter {
	w := &waiter{Attempt: *a, judgedAt: now, wake: make(chan struct{}, 1), listens: caller.Waiting != nil}
	if w.order.Place == 0 && w.order.Time == int64(now) {
		w.order.Place = a.host().gate.waiters.Add(1)
	}
	w.item = queue.Item[*tenant, *waiter]{Tenant: a.tenant, Order: w.order, Value: w}
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(now.Add(a.Patience).Std().Add(a.Patience)) {
		w.deadline = now.Add(deadline.Sub(now.Std()))
	}
	// A credential that has expired by our clock is for the server to judge.
	if at := caller.Expiry(); at.After(now.Std()) && at.Before(a.Limit.Std()) {
		w.deadline, w.expires = now.Add(at.Sub(now.Std())), true
		w.Limit = w.deadline
		w.setHurry(now)
	}
	if t := a.tenant; t != nil {
		if t.waiters == nil {
			t.waiters = list.New()
		}
		w.inTenant = t.waiters.PushBack(w)
	}
	return w
}

// receive takes a new waiter, which has been judged unless it must go to the store.
func (grp *group) receive(w *waiter, v *verdict, now ledger.Time) {
	h := w.host()
	if h.link.IsUp() {
		h.ask(w)
		return
	}
	if v.wait.Reason == quota.ReasonStore && h.link.Retry() {
		w.grace = now.Add(fleet.Timeout)
	}
	w.verdict = *v
	grp.apply(w, now)
	grp.dispatch(now)
}

// isNew reports whether the waiter has yet to be in a line.
func (w *waiter) isNew() bool { return w.line == nil }

// isRetry reports whether its call took a place in line before this attempt.
func (w *waiter) isRetry() bool { return w.order.Time < int64(w.Since) }

// setHurry allows precautions half of the time from then to the deadline.
func (w *waiter) setHurry(from ledger.Time) {
	w.Hurry = w.Limit
	if w.deadline != 0 {
		w.Hurry = min(w.Limit, from+(w.deadline-from)/2)
	}
}

// due returns when the waiter must be judged out of turn.
func (w *waiter) due() ledger.Time {
	if w.judgedAt < w.Hurry {
		return w.Hurry
	}
	return max(w.Limit, w.grace)
}

// canWait reports whether the waiter could still be sent after wait.
func (w *waiter) canWait(now ledger.Time, wait *ledger.Wait) bool {
	if !wait.Firm {
		return now < w.Limit || wait.Reason == quota.ReasonStore && now < w.grace
	}
	return wait.Reason != quota.ReasonUnauthorized && wait.Reason != quota.ReasonTooLarge &&
		now < w.Limit && wait.Until <= w.Limit && (w.deadline == 0 || wait.Until < w.deadline)
}

// decide ends the wait, by the waiter's verdict.
func (w *waiter) decide(now ledger.Time) {
	if w.state == queued {
		w.leave()
	}
	w.state = decided
	if w.inTenant != nil {
		w.tenant.waiters.Remove(w.inTenant)
	}
	w.depart(now, w.verdict.admits())
	w.signal()
}

// reject turns the waiter away for a wait that it cannot sit out.
func (w *waiter) reject(wait ledger.Wait, now ledger.Time) {
	limit := &LimitError{Wait: wait}
	switch {
	case wait.Reason == quota.ReasonStore:
		limit.Until, limit.Cause = 0, w.host().link.Away()
	case wait.Reason == quota.ReasonTooLarge:
		limit.Until = 0
	case w.expires && wait.Reason != quota.ReasonQueueFull && wait.Until <= w.Since.Add(w.Patience):
		limit.Reason = quota.ReasonExpires
	}
	w.fail(limit, now)
}

func (w *waiter) fail(err error, now ledger.Time) {
	w.verdict = verdict{err: err}
	w.decide(now)
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// await blocks until the waiter is decided, and hands its attempt back to a.
func (w *waiter) await(ctx context.Context, a *Attempt, caller *Caller) (err error) {
	gate, over := w.host().gate, false
	defer func() {
		if !over { // The context has ended, or a hook has panicked.
			w.abandon()
		}
	}()
	var told ledger.Wait
	var timer *time.Timer
	var alarm <-chan time.Time
	for {
		state, v, due := w.poll()
		now := gate.clock.now()
		switch {
		case state == decided:
			over, *a = true, w.Attempt
			a.Waited, a.revised = max(0, now.Sub(a.Since)), errors.Is(v.err, ErrRevised)
			return v.err
		case w.listens && v.wait.Applies() && isNews(&v.wait, &told, now):
			told = v.wait
			caller.Waiting(told)
		}
		switch {
		case state == deciding: // The store will answer, or time out.
		case timer == nil:
			timer = time.NewTimer(due.Sub(now))
			defer timer.Stop()
			alarm = timer.C
		default:
			timer.Reset(due.Sub(now))
		}
		select {
		case <-w.wake:
		case <-alarm:
			w.rejudge()
		case <-ctx.Done():
			return w.interruption(ctx)
		}
	}
}

// interruption locks, and returns the error of a wait that its context has ended.
// If the time ran out while the store was away, that is the cause to name.
func (w *waiter) interruption(ctx context.Context) error {
	defer w.key.account.lock(false).mu.Unlock()
	switch {
	case !errors.Is(ctx.Err(), context.DeadlineExceeded):
	case w.state == decided && w.verdict.err != nil && !errors.Is(w.verdict.err, ErrRevised):
		return w.verdict.err
	case w.verdict.wait.Reason == quota.ReasonStore:
		return &LimitError{Reason: quota.ReasonStore, Cause: w.host().link.Away()}
	}
	return ctx.Err()
}

// poll locks, and returns where the waiter stands.
func (w *waiter) poll() (state, verdict, ledger.Time) {
	defer w.key.account.lock(false).mu.Unlock()
	if w.state == deciding {
		return deciding, verdict{}, 0
	}
	return w.state, w.verdict, w.due()
}

// rejudge locks, and judges a waiter out of turn: its time to hurry or to give up has come.
func (w *waiter) rejudge() {
	h := w.host()
	grp := w.key.account.lock(false)
	defer grp.mu.Unlock()
	now := h.gate.clock.now()
	grp.openDueBy(&w.Attempt, now)
	grp.dispatch(now)
	if w.state != queued || now < min(w.Hurry, w.Limit) {
		return
	}
	w.leave()
	grp.openLine(w.line)
	if h.link.IsUp() {
		h.ask(w)
		return
	}
	w.judge(grp, now)
	grp.apply(w, now)
	grp.dispatch(now)
}

func (w *waiter) judge(grp *group, now ledger.Time) {
	w.verdict, w.judgedAt = verdict{}, now
	if w.abandoned {
		w.verdict.err = context.Canceled
		return
	}
	w.Attempt.judge(grp, now, &w.verdict)
}

// abandon locks, and takes back whatever the waiter holds.
func (w *waiter) abandon() {
	gate := w.host().gate
	grp := w.key.account.lock(false)
	wasAdmitted := w.state == decided && w.verdict.admits()
	w.abandoned = true
	if w.state == queued {
		now := gate.clock.now()
		w.fail(context.Canceled, now)
		grp.openLine(w.line)
		grp.dispatch(now)
	}
	grp.mu.Unlock()
	if wasAdmitted {
		gate.Abandon(&w.Attempt, false)
	}
}

// isNews reports whether wait is worth telling after told.
func isNews(wait, told *ledger.Wait, now ledger.Time) bool {
	return wait.Reason != told.Reason || wait.Window != told.Window ||
		wait.Firm && wait.Until.Sub(max(now, told.Until)) >= retellAfter
}
