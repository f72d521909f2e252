package client

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

const (
	// maxBatch bounds each part of an update: replies, arrivals, queued calls and renewals.
	maxBatch = 128
	// storeLife is how long a record outlives the last thing that it must remember.
	storeLife = time.Hour
	// leastSkew is the smallest difference from the store's clock that is not
	// just the time it took to ask.
	leastSkew = 20 * time.Millisecond
)

// An update is one atomic step on the store: it enters some replies, and checks
// some waiters. The store may run it several times, so nobody hears of its
// outcome until commit.
type update struct {
	*link
	telling []*message
	asking  []*waiter
	records []*record
	names   []string

	// failed is set when the update has been given up on.
	failed bool
	// ran is set when the rest holds the outcome of a run.
	ran bool
	// written is each record's new state, and damage why it cannot be read.
	written [][]byte
	damage  map[*record]error
}

// takeBatch removes and returns the start of a list.
func takeBatch[T any](list *[]T) []T {
	n := min(len(*list), maxBatch)
	batch := slices.Clone((*list)[:n])
	if *list = (*list)[n:]; len(*list) == 0 {
		*list = nil
	}
	return batch
}

// newUpdate gathers what there is to do, and returns nil if that is nothing.
func newUpdate(l *link, now ledger.Time) *update {
	telling, asking := takeBatch(&l.telling), takeBatch(&l.asking)
	for _, m := range telling {
		m.attempt.key.stir()
	}
	for range maxBatch {
		w := l.h.next(now)
		if w == nil {
			break
		}
		asking = append(asking, w)
	}
	if len(telling)+len(asking)+len(l.backlog) == 0 {
		return nil
	}
	u := &update{link: l, telling: telling, asking: asking}
	slices.SortFunc(u.asking, (*waiter).compare)
	for _, m := range u.telling {
		u.includeAll(m.attempt.key)
	}
	for _, w := range u.asking {
		u.includeAll(w.key)
	}
	for _, r := range takeBatch(&l.backlog) {
		if _, kept := l.touched[r]; kept {
			u.include(r)
		}
	}
	u.written = make([][]byte, len(u.records))
	return u
}

func (u *update) includeAll(k *key) {
	for _, r := range k.storedRecords() {
		u.include(r)
	}
}

func (u *update) include(r *record) {
	if r == nil || slices.Contains(u.records, r) {
		return
	}
	u.records, u.names = append(u.records, r), append(u.names, r.stored.name)
	if r.IsCutOff() {
		r.stored.saved = r.Encode() // It has changed since it was saved.
	}
}

// change locks. It is what the store runs.
func (u *update) change(storeNow time.Time, records []quota.Record) error {
	u.s.mu.Lock()
	defer u.s.mu.Unlock()
	if u.failed {
		return errStoreSlow
	}
	u.rollBack()
	u.ran = true
	now := u.s.clock.now()
	u.h.skew = ledger.At(storeNow) - now
	if time.Duration(u.h.skew).Abs() < leastSkew {
		u.h.skew = 0
	}
	for i, r := range u.records {
		u.load(r, records[i].Data)
		r.Renew(now+u.h.skew, u.s.owner)
	}
	for _, m := range u.telling {
		m.enter(u.s)
	}
	for _, w := range u.asking {
		u.judge(w, now)
	}
	for i, r := range u.records {
		u.written[i] = r.Encode()
		if u.damage[r] == nil && !bytes.Equal(u.written[i], records[i].Data) {
			records[i] = quota.Record{Data: u.written[i], TTL: max(0, r.KeepUntil().Sub(now+u.h.skew)) + storeLife}
		}
	}
	return nil
}

// load brings a record up to date with the store.
func (u *update) load(r *record, data []byte) {
	if saved := r.stored.saved; bytes.Equal(data, saved) && (data == nil) == (saved == nil) {
		return // Nobody else has written it.
	}
	theirs, err := ledger.Decode(data)
	if err != nil {
		if u.damage == nil {
			u.damage = map[*record]error{}
		}
		u.damage[r] = fmt.Errorf("headroom: cannot read record %q of host %q in the store: %w", r.stored.name, u.h.name, err)
		return
	}
	theirs.Merge(&r.Ledger, u.s.owner)
	r.Ledger = *theirs
}

func (u *update) judge(w *waiter, now ledger.Time) {
	for _, r := range w.key.records {
		if err := u.damage[r]; err != nil {
			w.verdict = verdict{err: err}
			return
		}
	}
	u.s.judge(w, now)
}

// rollBack undoes a run that did not take effect.
func (u *update) rollBack() {
	if !u.ran {
		return
	}
	for _, w := range u.asking {
		w.retract()
	}
	for _, r := range u.records {
		saved, _ := ledger.Decode(r.stored.saved) // We wrote it ourselves.
		r.Ledger = *saved
	}
	u.ran, u.damage = false, nil
}

// commit locks, and tells the waiters the outcome.
func (u *update) commit() {
	s := u.s
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, r := range u.records {
		r.stored.saved = u.written[i]
		if r.Flights.Of(s.owner) > 0 {
			u.touched[r] = struct{}{}
		} else {
			delete(u.touched, r)
		}
	}
	for _, m := range u.telling {
		m.confirm()
	}
	now := u.s.clock.now()
	for _, w := range u.asking {
		s.apply(w, now)
	}
	s.rest(u.h, now)
}
