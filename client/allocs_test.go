//go:build !race

// Under the race detector a sync.Pool drops what it is given at random.

package client_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
)

func TestACallWithQuotaToSpareAllocatesNothing(t *testing.T) {
	const calls = 1000
	for name, config := range map[string]client.Config{
		"zero":   {},
		"preset": {Provider: client.Localeo(), Hosts: []string{"api.test"}},
		"budget": {Keys: []client.Key{{Name: "web", Secret: "k", Budget: quota.Budget{PerDay: 1e6, MaxConcurrent: 4}}}},
		"lane":   {Provider: client.Provider{Lanes: []client.Lane{{Name: "all", Max: 4, Match: func(*http.Request) bool { return true }}}}},
		"events": {OnEvent: func(client.Event) {}},
	} {
		t.Run(name, func(t *testing.T) {
			var responses []*http.Response
			for i := range calls + 1 {
				responses = append(responses, &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Header: http.Header{
					"X-Ratelimit-Limit": {"100000"}, "X-Ratelimit-Remaining": {strconv.Itoa(99_999 - i)}, "X-Ratelimit-Reset": {"600"},
				}})
			}
			config.Base = roundTripFunc(func(*http.Request) (resp *http.Response, _ error) {
				resp, responses = responses[0], responses[1:]
				return resp, nil
			})
			c, req := newCaller(t, config), newRequest(t.Context(), http.MethodGet, "k", "/items/7?page=2", nil)
			wantEqual(t, "allocations", testing.AllocsPerRun(calls, func() {
				if _, err := c.RoundTrip(req); err != nil {
					t.Fatal(err)
				}
			}), 0)
		})
	}
}
