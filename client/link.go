package client

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

const (
	// storeTimeout is the longest that calls wait for the store before they go
	// on without it. It is then tried each reconnectInterval, and taken back
	// once it answers within reconnectTimeout.
	storeTimeout      = time.Second
	reconnectInterval = time.Second
	reconnectTimeout  = storeTimeout / 2
	// storePoll is about how often a call looks whether another process has
	// made room for it.
	storePoll = 50 * time.Millisecond
)

var errStoreSlow = fmt.Errorf("headroom: the store did not answer in time: %w", context.DeadlineExceeded)

// A link joins one host's records to the store. All admissions and replies that
// come up during one update go into the next, so a busy process makes few.
// A nil link is never up. Its fields are guarded by scheduler.mu.
type link struct {
	s *scheduler
	h *host
	// asking are new arrivals, and telling those with a reply to enter.
	asking, telling []*waiter
	// touched are the records that the store must hear about again: they have
	// requests in flight, whose lease needs renewing, or were used without it.
	touched map[*record]struct{}
	// backlog are those of them that go into the next updates.
	backlog []*record
	// running is set while a goroutine makes updates, and renewing while a
	// timer will start one.
	running, renewing bool
	down              bool
}

// stored is a record's place in the store.
type stored struct {
	name string
	// saved is the ledger as of the last update.
	saved []byte
}

func newLink(s *scheduler, h *host) *link { return &link{s: s, h: h, touched: map[*record]struct{}{}} }

func (l *link) isUp() bool { return l != nil && !l.down }

func (l *link) pollInterval() time.Duration {
	if !l.isUp() {
		return 0
	}
	return storePoll/2 + rand.N(storePoll) // Jitter gives each process its turn.
}

func (l *link) ask(w *waiter) {
	l.asking = append(l.asking, w)
	l.wake()
}

func (l *link) tell(w *waiter) {
	l.telling = append(l.telling, w)
	l.wake()
}

// touch prepares a key's records to be used while the store is down.
func (l *link) touch(k *key) {
	if l == nil || !l.down {
		return
	}
	for _, r := range k.storedRecords() {
		if r != nil {
			r.CutOff(l.s.owner)
			l.touched[r] = struct{}{}
		}
	}
}

// storedRecords returns the key's records, with nil for those that hold nothing.
func (k *key) storedRecords() [ledger.Scopes]*record {
	records := k.records
	if k.host.budget == nil {
		records[ledger.Host] = nil
	}
	return records
}

func (l *link) wake() {
	if !l.running {
		l.running = true
		go l.run()
	}
}

// run makes updates until there is nothing to do.
func (l *link) run() {
	for u := l.begin(); u != nil; u = l.begin() {
		if err := l.within(storeTimeout, u.names, u.change); err != nil {
			l.fail(u)
			l.s.config.emit(context.Background(), Event{Kind: EventStoreDown, Host: l.h.name, Err: err})
			time.AfterFunc(reconnectInterval, l.reconnect)
			return
		}
		u.commit()
	}
}

// within makes an update, and gives up on it after the timeout even if the
// store ignores its context. It calls change with the scheduler's lock held.
func (l *link) within(timeout time.Duration, names []string, change func(time.Time, []quota.Record) error) error {
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeout, errStoreSlow)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		done <- l.s.config.Store.Update(ctx, l.h.name, names, func(now time.Time, records []quota.Record) error {
			l.s.mu.Lock()
			defer l.s.mu.Unlock()
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return change(now, records)
		})
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// begin locks, and returns the next update, or nil if there is none to make.
func (l *link) begin() *update {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	now := l.s.clock.now()
	if u := newUpdate(l, now); len(u.records) > 0 {
		return u
	}
	l.s.rest(l.h, now)
	l.running = false
	if len(l.touched) > 0 && !l.renewing {
		l.renewing = true
		time.AfterFunc(ledger.Renewal, l.renew)
	}
	return nil
}

// renew locks, and has the touched records written.
func (l *link) renew() {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	if l.renewing = false; !l.down {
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

// fail locks, and does in memory what an update and those after it were to do.
func (l *link) fail(u *update) {
	s := l.s
	s.mu.Lock()
	defer s.mu.Unlock()
	u.rollBack()
	l.down, l.running = true, false
	for _, w := range append(u.telling, l.telling...) {
		s.enter(w)
		w.state = idle
		w.signal()
	}
	now := l.s.clock.now()
	for _, w := range append(u.asking, l.asking...) {
		s.place(w, s.check(w, now), now)
	}
	l.asking, l.telling = nil, nil
	s.dispatch(l.h, now)
}

// reconnect tries the store with a write, and goes back to it if that works.
func (l *link) reconnect() {
	err := l.within(reconnectTimeout, []string{"ping"}, func(_ time.Time, records []quota.Record) error {
		records[0] = quota.Record{Data: []byte("ping"), TTL: time.Minute}
		return nil
	})
	if err == nil {
		l.s.config.emit(context.Background(), Event{Kind: EventStoreUp, Host: l.h.name})
	}
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	switch {
	case err == nil:
		l.down = false
		for r := range l.touched {
			l.h.stir(r)
		}
		l.resend()
	case l.s.hosts[l.h.name] == l.h: // The host is not forgotten.
		time.AfterFunc(reconnectInterval, l.reconnect)
	}
}
