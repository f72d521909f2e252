package quotatest_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/headroom/headroom/quota/quotatest"
)

func TestSocketAndMemoryAgree(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /things/{id}", func(w http.ResponseWriter, r *http.Request) {
		defer r.Body.Close()
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Location", r.RequestURI)
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, r.PathValue("id")+string(body))
	})
	for _, mode := range []string{"memory", "HTTP/1.1", "HTTP/2"} {
		open := func(c quotatest.Config) (http.RoundTripper, string) {
			api := quotatest.Localeo(c)
			if mode == "memory" {
				return api, "http://api.test"
			}
			srv := httptest.NewUnstartedServer(api)
			srv.EnableHTTP2 = mode == "HTTP/2"
			srv.StartTLS()
			t.Cleanup(srv.Close)
			return srv.Client().Transport, srv.URL
		}
		t.Run(mode, func(t *testing.T) {
			put := func(base string) *http.Request {
				req, _ := http.NewRequest(http.MethodPut, base+"/things/7?x=1", strings.NewReader("up"))
				return req
			}
			rt, base := open(quotatest.Config{Limit: 2, Handler: mux})
			req := put(base)
			a := send(t, rt, req).is(201).says("7up").has("Location", "/things/7?x=1").trio(localeo, "2", "1", "3600")
			equal(t, "Status", a.Status, "201 Created")
			equal(t, "ContentLength", a.ContentLength, 3)
			equal(t, "Request", a.Request, req)
			equal(t, "the caller's Pattern", req.Pattern, "")
			head, _ := http.NewRequest(http.MethodHead, base, nil)
			send(t, rt, head).says("")
			send(t, rt, put(base)).is(429).says(`{"error":"rate limit exceeded"}`)

			rt, base = open(quotatest.Config{Faults: quotatest.Faults{Drops: 1}})
			if _, err := rt.RoundTrip(put(base)); err == nil {
				t.Error("a dropped connection gave a reply")
			}
		})
	}
}

func TestCancellation(t *testing.T) {
	for name, tc := range map[string]struct {
		after  time.Duration
		served int
	}{"before sending": {0, 0}, "on the way there": {time.Second, 0}, "on the way back": {3 * time.Second, 1}} {
		inBubble(t, name, func(t *testing.T) {
			api, start := quotatest.New(quotatest.Config{Latency: 4 * time.Second}), time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), tc.after)
			defer cancel()
			req := request(t, "a", "/").WithContext(ctx)
			body := &upload{Reader: strings.NewReader("x")}
			req.Body = body
			_, err := api.RoundTrip(req)
			equal(t, "error", err, context.DeadlineExceeded)
			equal(t, "time", time.Since(start), tc.after)
			equal(t, "closes", body.closes, 1)
			get(t, api, "a")
			equal(t, "counts", api.Counts(), quotatest.Counts{Served: tc.served + 1, Peak: 1})
		})
	}
}

type upload struct {
	io.Reader
	closes int
}

func (u *upload) Close() error { u.closes++; return nil }

func TestUploads(t *testing.T) {
	api := quotatest.New(quotatest.Config{})
	inBubble(t, "are read and closed", func(t *testing.T) {
		req, data := request(t, "a", "/"), strings.NewReader("data")
		body := &upload{Reader: data}
		req.Body = body
		send(t, api, req)
		equal(t, "unread", data.Len(), 0)
		equal(t, "closes", body.closes, 1)
	})
	inBubble(t, "fail the call when they fail", func(t *testing.T) {
		req := request(t, "a", "/")
		req.Body = io.NopCloser(iotest.ErrReader(iotest.ErrTimeout))
		if _, err := api.RoundTrip(req); !errors.Is(err, iotest.ErrTimeout) {
			t.Errorf("error = %v", err)
		}
	})
	inBubble(t, "can be cancelled when stalled", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		req := request(t, "a", "/").WithContext(ctx)
		req.Body, _ = io.Pipe()
		_, err := api.RoundTrip(req)
		equal(t, "error", err, context.DeadlineExceeded)
	})
}

func TestLatency(t *testing.T) {
	inBubble(t, "a request is counted half way", func(t *testing.T) {
		var event quotatest.Event
		api := quotatest.New(quotatest.Config{
			Latency: 2 * time.Second, ClockSkew: time.Hour, OnRequest: func(e quotatest.Event) { event = e },
		})
		start := time.Now()
		send(t, api, request(t, "a", "/path")).has(usual+"Reset", "59")
		equal(t, "round trip", time.Since(start), 2*time.Second)
		equal(t, "counted after", event.Time.Sub(start), time.Second)
		equal(t, "event", event.Key+event.Request.URL.Path+strconv.Itoa(event.Status), "a/path200")
	})
	inBubble(t, "jitter reorders replies", func(t *testing.T) {
		api, start := quotatest.New(quotatest.Config{Latency: time.Second, Jitter: time.Second}), time.Now()
		arrivals := make([]time.Duration, 30) // in the order that they were counted
		var wg sync.WaitGroup
		for range arrivals {
			wg.Go(func() {
				remaining, _ := strconv.Atoi(get(t, api, "a").Header.Get(usual + "Remaining"))
				arrivals[59-remaining] = time.Since(start)
			})
		}
		wg.Wait()
		if slices.IsSorted(arrivals) || slices.Min(arrivals) < time.Second || slices.Max(arrivals) > 2*time.Second {
			t.Errorf("arrivals = %v, want them out of order, from 1s to 2s", arrivals)
		}
		equal(t, "peak", api.Counts().Peak, 30)
	})
}

func TestFaults(t *testing.T) {
	run := func(seed uint64) (statuses []int) {
		api := quotatest.Localeo(quotatest.Config{
			Seed:      seed,
			Faults:    quotatest.Faults{Errors: 0.2, Drops: 0.1},
			OnRequest: func(e quotatest.Event) { statuses = append(statuses, e.Status) },
		})
		for range 1000 {
			if _, err := api.RoundTrip(request(t, "a", "/")); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatal(err)
			}
		}
		get(t, api, "a").is(429) // the faults were counted
		seen := map[int]int{}
		for _, status := range statuses {
			seen[status]++
		}
		for status, want := range map[int]int{0: 100, 500: 100, 503: 100, 200: 700} {
			if got := seen[status]; got < want-40 || got > want+40 {
				t.Errorf("status %d came %d times, want about %d", status, got, want)
			}
		}
		equal(t, "faults", api.Counts().Faults, 1000-seen[200])
		return statuses
	}
	equal(t, "one seed repeats", slices.Equal(run(1), run(1)), true)
	equal(t, "two seeds agree", slices.Equal(run(1), run(2)), false)
}

func TestKeys(t *testing.T) {
	api := quotatest.New(quotatest.Config{})
	for _, h := range []http.Header{
		{"Authorization": {"Bearer a"}}, {"Authorization": {"bearer a"}}, {"X-Api-Key": {"a"}},
		{"Authorization": {"Basic a"}}, nil,
	} {
		req := request(t, "", "/")
		req.Header = h
		send(t, api, req)
	}
	for key, want := range map[string]int{"a": 3, "Basic a": 1, "": 1, "unseen": 0} {
		equal(t, "served for "+key, api.KeyCounts(key).Served, want)
	}
}

func TestMemoryIsFlat(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	inBubble(t, "under a sliding log", func(t *testing.T) {
		const requests, slack = 30_000, 200 << 10 // under 8 bytes a request
		api, req := quotatest.New(quotatest.Config{Algorithm: quotatest.SlidingLog, Latency: time.Second}), request(t, "a", "/")
		before := heap()
		for range requests {
			send(t, api, req)
		}
		if grown := heap() - before; grown > slack {
			t.Errorf("the heap grew by %d bytes", grown)
		}
		equal(t, "served", api.Counts().Served, requests)
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	api := quotatest.Loso(quotatest.Config{Limit: 1e9, DailyLimit: 1e9})
	req := httptest.NewRequest(http.MethodGet, "/", nil)
	req.Body = nil
	b.ReportAllocs()
	for b.Loop() {
		if _, err := api.RoundTrip(req); err != nil {
			b.Fatal(err)
		}
	}
}
