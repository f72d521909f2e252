package client

import (
	"slices"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// A rush is rushRun replies, each within rushGap of the last. Its routine replies
// reach the store within flushDelay.
const (
	rushRun    = 32
	rushGap    = 2 * time.Millisecond
	flushDelay = 20 * time.Millisecond
)

// A message is a reply on its way to the store. It may outlive its call, so it
// has its own copy of everything.
type message struct {
	attempt   attempt
	reply     ledger.Reply
	report    quota.Report
	aftermath aftermath
	// entered is closed when aftermath is set. It is nil if the call does not wait.
	entered chan struct{}
}

func (m *message) enter(s *scheduler) { s.enter(&m.attempt, &m.reply, &m.aftermath) }

func (m *message) confirm() {
	if m.entered != nil {
		close(m.entered)
	}
}

// tell hands a reply to the store. In a rush of calls one that changes little
// goes with the next admission, and its call does not wait for that.
func (l *link) tell(a *attempt, reply *ledger.Reply) *message {
	m := &message{attempt: *a, reply: *reply, report: *reply.Report}
	m.reply.Report, m.report.Windows = &m.report, slices.Clone(m.report.Windows)
	l.telling = append(l.telling, m)

	l.rush++
	if reply.At.Sub(l.repliedAt) > rushGap {
		l.rush = 0
	}
	l.repliedAt = reply.At
	switch {
	case l.rush < rushRun || len(l.h.stirred) > 0 || !m.isRoutine():
		m.entered = make(chan struct{})
		l.wake()
	case !l.flushing:
		l.flushing = true
		time.AfterFunc(flushDelay, l.flush)
	}
	return m
}

// isRoutine reports whether nothing would be lost with the reply: it is a
// success that frees no slot and shows plenty left.
func (m *message) isRoutine() bool {
	books := m.attempt.key.books()
	return !m.reply.Failed() && !books.HoldsSlot(&m.attempt.ticket) && !slices.ContainsFunc(m.report.Windows, func(said quota.Window) bool {
		return !said.Limit.Known || said.Remaining.N < said.Limit.N/2
	})
}

// flush locks, and sends the replies that no admission came to carry.
func (l *link) flush() {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	l.flushing = false
	if len(l.telling) > 0 {
		l.wake()
	}
}
