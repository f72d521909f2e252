// Package gate lets requests through when their ledgers allow it. It owns the
// locks and the timers, and knows no HTTP.
//
// [Gate.Acquire] finds an attempt's key, locks the key's group, checks the books
// and takes from them. Only an attempt that is held becomes a waiter, which is
// parked in a line at the barrier that holds it.
//
// A line is opened by three things: a reply that [Gate.Record] enters in its
// ledger, its own timer, and the store's return. Whoever opens it runs
// group.dispatch, which judges the heads of the open lines in turn, and wakes
// each waiter that it lets through or turns away. With a store the same steps
// run inside an update (store.go), and waiters hear of them when that commits.
package gate

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/queue"
	"github.com/headroom/headroom/internal/window"
	"github.com/headroom/headroom/quota"
)

// A Gate has the ledgers of all hosts and keys, and the calls that wait on them.
type Gate struct {
	store  quota.Store
	notify func(host string, away error)
	owner  ledger.Owner
	clock  clock
	// version counts the calls of Revise.
	version atomic.Uint64
	// waiters counts those there have been, which orders those that came at one instant.
	waiters atomic.Uint64
	registry
}

// New returns a gate. If store is not nil, notify hears when it goes and returns.
func New(store quota.Store, notify func(host string, away error)) *Gate {
	g := &Gate{store: store, notify: notify, owner: ledger.Owner(rand.Uint64())}
	g.clock.init()
	return g
}

// Now returns the time on the gate's clock.
func (g *Gate) Now() ledger.Time { return g.clock.now() }

// Version returns what an attempt must carry to show that its policy is current.
func (g *Gate) Version() uint64 { return g.version.Load() }

// A Policy is the limits that the user and the provider set on one host. It never
// changes: each attempt brings the one in force.
type Policy struct {
	Rules ledger.Rules
	// A budget is nil if it has no cap.
	Host, Tenant, Offline *quota.Budget
	MaxQueue              int
}

// joinsAccounts reports whether it limits all of a host's accounts together.
func (p *Policy) joinsAccounts() bool {
	return p.Host != nil || p.Tenant != nil || p.Rules.PerSecond > 0
}

// An Attempt is one sending of a call's request, from asking to go until it is over.
type Attempt struct {
	ledger.Request
	// ID is a hash of the host and the key, and Alias one of the host and the
	// credential, or zero. Keys with one alias share a count.
	ID, Alias uint64
	Tenant    string
	Policy    *Policy
	// Budget is the key's, and nil if it has no cap.
	Budget  *quota.Budget
	Version uint64
	// Slot is the innermost that the call holds, if any.
	Slot *Slot
	// Patience is how long it may wait.
	Patience time.Duration

	// The rest is set by Acquire. A retry keeps the call's place in line.
	Ticket ledger.Ticket
	Waited time.Duration
	key    *key
	tenant *tenant
	order  queue.Order
	// revised is set if its wait was cut short by [ErrRevised], and goes on.
	revised bool
	relay   *relay
}

// A Caller is what the gate needs of a call only now and then.
type Caller struct {
	// Names is called for a key that is new.
	Names func() Names
	// Expiry is called if the attempt has to wait, and returns when it must have
	// gone by, besides its context's deadline. It is zero for no such time.
	Expiry func() time.Time
	// Waiting, if not nil, is called outside any lock with each new cause of the wait.
	Waiting func(ledger.Wait)
}

// A LimitError is the wait that an attempt could not sit out.
type LimitError struct {
	ledger.Wait
	// Cause is why the store is away, if that is the reason.
	Cause error
}

func (e *LimitError) Error() string { return string(e.Reason) }

// ErrRevised asks for an attempt to be made out afresh, since its policy has changed.
var ErrRevised = errors.New("the policy has changed")

// Acquire returns when the attempt may be sent, which [Gate.Record] must follow. If
// it cannot be, Acquire returns a *LimitError, [ErrRevised], the context's error
// or that of a damaged record.
func (g *Gate) Acquire(ctx context.Context, a *Attempt, caller *Caller) error {
	if a.relay != nil {
		began := g.clock.now()
		a.relay.await(ctx, a.Patience)
		paused := g.clock.now().Sub(began)
		a.Patience = max(0, a.Patience-paused)
		defer func() { a.Waited += paused }()
	}
	grp := g.lockKey(a, caller)
	if a.relay != nil {
		close(a.relay.done) // The next finds the lock taken.
		a.relay = nil
	}
	if a.Version != g.version.Load() {
		grp.mu.Unlock()
		return ErrRevised
	}
	now, h := g.clock.now(), a.host()
	a.arrive(ctx, g.owner, now)
	a.key.prepare(a, caller)
	if a.hasCompany(grp) {
		grp.openDueBy(a, now)
		if !h.link.IsUp() {
			grp.dispatch(now)
		}
	}
	var v verdict
	if !h.link.IsUp() {
		a.judge(grp, now, &v)
		if v.admits() {
			a.depart(now, true)
			grp.mu.Unlock()
			return nil
		}
	}
	w := newWaiter(ctx, a, caller, now)
	grp.receive(w, &v, now)
	grp.mu.Unlock()
	return w.await(ctx, a, caller)
}

func (a *Attempt) host() *host { return a.key.account.host }

// arrive counts an attempt as waiting, and sets its times.
func (a *Attempt) arrive(ctx context.Context, owner ledger.Owner, now ledger.Time) {
	k := a.key
	k.waiting++
	if a.WasRefused {
		k.retries++
	}
	k.usedAt = now
	a.Owner, a.Account, a.Waited = owner, uint32(a.ID), 0
	a.Since, a.Limit = now, now.Add(a.Patience)
	if !a.revised {
		a.Hurry = a.Limit
	}
	a.Hurry, a.revised = min(a.Hurry, a.Limit), false
	if deadline, ok := ctx.Deadline(); ok {
		left := min(deadline.Sub(now.Std()), window.Forever)
		a.Limit, a.Hurry = min(a.Limit, now.Add(left)), min(a.Hurry, now.Add(left/2))
	}
	if a.order.Time == 0 {
		a.order.Time = int64(now)
	}
	a.tenant = k.account.tenantFor(a, now)
}

// depart counts an attempt as no longer waiting.
func (a *Attempt) depart(now ledger.Time, sent bool) {
	a.key.waiting--
	if a.WasRefused {
		a.key.retries--
	}
	if sent {
		a.key.flying++
	}
	if a.tenant != nil {
		a.tenant.depart(a, now, sent)
	}
}

// barriers returns what the attempt draws on, by scope. Those that it has no use for are nil.
func (a *Attempt) barriers(grp *group) (all [ledger.Scopes]*barrier) {
	account := a.key.account
	all[ledger.Account], all[ledger.Key] = &account.barrier, a.key.budget
	if h := account.host; grp == &h.group {
		all[ledger.Host], all[ledger.Offline] = &h.barrier, &h.offline
		if a.tenant != nil {
			all[ledger.Tenant] = a.tenant.budget
		}
	}
	return all
}

// hasCompany reports whether calls wait on anything that the attempt draws on.
func (a *Attempt) hasCompany(grp *group) bool {
	account := a.key.account
	if h := account.host; grp == &h.group && (h.barrier.lines != nil || h.offline.lines != nil || a.tenant != nil && a.tenant.budget.hasLines()) {
		return true
	}
	return account.lines != nil || a.key.budget.hasLines()
}

// books fills in the attempt's books.
func (a *Attempt) books(grp *group, b *ledger.Books) {
	account := a.key.account
	b.Rules, b.Guard = &a.Policy.Rules, &a.key.guard
	b.Ledgers[ledger.Account] = &account.Ledger
	if own := a.key.budget; own != nil {
		b.Ledgers[ledger.Key] = &own.Ledger
		b.Cap(ledger.Key, a.Budget)
	}
	if h := account.host; grp == &h.group {
		b.Address, b.Ledgers[ledger.Offline] = &h.address, &h.offline.Ledger
		b.Ledgers[ledger.Host] = &h.barrier.Ledger
		b.Cap(ledger.Host, a.Policy.Host)
		if t := a.tenant; t != nil && t.budget != nil {
			b.Ledgers[ledger.Tenant] = &t.budget.Ledger
			b.Cap(ledger.Tenant, a.Policy.Tenant)
		}
	}
}

// A verdict is what holds an attempt, or else what fails it. The zero verdict
// lets it go.
type verdict struct {
	wait ledger.Wait
	err  error
}

func (v *verdict) admits() bool { return v.err == nil && !v.wait.Applies() }

// judge sets the verdict on an attempt, and if that lets it go, enters it in the books.
func (a *Attempt) judge(grp *group, now ledger.Time, v *verdict) {
	var books ledger.Books
	a.books(grp, &books)
	a.Backlog, a.Retries, a.Held = int(a.key.waiting)-1, int(a.key.retries), a.Slot.laneOn(a)
	if a.tenant != nil {
		a.Usage, a.Rivals = &a.tenant.usage, a.tenant.rivals(now)
	}
	if h := a.host(); h.link != nil {
		a.judgeShared(h, &books, now, v)
	} else if books.Check(now, &a.Request, &v.wait); !v.wait.Applies() {
		books.Take(now, &a.Request, &a.Ticket)
	}
}

// KeyName returns the name of the key of an attempt that has been to the gate, or "".
func (a *Attempt) KeyName() string {
	if a.key == nil {
		return ""
	}
	return a.key.name
}
