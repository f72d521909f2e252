package jobs_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/bench"
	"github.com/headroom/headroom/quota/quotatest"
)

// grid prints a row for each API and a column for each client.
func grid(t *testing.T, title string, clients func(api) []bench.Client, cell func(context.Context, api, bench.Client, *quotatest.Server) string) {
	headings := ""
	for _, c := range clients(apis[0]) {
		headings += "|" + c.Name
	}
	table := bench.NewTable(title, headings)
	for _, a := range apis {
		row := a.name
		for _, c := range clients(a) {
			a.run(t, func(t *testing.T, server *quotatest.Server) { row += "|" + cell(t.Context(), a, c, server) })
		}
		table.Row("%s", row)
	}
	table.Print()
}

// check holds headroom to its promise: no call fails, and a provider refuses none.
func check(t *testing.T, a api, c bench.Client, failed, refused int) {
	if c.Name == a.clients()[0].Name && (failed > 0 || refused > 0 && a.provider.FixedWindows) {
		t.Errorf("%s on %s: %d calls failed and %d requests were refused", c.Name, a.name, failed, refused)
	}
}

func TestExport(t *testing.T) {
	grid(t, "An export by 32 workers: 429s / failed calls / time over the least for the calls that were served", api.clients,
		func(ctx context.Context, a api, c bench.Client, server *quotatest.Server) string {
			outcome := bench.Job{Calls: a.calls, Workers: workers}.Run(ctx, c.Over(server), origin)
			counts := server.Counts()
			check(t, a, c, outcome.Failed, counts.Refused)
			return fmt.Sprintf("%d / %d / %s", counts.Refused, outcome.Failed, a.over(outcome.Took, counts.Served))
		})
}

const (
	// Users ask for userShare of the quota on average. splitShare is what a
	// careful operator would set aside for them, in bursts of up to splitBurst.
	userShare, splitShare = 0.1, 0.15
	splitBurst            = 5
	userPath              = "/user"
)

// split is two tuned limiters: one for users, and one for the backfill.
func (a api) split() bench.Client {
	return bench.Client{Name: "two rate.Limiters", Over: func(base http.RoundTripper) http.RoundTripper {
		users := bench.Limited(splitShare/a.gap().Seconds(), splitBurst).Over(base)
		backfill := a.tuned(1 - splitShare).Over(base)
		return bench.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path == userPath {
				return users.RoundTrip(req)
			}
			return backfill.RoundTrip(req)
		})
	}}
}

// users makes calls at random times until stop is closed. It returns how long
// each took, sorted, and how many failed.
func users(ctx context.Context, a api, transport http.RoundTripper, stop <-chan struct{}) (took []time.Duration, failed int) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	random := rand.New(rand.NewPCG(1, 2))
	for {
		wg.Go(func() {
			began := time.Now()
			err := bench.Get(ctx, transport, origin+userPath)
			mu.Lock()
			defer mu.Unlock()
			took = append(took, time.Since(began))
			if err != nil {
				failed++
			}
		})
		select {
		case <-time.After(time.Duration(random.ExpFloat64() * float64(a.gap()) / userShare)):
		case <-stop:
			wg.Wait()
			slices.Sort(took)
			return took, failed
		}
	}
}

func TestUsersBesideBackfill(t *testing.T) {
	grid(t, "Users on a tenth of the quota, beside a backfill: users' p95 latency / 429s / failed calls / time over the least",
		func(a api) []bench.Client { return append(a.clients(), a.split()) },
		func(ctx context.Context, a api, c bench.Client, server *quotatest.Server) string {
			transport, done := c.Over(server), make(chan struct{})
			var backfill bench.Outcome
			var served int
			go func() {
				defer close(done)
				backfill = bench.Job{Calls: a.calls, Workers: workers}.Run(client.Background(ctx), transport, origin)
				served = server.Counts().Served
			}()
			took, failed := users(ctx, a, transport, done)
			refused := server.Counts().Refused
			check(t, a, c, failed+backfill.Failed, refused)
			return fmt.Sprintf("%.1fs / %d / %d / %s", took[len(took)*95/100].Seconds(), refused, failed+backfill.Failed, a.over(backfill.Took, served))
		})
}
