package client

import (
	"context"
	"net/http"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// A flight is one attempt of a call, from asking to go until its reply is entered.
type flight struct {
	identity identity
	request  ledger.Request
	// pass is the key's, if it has one. key is nil while that has been enough.
	pass   *pass
	key    *key
	ticket ledger.Ticket
}

// An aftermath is what stands in the way of a retry.
type aftermath struct {
	// refusal is the wait that the reply began, if it was a refusal.
	refusal ledger.Wait
	// clearAt is the earliest that the call could be sent again.
	clearAt ledger.Time
}

// settle locks, and enters a reply. With a store it returns once that has what
// matters in the reply, so that a process which then exits forgets nothing.
func (s *scheduler) settle(ctx context.Context, f *flight, reply *ledger.Reply, after *aftermath) {
	s.mu.Lock()
	m := s.land(f, reply, after)
	s.mu.Unlock()
	if m == nil || m.entered == nil {
		return
	}
	select {
	case <-m.entered:
		*after = m.aftermath
	case <-ctx.Done():
	}
}

// lose locks, and settles a flight that will have no reply, because its call has panicked.
func (s *scheduler) lose(f *flight) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forfeit(f, false)
}

var noReport quota.Report

// forfeit settles a flight without a reply.
func (s *scheduler) forfeit(f *flight, unsent bool) {
	s.land(f, &ledger.Reply{At: s.clock.now(), Unsent: unsent, Report: &noReport}, new(aftermath))
}

// land enters a reply and lets out whoever that makes room for, or else returns
// the message that takes it to the store.
func (s *scheduler) land(f *flight, reply *ledger.Reply, after *aftermath) *message {
	if f.key == nil {
		f.key = s.keys[f.identity.id] // It is kept while it has requests in flight.
	}
	k, h := f.key, f.key.host
	s.recall(k)
	if h.provider.MaxUnauthorized > 0 && reply.Status != 0 && reply.Status < http.StatusInternalServerError && !reply.Refused {
		k.guard = k.guard.Observe(reply.At, f.identity.token, reply.Status != http.StatusUnauthorized)
	}
	k.flying--
	k.usedAt = max(k.usedAt, reply.At)
	k.stir()
	if h.link.isUp() {
		return h.link.tell(f, reply)
	}
	h.link.touch(k, reply.At, true)
	f.enter(reply, after)
	if len(h.stirred) > 0 {
		s.dispatch(h, s.clock.now())
	}
	return nil
}

// enter writes a reply in the books, and if it is a failure, sets its aftermath.
func (f *flight) enter(reply *ledger.Reply, after *aftermath) {
	h, books := f.key.host, f.key.books()
	now := reply.At + h.skew
	refusal := books.Settle(now, &f.request, &f.ticket, reply)
	if reply.Failed() && !f.request.SlotOnly {
		h.localize(&refusal)
		*after = aftermath{refusal, max(refusal.Until, h.local(books.ClearAt(now, f.request)))}
	}
}
