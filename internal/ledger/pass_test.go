package ledger_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

const (
	owner   = 7
	reserve = 0.25
)

// A server keeps a fixed minute and a day, and reports them in one of several ways.
type server struct {
	limit, dayLimit int
	style           string
	used, usedToday int
	minute          time.Time
}

func (s *server) count(now time.Time) http.Header {
	if minute := now.Truncate(time.Minute); minute != s.minute {
		s.minute, s.used = minute, 0
	}
	s.used, s.usedToday = s.used+1, s.usedToday+1
	end := s.minute.Add(time.Minute)
	header := http.Header{"X-Ratelimit-Limit": {strconv.Itoa(s.limit)}, "X-Ratelimit-Remaining": {strconv.Itoa(max(0, s.limit-s.used))}}
	switch s.style {
	case "silent":
		return nil
	case "relative":
		header.Set("X-Ratelimit-Reset", fmt.Sprint(math.Ceil(end.Sub(now).Seconds())))
	case "named":
		header.Set("X-Ratelimit-Resource", "core")
		fallthrough
	case "epoch":
		header.Set("X-Ratelimit-Reset", fmt.Sprint(end.Unix()))
		header.Set("Date", now.Format(http.TimeFormat))
	case "constant":
		header.Set("X-Ratelimit-Reset", "60")
	}
	if s.dayLimit > 0 {
		header.Set("X-Ratelimit-Daily-Limit", strconv.Itoa(s.dayLimit))
		header.Set("X-Ratelimit-Daily-Remaining", strconv.Itoa(max(0, s.dayLimit-s.usedToday)))
	}
	return header
}

// A trip is a request that is out, with its ticket from each of the twins.
type trip struct {
	request       ledger.Request
	plain, passed ledger.Ticket
	counted       bool
	header        http.Header
}

// twins are two sets of books for the same requests, of which one issues passes.
type twins struct {
	t             *testing.T
	plain, passed ledger.Books
	pass          ledger.Pass
	// onPass counts the requests and replies that the pass took.
	onPass int
}

func (w *twins) send(now ledger.Time, r ledger.Request) *trip {
	trip := &trip{request: r}
	var wait ledger.Wait
	if w.pass.Take(now, &r, &trip.passed) {
		if w.plain.Check(now, &r, &wait); wait.Applies() {
			w.t.Fatalf("the pass let a request go that the books hold: %+v", wait)
		}
		w.plain.Take(now, &r, &trip.plain)
		w.onPass++
		return trip
	}
	w.redeem()
	w.passed.Check(now, &r, new(ledger.Wait))
	if w.plain.Check(now, &r, &wait); wait.Applies() {
		return nil
	}
	w.plain.Take(now, &r, &trip.plain)
	w.passed.Take(now, &r, &trip.passed)
	if credit, ok := w.passed.Credit(now, &r, reserve); ok {
		w.passed.Issue(&w.pass, &r, credit)
	}
	return trip
}

func (w *twins) settle(trip *trip, reply *ledger.Reply) {
	if w.pass.Settle(&trip.request, &trip.passed, reply) {
		w.onPass++
	} else {
		w.redeem()
		w.passed.Settle(reply.At, &trip.request, &trip.passed, reply)
	}
	w.plain.Settle(reply.At, &trip.request, &trip.plain, reply)
}

// redeem checks what the pass leaves in the books, and makes the twins alike again.
func (w *twins) redeem() {
	if w.pass.IsVoid() {
		return
	}
	w.passed.Redeem(&w.pass, owner)
	for scope, want := range w.plain.Ledgers {
		if want == nil {
			continue
		}
		got := w.passed.Ledgers[scope]
		if !agrees(got, want) {
			w.t.Fatalf("the pass left\n%s\nand not\n%s", got.Encode(), want.Encode())
		}
		same, err := ledger.Decode(want.Encode())
		if err != nil {
			w.t.Fatal(err)
		}
		*got = *same
	}
}

func agrees(got, want *ledger.Ledger) bool {
	sorted := func(fs ledger.Flights) []ledger.Flight {
		return slices.SortedFunc(slices.Values(fs), func(a, b ledger.Flight) int {
			return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Counter, b.Counter))
		})
	}
	return slices.Equal(sorted(got.Flights), sorted(want.Flights)) && (want.Tally == nil || *got.Tally == *want.Tally) &&
		slices.EqualFunc(got.Counters, want.Counters, func(g, w *ledger.Counter) bool {
			return g.Done == w.Done && g.DoneAt == w.DoneAt && g.Probe == w.Probe && math.Abs(float64(g.Rate-w.Rate)) < 0.01 &&
				(len(w.Windows) == 0 || g.SentAt == w.SentAt && g.Route == w.Route) && slices.EqualFunc(g.Windows, w.Windows, windowAgrees)
		})
}

// windowAgrees lets a pass keep a doubt for longer, take a stranger's request for
// one in doubt, and place a reset a millisecond less exactly.
func windowAgrees(g, w ledger.Window) bool {
	return g.Known == w.Known && g.Limit == w.Limit && g.Said == w.Said && g.Ordinary == w.Ordinary && g.Doubt >= w.Doubt && g.Others.SeenAt <= w.Others.SeenAt &&
		g.Refill.Kind == w.Refill.Kind && g.Reset.Spent == w.Reset.Spent && g.Reset.Hi == w.Reset.Hi &&
		g.Reset.Lo <= w.Reset.Lo && w.Reset.Lo.Sub(g.Reset.Lo) <= time.Millisecond
}

func oneOf[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// run has requests sent, counted and answered in a random order.
func (w *twins) run(random *rand.Rand, s *server, steps int) {
	now := time.Date(2027, time.January, 2, 14, 0, random.IntN(60), 0, time.UTC)
	workers, routes, strangers := oneOf(random, 1, 4, 32), oneOf(random, 1, 2, 7), oneOf(random, 0, 0, 0, 5)
	tick := oneOf(random, time.Millisecond, 20*time.Millisecond, 300*time.Millisecond)
	var trips []*trip
	var report quota.Report
	for range steps {
		now = now.Add(time.Duration(1 + random.Int64N(int64(tick))))
		if random.IntN(1000) < strangers {
			s.count(now)
		}
		switch i := random.IntN(workers); {
		case i >= len(trips):
			r := ledger.Request{Owner: owner, Route: ledger.NewRoute("GET", "/"+string(rune('a'+random.IntN(routes)))), Hurry: math.MaxInt64}
			if random.IntN(3) == 0 {
				r.Background, r.Reserve = true, reserve
			}
			if trip := w.send(ledger.At(now), r); trip != nil {
				trips = append(trips, trip)
			}
		case !trips[i].counted:
			trips[i].counted, trips[i].header = true, s.count(now)
		default:
			reply := ledger.Reply{At: ledger.At(now), Status: http.StatusOK, Report: &report}
			switch random.IntN(100) {
			case 0:
				reply.Status, trips[i].header = 0, nil
			case 1:
				reply.Status = http.StatusNotFound
			case 2:
				trips[i].header = nil
			}
			report.Read(reply.Status, trips[i].header, now)
			w.settle(trips[i], &reply)
			trips = slices.Delete(trips, i, i+1)
		}
	}
	w.redeem()
}

func TestAPassDecidesAsTheBooksWould(t *testing.T) {
	const steps = 1500
	for _, style := range []string{"relative", "epoch", "named", "constant", "no reset", "silent"} {
		t.Run(style, func(t *testing.T) {
			const seeds = 40
			onPass := 0
			for seed := range uint64(seeds) {
				random := rand.New(rand.NewPCG(seed, 0))
				w := &twins{t: t}
				rules, budget := &ledger.Rules{Fixed: random.IntN(3) == 0}, oneOf(random, nil, &quota.Budget{PerMinute: 150, PerDay: 400, Reserve: 0.5})
				for _, b := range []*ledger.Books{&w.plain, &w.passed} {
					b.Rules, b.Ledgers[ledger.Account] = rules, new(ledger.Ledger)
					if budget != nil {
						b.Ledgers[ledger.Host], b.Budgets[ledger.Host] = new(ledger.Ledger), budget
					}
				}
				w.run(random, &server{limit: oneOf(random, 60, 300, 100_000), dayLimit: oneOf(random, 0, 500, 1_000_000), style: style}, steps)
				onPass += w.onPass
			}
			if onPass < seeds*steps/20 {
				t.Errorf("passes took only %d requests and replies, which proves little", onPass)
			}
		})
	}
}
