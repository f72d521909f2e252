package client

import (
	"context"
	"fmt"
	"time"

	"github.com/headroom/headroom/internal/ledger"
)

// storeTimeout is the longest that calls wait for the store before they go on
// without it.
const storeTimeout = time.Second

var errStoreSlow = fmt.Errorf("headroom: the store did not answer in time: %w", context.DeadlineExceeded)

// A link joins one host's records to the store. All admissions and replies that
// come up during one update go into the next, so a busy process makes few.
// A nil link is never up. Its fields are guarded by scheduler.mu.
type link struct {
	s *scheduler
	h *host
	// asking are new arrivals, and telling the replies to enter.
	asking  []*waiter
	telling []*message
	// touched are the records that the store must hear about again: they have
	// requests in flight, whose lease needs renewing, or were used without it.
	touched map[*record]struct{}
	// backlog are those of them that go into the next updates.
	backlog []*record
	// running is set while a goroutine makes updates, and the other two while a
	// timer will start one.
	running, renewing, flushing bool
	// rush is how many replies have come in quick succession, the last at repliedAt.
	rush      int
	repliedAt ledger.Time
	// outage is nil while the store answers.
	outage *outage
}

// stored is a record's place in the store.
type stored struct {
	name string
	// saved is the ledger as of the last update.
	saved []byte
}

func newLink(s *scheduler, h *host) *link { return &link{s: s, h: h, touched: map[*record]struct{}{}} }

func (l *link) isUp() bool { return l != nil && l.outage == nil }

func (l *link) ask(w *waiter) {
	l.asking = append(l.asking, w)
	l.wake()
}

// storedRecords returns the key's records, with nil for those that hold nothing.
func (k *key) storedRecords() [ledger.Scopes]*record {
	records := k.records
	if k.host.budget == nil {
		records[ledger.Host] = nil
	}
	return records
}

// forget stops the store from hearing of a record again.
func (l *link) forget(r *record) {
	if l != nil {
		delete(l.touched, r)
	}
}

func (l *link) wake() {
	if !l.running {
		l.running = true
		go l.run()
	}
}

// run makes updates until there is nothing to do, or one fails.
func (l *link) run() {
	for u := l.begin(); u != nil; u = l.begin() {
		if len(u.records) == 0 {
			continue
		}
		ctx, cancel := context.WithTimeoutCause(context.Background(), storeTimeout, errStoreSlow)
		// Calls go on at the timeout even if the store ignores its context.
		inTime := context.AfterFunc(ctx, func() { l.fail(u, errStoreSlow) })
		err := l.s.config.Store.Update(ctx, l.h.name, u.names, u.change)
		late := !inTime()
		cancel()
		switch {
		case late:
			return
		case err != nil:
			l.fail(u, err)
			return
		}
		u.commit()
	}
}

// begin locks, and returns the next update, or nil if there is none to make.
func (l *link) begin() *update {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	if len(l.touched) > 0 && !l.renewing {
		l.renewing = true
		time.AfterFunc(ledger.Renewal, l.renew)
	}
	now := l.s.clock.now()
	if u := newUpdate(l, now); u != nil {
		return u
	}
	l.s.rest(l.h, now)
	l.running = false
	return nil
}

// renew locks, and has the touched records written.
func (l *link) renew() {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	l.renewing = false
	if l.isUp() {
		l.resend()
	}
}

func (l *link) resend() {
	l.backlog = l.backlog[:0]
	for r := range l.touched {
		l.backlog = append(l.backlog, r)
	}
	l.wake()
}
