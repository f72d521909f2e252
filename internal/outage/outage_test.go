package outage_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/internal/outage"
)

const items, users = 1, 2 // routes

type trace struct {
	*testing.T
	outage.Watch
	went, gaveUp atomic.Int32
}

func play(t *testing.T, steps func(*trace)) {
	synctest.Test(t, func(t *testing.T) { steps(&trace{T: t}) })
}

func (s *trace) fail(calls int, route uint32) {
	for range calls {
		s.Fail(route, true)
	}
}

// retry has so many retries ask to go, each with a minute's patience.
func (s *trace) retry(ctx context.Context, n int, route uint32) {
	for range n {
		go func() {
			if s.Await(ctx, route, time.Minute, func() {}) {
				s.went.Add(1)
			} else {
				s.gaveUp.Add(1)
			}
		}()
	}
}

// after lets time pass, and checks how many retries have gone and given up in all.
func (s *trace) after(d time.Duration, went, gaveUp int32) {
	s.Helper()
	synctest.Sleep(d)
	if s.went.Load() != went || s.gaveUp.Load() != gaveUp {
		s.Fatalf("%d went and %d gave up, want %d and %d", s.went.Load(), s.gaveUp.Load(), went, gaveUp)
	}
}

func TestScatteredFailuresAreNoOutage(t *testing.T) {
	for name, between := range map[string]func(*trace){
		"far apart":         func(*trace) { time.Sleep(time.Minute) },
		"between successes": func(s *trace) { s.Succeed(items) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *trace) {
				for range 20 {
					between(s)
					s.fail(2, items)
					s.Fail(items, false) // A retry is not another call.
					s.Fail(items, false)
					s.Fail(items, false)
				}
				s.retry(s.Context(), 2, items)
				s.after(0, 2, 0)
			})
		})
	}
}

func TestRouteStaysDown(t *testing.T) {
	play(t, func(s *trace) {
		s.fail(7, items)
		s.retry(s.Context(), 7, items)
		s.after(0, 0, 0)
		s.after(time.Second, 1, 0) // One at a time goes to see,
		s.after(2*time.Second, 2, 0)
		s.after(time.Minute, 4, 3) // as often as a lone call would.
	})
}

func TestRouteComesBack(t *testing.T) {
	play(t, func(s *trace) {
		s.fail(7, items)
		s.retry(s.Context(), 7, items)
		s.after(time.Second, 1, 0)
		for _, went := range []int32{3, 5, 7} { // Each success lets two out.
			s.Succeed(items)
			s.after(0, went, 0)
		}
	})
}

func TestHostIsDownOnlyOnceManyRoutesAre(t *testing.T) {
	play(t, func(s *trace) {
		s.fail(50, items)
		s.retry(s.Context(), 1, users)
		s.after(0, 1, 0)
		for route := range uint32(5) {
			s.fail(1, 10+route)
		}
		ctx, cancel := context.WithCancel(s.Context())
		s.retry(ctx, 1, users)
		s.after(0, 1, 0)
		cancel()
		s.after(0, 1, 1)
	})
}
