package otelmetrics_test

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/client/otelmetrics"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/quotatest"
)

const (
	api    = "https://api.test/"
	secret = "s3cret-token"
)

func mainKey(budget quota.Budget) []client.Key {
	return []client.Key{{Name: "main", Secret: secret, Budget: budget}}
}

func TestQuotaOfServerKeyAndHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, client.Config{
			Base: quotatest.Loso(quotatest.Config{}), Provider: client.Loso(),
			Keys: mainKey(quota.Budget{PerMinute: 10}), Budget: quota.Budget{PerDay: 100},
		})
		for range 3 {
			r.get(t.Context(), api, secret)
		}
		r.want(map[string]float64{
			"quota.remaining counter=,host=api.test,key=main,source=server,window=minute": 57,
			"quota.limit counter=,host=api.test,key=main,source=server,window=minute":     60,
			"quota.remaining counter=,host=api.test,key=main,source=server,window=day":    9997,
			"quota.remaining counter=,host=api.test,key=main,source=budget,window=minute": 7,
			"quota.remaining counter=,host=api.test,key=*,source=budget,window=day":       97,
		})
		if r.count(secret) > 0 {
			t.Error("a label has the secret in it")
		}
	})
}

func TestZeroIsExportedAndUnknownIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, client.Config{Base: quotatest.New(quotatest.Config{Limit: 1})})
		r.get(t.Context(), api, secret)
		r.want(map[string]float64{"quota.remaining counter=,host=api.test,key=(unlisted),source=server,window=": 0})

		time.Sleep(90 * time.Second)
		if r.count("quota.remaining") != 0 || r.count("quota.limit") != 1 {
			t.Errorf("after the window, want a limit and no remaining: %v", r.collect())
		}
	})
}

func TestUnlistedKeysShowTheLeastThatIsKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := quotatest.New(quotatest.Config{})
		r := newRig(t, client.Config{Base: fake})
		// Names sort the status, so unknown counts come both first and last.
		r.get(client.WithKey(t.Context(), "a"), api, "a")
		r.get(client.WithKey(t.Context(), "z"), api, "z")
		time.Sleep(70 * time.Second)
		fake.Spend("m", 20)
		for _, key := range []string{"l", "m", "n"} {
			r.get(client.WithKey(t.Context(), key), api, key)
		}
		r.want(map[string]float64{"quota.remaining counter=,host=api.test,key=(unlisted),source=server,window=": 39})
	})
}

func TestWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, client.Config{
			Base:    quotatest.New(quotatest.Config{Latency: 10 * time.Second}),
			EachKey: quota.Budget{PerMinute: 1},
		})
		var calls sync.WaitGroup
		for _, key := range []string{"a", "a", "b", "b"} {
			calls.Go(func() { r.get(client.Background(t.Context()), api, key) })
		}
		synctest.Wait()
		r.want(map[string]float64{
			"calls.waiting host=api.test,key=(unlisted)":   2,
			"calls.in_flight host=api.test,key=(unlisted)": 2,
		})
		calls.Wait()
		r.want(map[string]float64{
			"calls.waiting host=api.test,key=(unlisted)":                               0,
			"wait.duration background=true,host=api.test,key=(unlisted),reason=budget": 120,
		})
	})
}

func TestRetriesRefusalsAndRejections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		statuses := []int{500, 503, 429, 200}
		heard := map[client.EventKind]int{}
		r := newRig(t, client.Config{
			Base: stub(func(*http.Request) (status int, headers []string) {
				status, statuses = statuses[0], statuses[1:]
				return status, []string{"Retry-After", "1"}
			}),
			Keys:    mainKey(quota.Budget{PerDay: 4}),
			OnEvent: func(e client.Event) { heard[e.Kind]++ },
		})
		r.get(t.Context(), api, secret)
		r.get(t.Context(), api, secret)
		r.want(map[string]float64{
			"retries background=false,host=api.test,key=main,reason=backoff":              2,
			"retries background=false,host=api.test,key=main,reason=refused":              1,
			"refusals background=false,host=api.test,key=main,reason=refused,window=":     1,
			"rejections background=false,host=api.test,key=main,reason=budget,window=day": 1,
		})
		if heard[client.EventRetry] != 3 {
			t.Errorf("the caller's OnEvent heard %v, want 3 retries", heard)
		}
	})
}

func TestStoreOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, client.Config{Base: quotatest.New(quotatest.Config{}), Store: brokenStore{}})
		r.get(t.Context(), api, secret)
		synctest.Wait()
		r.want(map[string]float64{"store.outages host=api.test": 1})
	})
}

func TestInvalidConfigWithTheGlobalProvider(t *testing.T) {
	if _, err := otelmetrics.NewTransport(client.Config{MaxQueue: -1}, nil); err == nil || !strings.Contains(err.Error(), "MaxQueue") {
		t.Errorf("error = %v, want one that names MaxQueue", err)
	}
}

func TestMetricsDoNotKeepTheTransportAlive(t *testing.T) {
	r := newRig(t, client.Config{})
	transport := weak.Make(r.transport)
	r.transport = nil
	runtime.GC()
	if transport.Value() != nil {
		t.Error("the transport was not collected")
	}
	if values := r.collect(); len(values) > 0 {
		t.Errorf("still exported: %v", values)
	}
}

type brokenStore struct{}

func (brokenStore) Update(context.Context, string, []string, func(time.Time, []quota.Record) error) error {
	return errors.New("down")
}
