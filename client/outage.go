package client

import (
	"context"
	"slices"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

const (
	// A store that is down is tried each pingInterval, and taken back once it
	// answers within pingTimeout.
	pingInterval = time.Second
	pingTimeout  = storeTimeout / 2
	// maxPings bounds the goroutines that a store which never returns can keep.
	maxPings = 64
)

// An outage is a time in which calls go on without the store.
type outage struct {
	cause error
	// reported is set once a call has been affected, and an event has said so.
	reported bool
	timer    *time.Timer
	pings    int
}

// fail locks, and does in memory what an update and those after it were to do.
func (l *link) fail(u *update, err error) {
	s := l.s
	s.mu.Lock()
	defer s.mu.Unlock()
	u.rollBack()
	u.failed = true
	o := &outage{cause: err}
	o.timer = time.AfterFunc(pingInterval, func() { l.reconnect(o) })
	l.outage, l.running = o, false

	now := s.clock.now()
	telling, asking := slices.Concat(u.telling, l.telling), slices.Concat(u.asking, l.asking)
	l.telling, l.asking = nil, nil
	for _, m := range telling {
		l.touch(m.attempt.key, m.reply.At)
		if m.entered != nil { // A program may close its store once its last call has returned.
			l.reportOutage()
		}
		m.enter(s)
		m.confirm()
	}
	for _, w := range asking {
		s.judge(w, now)
		s.apply(w, now)
	}
	s.dispatch(l.h, now)
}

// touch prepares a key's records to be used without the store, if it is down.
func (l *link) touch(k *key, now ledger.Time) {
	if l == nil || l.outage == nil {
		return
	}
	for _, r := range k.storedRecords() {
		if r != nil {
			r.CutOff(now+l.h.skew, l.s.owner)
			l.touched[r] = struct{}{}
		}
	}
}

// reportOutage says that the store is down, if it is, when that first affects a call.
func (l *link) reportOutage() {
	if l != nil && l.outage != nil && !l.outage.reported {
		l.outage.reported = true
		go l.s.config.emit(context.Background(), Event{Kind: EventStoreDown, Host: l.h.name, Err: l.outage.cause})
	}
}

// reconnect locks. It tries the store until that answers or the host is forgotten.
func (l *link) reconnect(o *outage) {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	if l.outage != o || l.s.hosts[l.h.name] != l.h {
		return
	}
	if o.pings < maxPings {
		o.pings++
		go func() {
			if l.endOutage(o, l.ping()) {
				l.s.config.emit(context.Background(), Event{Kind: EventStoreUp, Host: l.h.name})
			}
		}()
	}
	o.timer.Reset(pingInterval)
}

// ping reports whether the store takes a write in good time.
func (l *link) ping() bool {
	ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
	defer cancel()
	err := l.s.config.Store.Update(ctx, l.h.name, []string{"ping"}, func(_ time.Time, records []quota.Record) error {
		records[0] = quota.Record{Data: []byte("ping"), TTL: time.Minute}
		return nil
	})
	return err == nil && ctx.Err() == nil
}

// endOutage locks, and goes back to the store if it answered. It reports whether
// that is news.
func (l *link) endOutage(o *outage, answered bool) bool {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	o.pings--
	if !answered || l.outage != o {
		return false
	}
	l.outage = nil
	o.timer.Stop()
	for r := range l.touched {
		l.h.stir(r)
	}
	l.resend()
	return o.reported
}
