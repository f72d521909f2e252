package otelmetrics_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
)

func TestLabelsStopGrowing(t *testing.T) {
	for _, varied := range []string{"key", "host", "counter", "window"} {
		t.Run(varied, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				names := map[string]string{"key": "k", "host": "h", "counter": "c", "window": "w"}
				r := newRig(t, client.Config{MaxWait: -1, Base: stub(func(*http.Request) (int, []string) {
					return 429, []string{"RateLimit", fmt.Sprintf("%q;r=0;t=5", names["window"]), "X-RateLimit-Resource", names["counter"]}
				})})
				// A metrics store keeps every series that it was ever sent.
				ever := map[string]bool{}
				round := func(from, to int) int {
					for i := from; i < to; i++ {
						names[varied] = fmt.Sprint("n", i)
						for range 2 { // refused, then rejected
							r.get(t.Context(), "https://"+names["host"], names["key"])
						}
						for series := range r.collect() {
							ever[series] = true
						}
						time.Sleep(48 * time.Hour) // The transport forgets it.
					}
					return len(ever)
				}
				if first, second := round(0, 40), round(40, 80); first == 0 || second != first {
					t.Errorf("%d series after 40 names, and %d after 80", first, second)
				}
				if varied != "key" && !strings.Contains(fmt.Sprint(ever), varied+"=(other)") {
					t.Errorf("no %s became (other): %v", varied, ever)
				}
			})
		})
	}
}

func TestOurOwnNamesAreNotCrowdedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := 0
		r := newRig(t, client.Config{
			Hosts: []string{"API.test:443"}, Keys: mainKey(quota.Budget{PerDay: 5}),
			Base: stub(func(*http.Request) (int, []string) {
				n++
				return 200, []string{"RateLimit", fmt.Sprintf(`"w%d";r=500;t=60`, n)}
			}),
		})
		for i := range 100 {
			r.get(t.Context(), fmt.Sprintf("https://cdn%d.test/", i), "")
		}
		r.collect()
		r.get(t.Context(), api, secret)
		r.want(map[string]float64{
			"quota.remaining counter=,host=api.test,key=main,source=server,window=w101": 500,
			"quota.remaining counter=,host=api.test,key=main,source=budget,window=day":  4,
		})
	})
}

func TestNamesThatWouldBreakAnExport(t *testing.T) {
	for _, name := range []string{"a\xffb", strings.Repeat("x", 1000)} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, client.Config{
				Base: stub(func(*http.Request) (int, []string) { return 200, nil }),
				Provider: client.Provider{Read: func(_ *http.Response, report *quota.Report) {
					report.Windows = append(report.Windows, quota.Window{Name: name, Remaining: quota.Count{N: 7, Known: true}})
				}},
			})
			r.get(t.Context(), "https://"+strings.Repeat(name, 100), secret)
			r.want(map[string]float64{"quota.remaining counter=(other),host=(other),key=(unlisted),source=server,window=(other)": 7})
		})
	}
}
