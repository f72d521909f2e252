package bench_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-github/v94/github"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/bench"
	"github.com/headroom/headroom/quota"
)

const coreLimit, searchLimit = 100, 30

type resource struct {
	limit, used int
	window      time.Duration
	reset       time.Time
}

// fakeGitHub counts as GitHub does: a window for each resource that opens with
// its first request, a reset in epoch seconds, and 403 for a refusal.
type fakeGitHub struct {
	mu        sync.Mutex
	resources map[string]*resource
	refused   int
	// secondary is when the secondary limit, which no count shows, is lifted.
	secondary time.Time
}

func (f *fakeGitHub) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(50 * time.Millisecond)
	f.mu.Lock()
	defer f.mu.Unlock()
	name, now := "core", time.Now()
	if strings.HasPrefix(req.URL.Path, "/search/") {
		name = "search"
	}
	r := f.resources[name]
	if !now.Before(r.reset) {
		r.used, r.reset = 0, now.Add(r.window).Truncate(time.Second)
	}
	w, refusal := httptest.NewRecorder(), ""
	switch {
	case now.Before(f.secondary):
		refusal = "You have exceeded a secondary rate limit."
		w.Header().Set("Retry-After", strconv.Itoa(int(f.secondary.Sub(now)/time.Second)+1))
	case r.used == r.limit:
		refusal = "API rate limit exceeded for user ID 1."
	default:
		r.used++
	}
	w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
	w.Header().Set("X-RateLimit-Limit", strconv.Itoa(r.limit))
	w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(r.limit-r.used))
	w.Header().Set("X-RateLimit-Used", strconv.Itoa(r.used))
	w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(r.reset.Unix(), 10))
	w.Header().Set("X-RateLimit-Resource", name)
	if refusal != "" {
		f.refused++
		w.WriteHeader(http.StatusForbidden)
	}
	fmt.Fprintf(w, `{"message":%q}`, refusal)
	resp := w.Result()
	resp.Request = req
	return resp, nil
}

// A stack is go-github, over the transport, over the fake.
type stack struct {
	*fakeGitHub
	t      *testing.T
	github *github.Client
}

func withGitHub(t *testing.T, config client.Config, test func(*testing.T, stack)) {
	synctest.Test(t, func(t *testing.T) {
		fake := &fakeGitHub{resources: map[string]*resource{
			"core":   {limit: coreLimit, window: time.Hour},
			"search": {limit: searchLimit, window: time.Minute},
		}}
		// Its own check would fail a call that the transport can wait for.
		gh, err := github.NewClient(github.WithTransport(bench.Headroom(config).Over(fake)),
			github.WithAuthToken(bench.Key), github.WithDisableRateLimitCheck())
		if err != nil {
			t.Fatal(err)
		}
		test(t, stack{fake, t, gh})
	})
}

func (s stack) issue(ctx context.Context, n int) error {
	_, _, err := s.github.Issues.Get(ctx, "octocat", "hello", n)
	return err
}

func (s stack) search(ctx context.Context, n int) error {
	_, _, err := s.github.Search.Issues(ctx, strconv.Itoa(n), nil)
	return err
}

// all makes n calls at once, and returns how long they took.
func (s stack) all(n int, call func(context.Context, int) error) time.Duration {
	var wg sync.WaitGroup
	began := time.Now()
	for i := range n {
		wg.Go(func() {
			if err := call(s.t.Context(), i+1); err != nil {
				s.t.Error(err)
			}
		})
	}
	wg.Wait()
	return time.Since(began)
}

func (s stack) want(refused int, took, least, most time.Duration) {
	s.t.Helper()
	if s.refused != refused || took < least || took > most {
		s.t.Errorf("%d refused in %v, want %d in %v to %v", s.refused, took, refused, least, most)
	}
}

func TestGitHubWaitsForEpochResets(t *testing.T) {
	withGitHub(t, client.Config{}, func(_ *testing.T, s stack) {
		s.want(0, s.all(coreLimit*3/2, s.issue), time.Hour, time.Hour+5*time.Second)
		s.want(0, s.all(searchLimit*5/2, s.search), 2*time.Minute-time.Second, 2*time.Minute+5*time.Second)
	})
}

func TestGitHubSpentCounterHoldsOnlyItsRoutes(t *testing.T) {
	withGitHub(t, client.Config{}, func(_ *testing.T, s stack) {
		s.all(1, s.issue)
		var searches sync.WaitGroup
		defer searches.Wait()
		searches.Go(func() { s.all(searchLimit*3/2, s.search) })
		time.Sleep(30 * time.Second)
		s.want(0, s.all(coreLimit/2, s.issue), 0, time.Second)
	})
}

func TestGitHubRefusalIsRetriedAtTheReset(t *testing.T) {
	withGitHub(t, client.Config{}, func(_ *testing.T, s stack) {
		core := s.resources["core"] // Spent by another program.
		core.used, core.reset = coreLimit, time.Now().Add(10*time.Minute)
		s.want(1, s.all(20, s.issue), 10*time.Minute, 10*time.Minute+5*time.Second)
	})
}

func TestGitHubSecondaryLimitIsWaitedOut(t *testing.T) {
	withGitHub(t, client.Config{}, func(_ *testing.T, s stack) {
		s.secondary = time.Now().Add(time.Minute)
		s.want(1, s.all(1, s.issue), time.Minute, time.Minute+5*time.Second)
	})
}

func TestGitHubErrorsKeepTheirTypes(t *testing.T) {
	withGitHub(t, client.Config{MaxWait: time.Minute}, func(t *testing.T, s stack) {
		core := s.resources["core"]
		core.used, core.reset = coreLimit, time.Now().Add(time.Hour)
		err := s.issue(t.Context(), 1)
		if refusal, ok := errors.AsType[*github.RateLimitError](err); !ok || !strings.Contains(refusal.Message, "rate limit exceeded") {
			t.Errorf("the refused call returned %v, want go-github's RateLimitError with the server's message", err)
		}
		err = s.issue(t.Context(), 2)
		if limit, ok := errors.AsType[*quota.LimitError](err); !ok || limit.RetryAt.Sub(core.reset).Abs() > 2*time.Second || s.refused != 1 {
			t.Errorf("the next call returned %v after %d refusals, want a LimitError until %v after 1", err, s.refused, core.reset)
		}
	})
}
