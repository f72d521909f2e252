package client

import (
	"context"
	"net/http"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// An aftermath is what stands in the way of a retry.
type aftermath struct {
	// refusal is the wait that the reply began, if it was a refusal.
	refusal ledger.Wait
	// clearAt is the earliest that the call could be sent again.
	clearAt ledger.Time
}

// settle locks, and enters a reply. With a store it returns once that has what
// matters in the reply, so that a process which then exits forgets nothing.
func (s *scheduler) settle(ctx context.Context, a *attempt, reply *ledger.Reply, after *aftermath) {
	s.mu.Lock()
	m := s.land(a, reply, after)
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

// settleLost locks, and settles an attempt whose call has panicked.
func (s *scheduler) settleLost(a *attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forfeit(a, s.noResponse())
}

var noReport quota.Report

// noResponse returns the reply of an attempt that ends now without one.
func (s *scheduler) noResponse() *ledger.Reply {
	return &ledger.Reply{At: s.clock.now(), Report: &noReport}
}

// forfeit settles an attempt whose call has gone.
func (s *scheduler) forfeit(a *attempt, reply *ledger.Reply) { s.land(a, reply, new(aftermath)) }

// land enters a reply and lets out whoever that makes room for, or else returns
// the message that takes it to the store.
func (s *scheduler) land(a *attempt, reply *ledger.Reply, after *aftermath) *message {
	if a.key == nil {
		a.key = s.keys[a.identity.id] // It is kept while it has requests in flight.
	}
	k, h := a.key, a.key.host
	s.recall(k)
	k.noteToken(a.identity.token, reply)
	k.flying--
	k.usedAt = max(k.usedAt, reply.At)
	k.stir()
	if h.link.isUp() {
		return h.link.tell(a, reply)
	}
	h.link.touch(k, reply.At)
	h.link.reportOutage()
	s.enter(a, reply, after)
	if len(h.stirred) > 0 {
		s.dispatch(h, s.clock.now())
	}
	return nil
}

// noteToken tells the key's guard whether a reply accepts the token, if it says.
func (k *key) noteToken(token uint64, reply *ledger.Reply) {
	if k.host.provider.MaxUnauthorized > 0 && reply.Status != 0 && reply.Status < http.StatusInternalServerError && !reply.Refused {
		k.guard = k.guard.Observe(reply.At, token, reply.Status != http.StatusUnauthorized)
	}
}

// enter writes a reply in the books, and if it is a failure, sets its aftermath.
func (s *scheduler) enter(a *attempt, reply *ledger.Reply, after *aftermath) {
	h, books := a.key.host, a.key.books()
	refusal := books.Settle(reply.At+h.skew, &a.request, &a.ticket, reply)
	if reply.Failed() && !a.request.SlotOnly {
		// Asked as of the reply, the books would take what has been sent since
		// for a sign that the clock was set back.
		clearAt := books.ClearAt(s.clock.now()+h.skew, a.request)
		h.localize(&refusal)
		*after = aftermath{refusal, max(refusal.Until, h.local(clearAt))}
	}
}
