package ledger_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/internal/window"
	"github.com/headroom/headroom/quota"
)

// Times in a trace are seconds from noon.
var noon = window.At(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func delay(s float64) quota.Delay { return quota.Delay{In: seconds(s), Step: time.Second, Known: true} }

// An answer is what a server sends back.
type answer struct {
	status int
	report quota.Report
}

var lost, uncounted = answer{}, answer{status: http.StatusOK}

func left(n, limit int, reset float64) answer { return uncounted.and("", n, limit, reset) }

// and adds a window.
func (a answer) and(name string, n, limit int, reset float64) answer {
	a.report.Windows = append(a.report.Windows, quota.Window{
		Name: name, Remaining: quota.Count{N: n, Known: true}, Limit: quota.Count{N: limit, Known: true}, Reset: delay(reset),
	})
	return a
}

func (a answer) refused(after float64) answer {
	a.status, a.report.Outcome, a.report.RetryAfter = http.StatusTooManyRequests, quota.Refused, delay(after)
	return a
}

// A call is a request, and its ticket once it is sent.
type call struct {
	ledger.Request
	ticket ledger.Ticket
}

func get(path string) call {
	never := noon.Add(window.Forever)
	return call{Route: traffic.NewRoute("GET", path, ""), Cost: ledger.Cost{Calls: 1}, Reserve: 0.25, Hurry: never, Limit: never}
}

func (c call) costing(n int) call   { c.Cost.Exact, c.Stated = n, true; return c }
func (c call) inLane(s string) call { c.Lane = s; return c }

var items, search = get("/items"), get("/search")

// A trace plays calls against the books of one key.
type trace struct {
	*testing.T
	books ledger.Books
	now   ledger.Time
}

func play(t *testing.T, rules ledger.Rules) *trace {
	l := new(ledger.Ledger)
	return &trace{t, ledger.Books{Ledgers: [ledger.Scopes]*ledger.Ledger{l, l}, Rules: &rules, Guard: new(ledger.Guard)}, noon}
}

func (s *trace) at(sec float64) *trace { s.now = noon.Add(seconds(sec)); return s }

func (s *trace) ledger() *ledger.Ledger { return s.books.Ledgers[ledger.Account] }

func (s *trace) check(c call) (wait ledger.Wait) {
	s.books.Check(s.now, &c.Request, &wait)
	return wait
}

// send wants the call to go now.
func (s *trace) send(c call) call {
	s.Helper()
	if wait := s.check(c); wait.Applies() {
		s.Fatalf("at %v the call is held: %s until %v", s.now.Sub(noon), wait.Reason, wait.Until.Sub(noon))
	}
	s.books.Take(s.now, &c.Request, &c.ticket)
	return c
}

func (s *trace) reply(c call, a answer) {
	s.books.Record(s.now, &c.Request, &c.ticket, &ledger.Reply{At: s.now, Status: a.status, Report: &a.report}, new(ledger.Wait))
}

// call wants the call to go now, and answers it at once.
func (s *trace) call(c call, a answer) {
	s.Helper()
	s.reply(s.send(c), a)
}

// held wants the call held until between two times or, with zeros, until another ends.
func (s *trace) held(c call, why quota.Reason, from, to float64) {
	s.Helper()
	wait, until := s.check(c), time.Duration(0)
	if wait.Until != 0 {
		until = wait.Until.Sub(noon)
	}
	if wait.Reason != why || until < seconds(from) || until > seconds(to) {
		s.Fatalf("at %v the wait is %q until %v, want %q until %vs to %vs", s.now.Sub(noon), wait.Reason, until, why, from, to)
	}
}
