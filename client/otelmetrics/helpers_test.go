package otelmetrics_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/client/otelmetrics"
)

// A rig is a transport and the reader of its metrics.
type rig struct {
	testing.TB
	transport *client.Transport
	reader    *sdkmetric.ManualReader
}

func newRig(tb testing.TB, config client.Config) *rig {
	tb.Helper()
	reader := sdkmetric.NewManualReader()
	// With no limit in the SDK, any bound that a test sees is ours.
	transport, err := otelmetrics.NewTransport(config, sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader), sdkmetric.WithCardinalityLimit(0)))
	if err != nil {
		tb.Fatal(err)
	}
	return &rig{tb, transport, reader}
}

// get makes a call for the metrics that it leaves, whatever its outcome.
func (r *rig) get(ctx context.Context, url, secret string) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		r.Error(err)
		return
	}
	req.Header.Set("Authorization", "Bearer "+secret)
	if resp, err := r.transport.RoundTrip(req); err == nil {
		resp.Body.Close()
	}
}

// collect returns each value by "name labels". That of a histogram is its sum.
func (r *rig) collect() map[string]float64 {
	var collected metricdata.ResourceMetrics
	if err := r.reader.Collect(context.Background(), &collected); err != nil {
		r.Fatal(err)
	}
	values := map[string]float64{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			put := func(labels attribute.Set, value float64) {
				values[strings.TrimPrefix(m.Name, "headroom.")+" "+labels.Encoded(attribute.DefaultEncoder())] = value
			}
			var points []metricdata.DataPoint[int64]
			switch data := m.Data.(type) {
			case metricdata.Gauge[int64]:
				points = data.DataPoints
			case metricdata.Sum[int64]:
				points = data.DataPoints
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					put(p.Attributes, p.Sum)
				}
			}
			for _, p := range points {
				put(p.Attributes, float64(p.Value))
			}
		}
	}
	return values
}

func (r *rig) want(values map[string]float64) {
	r.Helper()
	all := r.collect()
	for series, want := range values {
		if got, ok := all[series]; !ok || got != want {
			r.Errorf("%s is not %v in %v", series, want, all)
		}
	}
}

// count returns how many series have part in their name or labels.
func (r *rig) count(part string) (n int) {
	for series := range r.collect() {
		if strings.Contains(series, part) {
			n++
		}
	}
	return n
}

// A stub answers each request with a status and the names and values of headers.
type stub func(*http.Request) (status int, headers []string)

func (s stub) RoundTrip(req *http.Request) (*http.Response, error) {
	status, headers := s(req)
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody, Request: req}
	for i := 0; i < len(headers); i += 2 {
		resp.Header.Set(headers[i], headers[i+1])
	}
	return resp, nil
}
