package otelmetrics_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
)

// BenchmarkEvent times a call that does little but emit one event. The cost of
// recording it is the difference between the two cases.
func BenchmarkEvent(b *testing.B) {
	config := client.Config{Keys: mainKey(quota.Budget{}), OnEvent: func(client.Event) {}}
	bare, err := client.NewTransport(config)
	if err != nil {
		b.Fatal(err)
	}
	req, err := http.NewRequestWithContext(client.WithMaxRequests(client.WithKey(b.Context(), "main"), 0), http.MethodGet, api, nil)
	if err != nil {
		b.Fatal(err)
	}
	reject := func(transport *client.Transport) func(*testing.B) {
		return func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := transport.RoundTrip(req); err == nil {
					b.Fatal("the call was not rejected")
				}
			}
		}
	}
	b.Run("bare", reject(bare))
	b.Run("metrics", reject(newRig(b, config).transport))
}

func BenchmarkCollect(b *testing.B) {
	for _, keys := range []int{10, 100_000} {
		b.Run("keys="+strconv.Itoa(keys), func(b *testing.B) {
			r := newRig(b, client.Config{Base: stub(func(*http.Request) (int, []string) {
				return 200, []string{"X-RateLimit-Limit", "1000", "X-RateLimit-Remaining", "900", "X-RateLimit-Reset", "3600"}
			})})
			for i := range keys {
				r.get(b.Context(), api, strconv.Itoa(i))
			}
			b.ReportAllocs()
			for b.Loop() {
				r.collect()
			}
		})
	}
}
