package client_test

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
)

// A tripwire panics at the nth step of a call that runs the user's code.
type tripwire struct {
	left int
	at   string
}

func (w *tripwire) step(name string) {
	if w.left--; w.left == 0 {
		w.at = name
		panic(w)
	}
}

func (w *tripwire) Write(p []byte) (int, error) {
	w.step("Logger")
	return len(p), nil
}

// config has every hook set, and one slot of every kind.
func (w *tripwire) config(base http.RoundTripper) client.Config {
	one := quota.Budget{MaxConcurrent: 1}
	return client.Config{
		Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			w.step("Base")
			return base.RoundTrip(req)
		}),
		Budget: one, EachKey: one, AttemptTimeout: time.Minute,
		KeyName: func(*http.Request) string { w.step("KeyName"); return "" },
		Counter: func(*http.Request) string { w.step("Counter"); return "" },
		OnEvent: func(e client.Event) { w.step("OnEvent " + string(e.Kind)) },
		Logger:  slog.New(slog.NewTextHandler(w, nil)),
		Provider: client.Provider{
			Read:  func(*http.Response, *quota.Report) { w.step("Read") },
			Lanes: []client.Lane{{Name: "reports", Max: 1, Match: func(*http.Request) bool { w.step("Match"); return true }}},
		},
	}
}

// trip runs call with the wire set at step n, and reports whether it got that far.
func (w *tripwire) trip(t *testing.T, n int, call func()) (tripped bool) {
	t.Helper()
	w.left = n
	defer func() {
		got := recover()
		tripped, w.left = w.at != "", 0
		if tripped != (got == w) {
			t.Errorf("step %d (%s): the caller recovered %v", n, w.at, got)
		}
	}()
	call()
	return false
}

func TestPanicAtAnyStepLeaksNoSlot(t *testing.T) {
	for name, call := range map[string]func(*caller, *http.Request){
		"RoundTrip": func(c *caller, req *http.Request) { c.do(req) },
		"Hold": func(c *caller, req *http.Request) {
			if _, release, err := c.Hold(req, "reports"); err == nil {
				release()
			}
		},
	} {
		runInBubble(t, name, func(t *testing.T) {
			steps := 0
			for tripped := true; tripped && !t.Failed(); steps++ {
				var wire tripwire
				c := newCaller(t, wire.config(newScript(answerWith(500), answerWith(429), answerWith(200))))
				_, release := c.mustHold(t.Context(), "k") // so that the call has to wait first
				time.AfterFunc(time.Second, release)
				req := newRequest(t.Context(), http.MethodPut, "k", "/", strings.NewReader("data"))
				req.GetBody = func() (io.ReadCloser, error) { wire.step("GetBody"); return http.NoBody, nil }

				tripped = wire.trip(t, steps+1, func() { call(c, req) })
				time.Sleep(2 * time.Second)
				c.wantIdle()
				if r := c.get(t.Context(), "k", "/"); r.err != nil || r.took > 10*time.Second {
					t.Errorf("after a panic in %s: %+v", wire.at, r)
				}
			}
			wantBetween(t, "steps tried", steps, 5, 100)
		})
	}
}
