package speed_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"testing"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/bench"
)

const (
	apiURL = "https://api.example.com"
	// ample is a cap that no round reaches.
	ample = 1_000_000_000
)

// tuned is the peer that the targets are set against. Its limiter does its
// arithmetic but never waits.
var (
	tuned    = bench.Limited(ample, ample)
	everyone = append([]bench.Client{bench.Bare}, bench.All(client.Config{}, tuned)...)
)

func token(i int) string { return fmt.Sprintf("example_4f9a1c7e5b2d8036e1a9%012d", i) }

// paths are of seven routes, with changing ids.
var paths = func() (all []string) {
	for id := range 64 {
		kind := []string{"events", "members", "reports/daily", "keywords", "locations", "exports", "settings"}[id%7]
		all = append(all, fmt.Sprintf("/v1/projects/%d/%s", 8231+id, kind))
	}
	return all
}()

// A load is the calls of a round. Its zero value is GETs by one caller.
type load struct {
	callers int
	family  *family
	upload  int
	// keyEach gives each caller a key of its own.
	keyEach bool
	// wander gives each request another path than the last.
	wander  bool
	origin  string
	context func(context.Context) context.Context
}

func (l load) request() *http.Request {
	ctx := context.Background()
	if l.context != nil {
		ctx = l.context(ctx)
	}
	method, body := http.MethodGet, io.Reader(nil)
	if l.upload > 0 {
		method, body = http.MethodPost, bytes.NewReader(make([]byte, l.upload))
	}
	req, err := http.NewRequestWithContext(ctx, method, cmp.Or(l.origin, apiURL)+"/v1/projects/8231/events?city=Charlotte&limit=100", body)
	if err != nil {
		panic(err)
	}
	req.Header.Set("Authorization", "Bearer "+token(0))
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "exporter/1.4")
	req.Header.Set("Traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
	if l.upload > 0 {
		req.Header.Set("Content-Type", "application/json")
	}
	return req
}

// through returns callers that each send one request again and again.
func (l load) through(t http.RoundTripper) []caller {
	callers := make([]caller, max(l.callers, 1))
	for i := range callers {
		req, data, reader := l.request(), make([]byte, l.upload), new(bytes.Reader)
		body := io.NopCloser(reader) // As http.NewRequest wraps it.
		if l.keyEach {
			req.Header.Set("Authorization", "Bearer "+token(i))
		}
		next := 0
		callers[i] = func() error {
			if l.wander {
				req.URL.Path, next = paths[next%len(paths)], next+1
			}
			if l.upload > 0 {
				reader.Reset(data)
				req.Body = body
			}
			return bench.Call(t, req)
		}
	}
	return callers
}

// on returns the row for a client over the in-memory API.
func (l load) on(c bench.Client) subject {
	return subject{c.Name, func() []caller {
		if !l.keyEach {
			return l.through(c.Over(newAPI(*cmp.Or(l.family, &trio), 1)))
		}
		counts := map[string]*api{}
		for i := range l.callers {
			counts["Bearer "+token(i)] = newAPI(trio, 1)
		}
		return l.through(c.Over(bench.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			return counts[req.Header["Authorization"][0]].RoundTrip(req)
		})))
	}}
}

// compare prints what each subject adds to the first, and as a share of what
// [tuned] adds.
func compare(b *testing.B, title string, subjects []subject) {
	costs := measure(b, shortRound, subjects)
	base := costs[0]
	peer := costs[slices.IndexFunc(subjects, func(s subject) bool { return s.name == tuned.Name })].over(base)
	table := bench.NewTable(
		fmt.Sprintf("%s: added to a base of %.0f ns and %.1f allocations", title, base.best, base.allocs),
		"|best ns|ratio|median ns|ratio|allocs|bytes")
	for i, s := range subjects[1:] {
		c := costs[i+1].over(base)
		table.Row("%s|%.0f|%.3f|%.0f|%.3f|%.1f|%.0f", s.name, c.best, c.best/peer.best, c.median, c.shareOf(peer), c.allocs, c.bytes)
	}
	table.Print()
}

var callCases = []struct {
	name, title string
	load        load
}{
	{"GET", "GET, one caller", load{}},
	{"paths", "GET, one caller, a new path each time", load{wander: true}},
	{"parallel", "GET, a caller on each core", load{callers: runtime.GOMAXPROCS(0)}},
	{"keys", "GET, a caller on each core, each on its own key", load{callers: runtime.GOMAXPROCS(0), keyEach: true}},
	{"crowd", "GET, 64 callers", load{callers: manyCallers}},
	{"POST", "64 KiB POST, one caller", load{upload: 64 << 10}},
}

func BenchmarkCalls(b *testing.B) {
	tables(b, func() {
		for _, c := range callCases {
			var subjects []subject
			for _, each := range everyone {
				subjects = append(subjects, c.load.on(each))
			}
			compare(b, c.title, subjects)
		}
	})
}

// BenchmarkProfile runs rows of the tables as ordinary benchmarks, for pprof.
func BenchmarkProfile(b *testing.B) {
	profile := func(group string, s subject) {
		b.Run(group+"/"+s.name, func(b *testing.B) {
			b.ReportAllocs()
			for left := b.N; left > 0; left -= maxCalls {
				b.StopTimer()
				callers := s.start()
				b.StartTimer()
				run(b, s.name, callers, max(min(left, maxCalls)/len(callers), 1))
			}
		})
	}
	for _, c := range callCases {
		for _, each := range everyone {
			profile(c.name, c.load.on(each))
		}
	}
	for _, s := range slices.Concat(headerSubjects(), featureSubjects()) {
		profile("path", s)
	}
}

// The tables mean nothing if the base allocates or a row cannot run.
func TestEveryRowRuns(t *testing.T) {
	subjects := slices.Concat(headerSubjects(), featureSubjects())
	for _, c := range callCases {
		for _, each := range everyone {
			subjects = append(subjects, c.load.on(each))
		}
	}
	for _, s := range subjects {
		run(t, s.name, s.start(), 3)
	}
}

func TestBaseDoesNotAllocate(t *testing.T) {
	for _, c := range callCases {
		call := c.load.on(bench.Bare).start()[0]
		// The race detector makes a sync.Pool drop things, so take the least.
		least := 1.0
		for range 50 {
			least = min(least, testing.AllocsPerRun(1, func() { _ = call() }))
		}
		if least != 0 {
			t.Errorf("%s: the base allocates", c.name)
		}
	}
}
