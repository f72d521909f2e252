package client

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/headroom/headroom/internal/ledger"
)

const (
	// recheckInterval is the longest that a timer is trusted. Timers stand still
	// while a machine is suspended, and the server's windows do not.
	recheckInterval = time.Minute
	// A store is polled less often the longer a call has waited, within these bounds.
	quickestPoll = 50 * time.Millisecond
	slowestPoll  = time.Second
)

// waits are the queues of one record, with the one timer that serves them.
type waits struct {
	queues []*queue
	timer  *time.Timer
	wakeAt ledger.Time
}

// rest leaves the queues that cannot move to their records' timers.
func (s *scheduler) rest(h *host, now ledger.Time) {
	h.stirred = slices.DeleteFunc(h.stirred, func(q *queue) bool {
		if q.len() > 0 && (q.open || q.overdue(now) != nil) {
			return false
		}
		q.stirred = false
		if r := q.record; r.waits != nil {
			s.setTimer(h, r, r.waits.nextWake(now, h.link.isUp() && r.IsShared()), now)
		}
		return true
	})
}

// nextWake returns when the record's queues next need looking at, or zero if they
// are all empty, which it also drops. If other processes share the record, no
// reply of ours tells when they make room, so it has to be polled.
func (ws *waits) nextWake(now ledger.Time, shared bool) ledger.Time {
	ws.queues = slices.DeleteFunc(ws.queues, func(q *queue) bool { return q.len() == 0 })
	if len(ws.queues) == 0 {
		return 0
	}
	at := now.Add(recheckInterval)
	for _, q := range ws.queues {
		at = min(at, q.byDue.waiters[0].due)
		if q.wait.Until != 0 && !q.follows {
			at = min(at, q.wait.Until)
		}
		if shared && !q.wait.Firm {
			poll := min(max(now.Sub(q.inOrder.waiters[0].since)/20, quickestPoll), slowestPoll)
			at = min(at, now.Add(poll/2+rand.N(poll/2))) // Jitter keeps processes out of step.
		}
	}
	return max(at, now+1)
}

func (s *scheduler) setTimer(h *host, r *record, at, now ledger.Time) {
	ws := r.waits
	switch {
	case at == 0:
		r.waits = nil
		if ws.timer != nil {
			ws.timer.Stop()
		}
	case ws.timer == nil:
		ws.wakeAt, ws.timer = at, time.AfterFunc(at.Sub(now), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			ws.wakeAt = 0
			h.stir(r)
			s.dispatch(h, s.clock.now())
		})
	case at < ws.wakeAt || ws.wakeAt <= now:
		// A timer that is early costs one look, so it is only ever brought forward.
		ws.wakeAt = at
		ws.timer.Reset(at.Sub(now))
	}
}
