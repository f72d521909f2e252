// Package fleet keeps one host's ledgers in a store that other processes share.
//
// A [Link] runs batches of work on the ledgers inside Store.Update. All that comes
// up during one update goes into the next, so a busy process makes few. It renews
// this process's leases, and notices when the store is away and when it is back.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/roster"
	"github.com/headroom/headroom/quota"
)

// Timeout is the longest that an update may take before the store counts as away.
const Timeout = time.Second

var (
	errSlow   = fmt.Errorf("the store did not answer within %v: %w", Timeout, context.DeadlineExceeded)
	errNotRun = errors.New("the store's Update returned without calling its function")
)

// A Record is a ledger and its place in the store.
type Record struct {
	ledger.Ledger
	// stored is nil without a store.
	stored *stored
}

type stored struct {
	name string
	// saved is the ledger as of the last update, and damage why that could not read it.
	saved  []byte
	damage error
}

// Damage returns why the record cannot be read from the store, if it cannot.
func (r *Record) Damage() error {
	if r.stored == nil {
		return nil
	}
	return r.stored.damage
}

// A Batch is work to be done in one atomic step on the store.
type Batch struct {
	// Records are those that it touches, in any order and any number of times.
	Records []*Record
	// Run does the work. The store may have it run again after Undo, which takes
	// back what it changed outside the records.
	Run, Undo func()
	// Done is called once: when the last run has taken effect, or when none will.
	Done func(committed bool)
}

// A Link joins one host's records to the store. Its owner sets the exported fields
// but for Skew. Mu is held in all of its methods, and in every call that it makes
// but to Notify. A nil Link has no store.
type Link struct {
	Store quota.Store
	Host  string
	Owner ledger.Owner
	Mu    *sync.Mutex
	Now   func() ledger.Time
	// Next returns the work there is, or nil.
	Next func() *Batch
	// Resume says that the store is back.
	Resume func()
	// Notify says that the store is away and why, or with nil that it is back.
	Notify func(error)
	// Skew is the store's clock less ours.
	Skew ledger.Time

	// leased are the records that the store must hear about again: they have
	// requests in flight, or were used without it. due go into the next updates.
	leased map[*Record]struct{}
	due    []*Record
	// running is set while a goroutine makes updates, and renewing while a timer
	// will start one.
	running, renewing bool
	// outage is nil while the store answers.
	outage *outage
}

// Name gives a new record its name in the store.
func (l *Link) Name(r *Record, name string) {
	if l != nil {
		r.stored = &stored{name: name}
	}
}

// IsUp reports whether work has to go through the store.
func (l *Link) IsUp() bool { return l != nil && l.outage == nil }

// IsBusy reports whether an update is on its way.
func (l *Link) IsBusy() bool { return l != nil && l.running }

// Forget stops the store from hearing of a record again.
func (l *Link) Forget(r *Record) {
	if l != nil {
		delete(l.leased, r)
	}
}

// Wake has Next called, until there is no more to do.
func (l *Link) Wake() {
	if !l.running && l.outage == nil {
		l.running = true
		go l.run()
	}
}

// run locks, and makes updates until there is nothing to do, or one fails.
func (l *Link) run() {
	for u := l.begin(); u != nil; u = l.begin() {
		deadline := time.Now().Add(Timeout)
		ctx, cancel := context.WithDeadlineCause(context.Background(), deadline, errSlow)
		// Calls go on at the deadline even if the store ignores its context.
		stop := context.AfterFunc(ctx, func() { u.fail(errSlow) })
		err := l.Store.Update(ctx, l.Host, u.names, u.change)
		isInTime := stop()
		cancel()
		if err != nil && !time.Now().Before(deadline) {
			err = errSlow // The store's own timer was the first to fire.
		}
		switch {
		case !isInTime:
			return
		case err != nil || u.written == nil:
			u.fail(cmp.Or(err, errNotRun))
			return
		}
		u.commit()
		runtime.Gosched() // The calls that it has let go can then join the next update.
	}
}

func (l *Link) lease(r *Record) {
	if l.leased == nil {
		l.leased = map[*Record]struct{}{}
	}
	l.leased[r] = struct{}{}
	l.renewLater()
}

func (l *Link) renewLater() {
	if !l.renewing && len(l.leased) > 0 {
		l.renewing = true
		time.AfterFunc(roster.Renewal, l.renew)
	}
}

// renew locks, and has the leased records written. While the store is away, only
// spending that it has not heard of is worth trying it for.
func (l *Link) renew() {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	l.renewing = false
	if l.IsUp() {
		l.resend()
		l.renewLater() // This update may fail.
		return
	}
	for r := range l.leased {
		if r.Owes() || r.Fleet.Holds(l.Owner) {
			l.renewLater()
			l.Retry()
		}
	}
}

func (l *Link) resend() {
	l.due = l.due[:0]
	for r := range l.leased {
		l.due = append(l.due, r)
	}
	l.Wake()
}
