package client

import (
	"context"
	"fmt"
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
	// maxPings bounds the goroutines that a store which never returns can keep.
	maxPings = 64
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
	// While the store is down, pinger tries it, and pings are the tries under way.
	down   bool
	pinger *time.Timer
	pings  int
}

// stored is a record's place in the store.
type stored struct {
	name string
	// saved is the ledger as of the last update.
	saved []byte
}

func newLink(s *scheduler, h *host) *link { return &link{s: s, h: h, touched: map[*record]struct{}{}} }

func (l *link) isUp() bool { return l != nil && !l.down }

func (l *link) ask(w *waiter) {
	l.asking = append(l.asking, w)
	l.wake()
}

func (l *link) tell(w *waiter) {
	l.telling = append(l.telling, w)
	l.wake()
}

// touch prepares a key's records to be used while the store is down.
func (l *link) touch(k *key, now ledger.Time) {
	if l == nil || !l.down {
		return
	}
	for _, r := range k.storedRecords() {
		if r != nil {
			r.CutOff(now+l.h.skew, l.s.owner)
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

// run makes updates until there is nothing to do, or one fails.
func (l *link) run() {
	for u := l.begin(); u != nil; u = l.begin() {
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
func (l *link) fail(u *update, err error) {
	defer l.s.config.emit(context.Background(), Event{Kind: EventStoreDown, Host: l.h.name, Err: err})
	s := l.s
	s.mu.Lock()
	defer s.mu.Unlock()
	u.rollBack()
	u.failed = true
	l.down, l.running, l.pinger = true, false, time.AfterFunc(reconnectInterval, l.reconnect)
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

// reconnect locks. It tries the store until that answers or the host is forgotten.
func (l *link) reconnect() {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	if !l.down || l.s.hosts[l.h.name] != l.h {
		return
	}
	if l.pings < maxPings {
		l.pings++
		go l.ping()
	}
	l.pinger.Reset(reconnectInterval)
}

// ping locks. It goes back to the store if that takes a write in good time.
func (l *link) ping() {
	ctx, cancel := context.WithTimeout(context.Background(), reconnectTimeout)
	defer cancel()
	err := l.s.config.Store.Update(ctx, l.h.name, []string{"ping"}, func(_ time.Time, records []quota.Record) error {
		records[0] = quota.Record{Data: []byte("ping"), TTL: time.Minute}
		return nil
	})
	back := err == nil && ctx.Err() == nil
	if back {
		l.s.config.emit(context.Background(), Event{Kind: EventStoreUp, Host: l.h.name})
	}
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	if l.pings--; back {
		l.down = false
		l.pinger.Stop()
		for r := range l.touched {
			l.h.stir(r)
		}
		l.resend()
	}
}
