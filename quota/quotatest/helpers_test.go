package quotatest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/headroom/headroom/quota/quotatest"
)

// inBubble runs a subtest in virtual time, which starts at 00:00 UTC.
func inBubble(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

type answer struct {
	*http.Response
	t    *testing.T
	text string
}

func request(t *testing.T, key, path string) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://api.test"+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+key)
	return req
}

func send(t *testing.T, rt http.RoundTripper, req *http.Request) answer {
	t.Helper()
	resp, err := rt.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{resp, t, string(body)}
}

func get(t *testing.T, api *quotatest.Server, key string) answer {
	t.Helper()
	return send(t, api, request(t, key, "/"))
}

// drain returns how many requests are answered before the first 429, and that 429.
func drain(t *testing.T, api *quotatest.Server, key string) (int, answer) {
	t.Helper()
	for n := range 5000 {
		if a := get(t, api, key); a.StatusCode == http.StatusTooManyRequests {
			return n, a
		}
	}
	t.Fatal("never refused")
	return 0, answer{}
}

func (a answer) is(status int) answer {
	a.t.Helper()
	equal(a.t, "status", a.StatusCode, status)
	return a
}

// has checks a header. An empty value means that it is absent.
func (a answer) has(name, value string) answer {
	a.t.Helper()
	equal(a.t, name, a.Header.Get(name), value)
	return a
}

func (a answer) trio(prefix, limit, remaining, reset string) answer {
	a.t.Helper()
	return a.has(prefix+"Limit", limit).has(prefix+"Remaining", remaining).has(prefix+"Reset", reset)
}

func (a answer) says(body string) answer {
	a.t.Helper()
	equal(a.t, "body", a.text, body)
	return a
}

func (a answer) hasNoLimitHeaders() answer {
	a.t.Helper()
	for name := range a.Header {
		if strings.Contains(strings.ToLower(name), "ratelimit") {
			a.t.Errorf("unwanted header %s", name)
		}
	}
	return a
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func isStale(key string) bool { return key == "stale" }

func under(prefix string) func(*http.Request) bool {
	return func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, prefix) }
}
