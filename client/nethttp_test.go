package client_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/headroom/headroom/backoff"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/quotatest"
)

// quickBackoff is for tests on sockets, which run in real time.
var quickBackoff = backoff.Policy{First: time.Millisecond}

func requestTo(t *testing.T, server *httptest.Server, method string, body io.Reader) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, server.URL, body)
	if err != nil {
		t.Fatal(err)
	}
	return req
}

func TestRetriesReuseOneConnection(t *testing.T) {
	for proto, http2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2.0": true} {
		t.Run(proto, func(t *testing.T) {
			t.Parallel()
			var requests, connections atomic.Int64
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				body, _ := io.ReadAll(req.Body)
				n := requests.Add(1)
				w.Header().Set("X-RateLimit-Remaining", strconv.FormatInt(100-n, 10))
				w.Header().Set("Retry-After-Ms", "1")
				if n <= 3 {
					http.Error(w, strings.Repeat("x", 20_000), []int{500, 429, 503}[n-1])
					return
				}
				_, _ = io.WriteString(w, req.Proto+" "+string(body))
			}))
			server.EnableHTTP2 = http2
			server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
				connections.Add(1)
				return ctx
			}
			server.StartTLS()
			defer server.Close()

			c := newCaller(t, client.Config{Base: server.Client().Transport, Backoff: quickBackoff})
			wantEqual(t, "body", c.do(requestTo(t, server, http.MethodPut, strings.NewReader("data"))).body, proto+" data")
			wantEqual(t, "remaining", c.firstWindow().Remaining, knownCount(96))
			wantEqual(t, "connections", connections.Load(), 1)
		})
	}
}

// proxyTo returns a reverse proxy that reaches handler through a transport.
func proxyTo(t *testing.T, config client.Config, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	origin := httptest.NewServer(handler)
	t.Cleanup(origin.Close)
	target, err := url.Parse(origin.URL)
	if err != nil {
		t.Fatal(err)
	}
	config.Base = origin.Client().Transport
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: newCaller(t, config).Transport,
	})
	t.Cleanup(proxy.Close)
	return proxy
}

func TestRetryUnderAReverseProxy(t *testing.T) {
	var requests atomic.Int64
	proxy := proxyTo(t, client.Config{Backoff: quickBackoff}, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader([]int{503, 200}[min(1, requests.Add(1)-1)])
	})
	resp, err := proxy.Client().Get(proxy.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	wantEqual(t, "status", resp.StatusCode, 200)
	wantEqual(t, "requests", requests.Load(), 2)
}

func TestUpgradedConnectionCanBeWrittenTo(t *testing.T) {
	for _, timeout := range []time.Duration{0, time.Minute} {
		proxy := proxyTo(t, client.Config{AttemptTimeout: timeout}, func(w http.ResponseWriter, _ *http.Request) {
			conn, buffered, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			line, _ := buffered.ReadString('\n')
			_, _ = io.WriteString(conn, line)
		})
		req := requestTo(t, proxy, http.MethodGet, nil)
		req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
		resp, err := proxy.Client().Do(req)
		if err != nil {
			t.Fatal(err)
		}
		conn, ok := resp.Body.(io.ReadWriteCloser)
		if !ok {
			t.Fatalf("status %d, with a body that cannot be written to", resp.StatusCode)
		}
		_, _ = io.WriteString(conn, "ping\n")
		line, _ := bufio.NewReader(conn).ReadString('\n')
		conn.Close()
		wantEqual(t, "echo", line, "ping\n")
	}
}

func TestAboveAndBelowOAuth2(t *testing.T) {
	source := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "token"})
	for _, above := range []bool{true, false} {
		inBubble(t, func(t *testing.T) {
			api := quotatest.Loso(quotatest.Config{})
			api.Spend("token", 60)
			c := newCaller(t, client.Config{Base: &oauth2.Transport{Source: source, Base: api}})
			if !above {
				c = newCaller(t, client.Config{Base: api})
				c.http.Transport = &oauth2.Transport{Source: source, Base: c.Transport}
			}
			wantEqual(t, "failed", c.export(t.Context(), 8, 100, ""), 0)
			wantEqual(t, "served", api.KeyCounts("token").Served, 100)
			wantEqual(t, "refused", api.Counts().Refused, 1)
		})
	}
}

func TestRedirectsAreLeftToTheHTTPClient(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		api := newScript(answerWith(429), counted(60, 0, 30).withStatus(307).withHeader("Location", "/old/2"), answerWith(200))
		c := newCaller(t, client.Config{Base: api})
		r := c.do(newRequest(t.Context(), http.MethodPost, "k", "/old", strings.NewReader("data")))
		wantEqual(t, "error", r.err, nil)
		wantEqual(t, "requests", api.paths(), "/old/old/old/2")
		wantEqual(t, "body", api.sent()[2].body, "data")
		wantBetween(t, "wait before the next hop", api.sent()[2].at-api.sent()[1].at, 30*time.Second, 31*time.Second)

		c = newCaller(t, client.Config{Base: newScript(answerWith(500), answerWith(302, "Location", "://malformed"))})
		resp, err := c.RoundTrip(newRequest(t.Context(), http.MethodGet, "k", "/", nil))
		if err != nil || resp.StatusCode != http.StatusFound {
			t.Errorf("RoundTrip = %v, %v; want the 302", resp, err)
		}
	})
}

func TestStreamedResponseOutlivesTheAttemptTimeout(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		stream := roundTripFunc(func(req *http.Request) (*http.Response, error) {
			body, w := io.Pipe()
			context.AfterFunc(req.Context(), func() { w.CloseWithError(req.Context().Err()) })
			go func() {
				defer w.Close()
				for range 3 {
					time.Sleep(time.Minute)
					_, _ = io.WriteString(w, "tick")
				}
			}()
			return respondWith(200, body)(req)
		})
		c := newCaller(t, client.Config{Base: newScript(answerWith(500), stream), AttemptTimeout: time.Second})
		r := c.get(t.Context(), "k", "/")
		wantBetween(t, "time to the headers", r.took, 0, 2*time.Second)
		wantEqual(t, "body", r.body, "tickticktick")
		wantEqual(t, "error", r.err, nil)
	})
}

// An idleCloser counts the calls of CloseIdleConnections.
type idleCloser struct {
	http.RoundTripper
	calls int
}

func (b *idleCloser) CloseIdleConnections() { b.calls++ }

func TestCloseIdleConnectionsIsForwarded(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		base := &idleCloser{RoundTripper: answerWith(500)}
		c := newCaller(t, client.Config{Base: base})
		c.get(t.Context(), "k", "/")
		wantEqual(t, "closes after giving up", base.calls, 0)
		c.http.CloseIdleConnections()
		wantEqual(t, "closes", base.calls, 1)
		newCaller(t, client.Config{Base: answerWith(200)}).CloseIdleConnections()
	})
}

func TestCallersRequestIsNeverChanged(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCaller(t, client.Config{Base: newScript(answerWith(500), answerWith(429)), AttemptTimeout: time.Minute})
		req := newRequest(t.Context(), http.MethodPut, "k", "/?a=1", strings.NewReader("data"))
		before := req.Clone(req.Context())
		resp, err := c.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		before.GetBody, req.GetBody = nil, nil // Functions cannot be compared.
		if req.Body != before.Body || !reflect.DeepEqual(req, before) {
			t.Errorf("request = %+v, want %+v", req, before)
		}
	})
}

func TestRequestBodyIsClosedWhenNothingIsSent(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCaller(t, client.Config{Base: answerWith(200), Budget: quota.Budget{PerHour: 1}})
		c.mustGet(t.Context(), "k", "/")
		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		for name, ctx := range map[string]context.Context{
			"cancelled":       cancelled,
			"cancelled again": cancelled,
			"cannot wait":     client.WithMaxWait(t.Context(), 0),
			"job's cap":       client.WithMaxRequests(t.Context(), 0),
			"unknown lane":    client.WithLane(t.Context(), "nope"),
		} {
			body := &watchedBody{Reader: strings.NewReader("data")}
			if _, err := c.RoundTrip(newRequest(ctx, http.MethodPost, "k", "/", body)); err == nil || !body.closed.Load() {
				t.Errorf("%s: error = %v, closed = %v; want an error and a closed body", name, err, body.closed.Load())
			}
		}
	})
}
