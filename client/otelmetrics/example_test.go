package otelmetrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/client/otelmetrics"
	"github.com/headroom/headroom/quota/quotatest"
)

func ExampleNewTransport() {
	reader := sdkmetric.NewManualReader() // or an exporter's
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))

	transport, err := otelmetrics.NewTransport(client.Config{Base: quotatest.Localeo(quotatest.Config{})}, provider)
	if err != nil {
		log.Fatal(err)
	}
	resp, err := (&http.Client{Transport: transport}).Get("https://api.test/")
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()

	var collected metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &collected); err != nil {
		log.Fatal(err)
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if gauge, ok := m.Data.(metricdata.Gauge[int64]); ok {
			fmt.Println(m.Name, gauge.DataPoints[0].Value)
		}
	}
	// Unordered output:
	// headroom.quota.remaining 999
	// headroom.quota.limit 1000
	// headroom.calls.waiting 0
	// headroom.calls.in_flight 0
}
