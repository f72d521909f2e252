package client_test

import (
	"net/http"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/quotatest"
)

// A signing puts a secret in a request.
type signing func(req *http.Request, secret string)

func inHeader(name, prefix string) signing {
	return func(req *http.Request, secret string) { req.Header[name] = []string{prefix + secret} }
}

func inQuery(name string) signing {
	return func(req *http.Request, secret string) {
		req.URL.RawQuery = url.Values{name: {secret}, "a": {"1"}}.Encode()
	}
}

var usualSignings = map[string]signing{
	"bearer":        inHeader("Authorization", "Bearer "),
	"bare":          inHeader("Authorization", ""),
	"lower case":    inHeader("authorization", "token "),
	"X-Api-Key":     inHeader("X-Api-Key", ""),
	"Private-Token": inHeader("Private-Token", ""),
	"basic":         func(req *http.Request, secret string) { req.SetBasicAuth("user", secret) },
	"api_key":       inQuery("api_key"),
	"access_token":  inQuery("access_token"),
}

func (c *caller) getSigned(sign signing, secret string) result {
	req := newRequest(c.t.Context(), http.MethodGet, "", "/", nil)
	sign(req, secret)
	return c.do(req)
}

func TestSpentCredentialHoldsUpNoOther(t *testing.T) {
	for name, sign := range usualSignings {
		runInBubble(t, name, func(t *testing.T) {
			c := newCaller(t, client.Config{Base: counted(60, 0, 30), MaxWait: -1})
			wantEqual(t, "A", c.getSigned(sign, "token-a").err, nil)
			wantLimit(t, c.getSigned(sign, "token-a").err, quota.ReasonWindow, "")
			wantEqual(t, "B", c.getSigned(sign, "token-b").err, nil)
		})
	}
}

func TestListedSecretIsRecognisedWhereverItIs(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCaller(t, client.Config{Base: answerWith(200), Keys: []client.Key{
			{Name: "web", Secret: "s3/cret+=\r\n", Budget: quota.Budget{PerDay: 1}},
		}})
		c.mustGet(t.Context(), "s3/cret+=", "/")
		check := func(sign signing) {
			wantEqual(t, "key", wantLimit(t, c.getSigned(sign, "s3/cret+=").err, quota.ReasonBudget, "day").Key, "web")
		}
		for _, sign := range usualSignings {
			check(sign)
		}
		check(inHeader("X-Unusual", ""))
		check(inQuery("unusual"))
	})
}

func TestCountBelongsToAHostHoweverItIsSpelled(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCaller(t, client.Config{Base: counted(60, 0, 30), MaxWait: -1})
		c.mustGet(t.Context(), "k", "/")
		for host, same := range map[string]bool{"API.Test": true, "api.test:443": true, "api.test:8443": false, "cdn.test": false} {
			req := newRequest(t.Context(), http.MethodGet, "k", "/", nil)
			req.URL.Host = host
			wantEqual(t, host+" is held", c.do(req).err != nil, same)
		}
	})
}

func TestHostsConfineTheProviderAndBudgetsButNotTheHeaders(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCaller(t, client.Config{
			Base: newScript(answerWith(200), answerWith(200), counted(60, 0, 30)), Hosts: []string{"elsewhere.test"},
			Provider: client.Provider{PerSecond: 1}, Budget: quota.Budget{PerDay: 1}, EachKey: quota.Budget{PerDay: 1},
		})
		wantEqual(t, "failed", c.export(t.Context(), 1, 3, "k"), 0)
		wantEqual(t, "end", sinceStart(), 0)
		wantBetween(t, "wait", c.mustGet(t.Context(), "k", "/"), 30*time.Second, 31*time.Second)
	})
}

func TestRotatingTokenKeepsItsCountAndBudgetByName(t *testing.T) {
	for name, tt := range map[string]struct {
		config client.Config
		reason quota.Reason
		window string
	}{
		"count":   {client.Config{Base: counted(60, 0, 30)}, quota.ReasonWindow, ""},
		"EachKey": {client.Config{Base: answerWith(200), EachKey: quota.Budget{PerDay: 1}}, quota.ReasonBudget, "day"},
		"listed": {client.Config{Base: answerWith(200), Keys: []client.Key{
			{Name: "tenant", ByName: true, Budget: quota.Budget{PerDay: 1}},
		}}, quota.ReasonBudget, "day"},
	} {
		runInBubble(t, name, func(t *testing.T) {
			tt.config.MaxWait = -1
			tt.config.KeyName = func(req *http.Request) string { return req.URL.Query().Get("for") }
			c := newCaller(t, tt.config)
			c.mustGet(t.Context(), "first", "/?for=tenant")
			for _, r := range []result{c.get(t.Context(), "second", "/?for=tenant"), c.get(client.WithKey(t.Context(), "tenant"), "third", "/")} {
				wantEqual(t, "key", wantLimit(t, r.err, tt.reason, tt.window).Key, "tenant")
			}
			c.mustGet(t.Context(), "first", "/?for=another")
		})
	}
}

func TestPageTokenInTheQueryIsNoNewKey(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		api := quotatest.Loso(quotatest.Config{Latency: usualLatency})
		c := newCaller(t, client.Config{Base: api})
		inParallel(32, 200, func(i int) { c.get(t.Context(), "", "/items?api_key=secret&token=page"+strconv.Itoa(i)) })
		wantEqual(t, "refused", api.Counts().Refused, 0)
	})
}

func TestAnUnlistedNameDoesNotEscapeAListedBudget(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCaller(t, client.Config{Base: answerWith(200), Keys: []client.Key{{Name: "main", Secret: "s", Budget: quota.Budget{PerDay: 1}}}})
		c.mustGet(client.WithKey(t.Context(), "tenant-1"), "s", "/")
		limit := wantLimit(t, c.get(client.WithKey(t.Context(), "tenant-2"), "s", "/").err, quota.ReasonBudget, "day")
		wantEqual(t, "key", limit.Key, "main")
	})
}
