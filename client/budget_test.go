package client_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/quotatest"
)

// inEachScope runs test with the budget given to the key "secret" in each of the three ways.
func inEachScope(t *testing.T, b quota.Budget, test func(*testing.T, client.Config)) {
	t.Helper()
	for name, config := range map[string]client.Config{
		"Keys":    {Keys: []client.Key{{Name: "listed", Secret: "secret", Budget: b}}},
		"EachKey": {EachKey: b},
		"Budget":  {Budget: b},
	} {
		runInBubble(t, name, func(t *testing.T) { test(t, config) })
	}
}

func TestBudgetHoldsInItsCalendarWindow(t *testing.T) {
	for window, tt := range map[string]struct {
		budget quota.Budget
		end    time.Time
	}{
		"minute": {quota.Budget{PerMinute: 10}, testStart.Add(time.Minute)},
		"hour":   {quota.Budget{PerHour: 10}, testStart.Add(time.Hour)},
		"day":    {quota.Budget{PerDay: 10}, testMidnight},
		"month":  {quota.Budget{PerMonth: 10}, time.Date(2027, time.February, 1, 0, 0, 0, 0, time.UTC)},
	} {
		t.Run(window, func(t *testing.T) {
			inEachScope(t, tt.budget, func(t *testing.T, config client.Config) {
				api := newScript(answerWith(200).after(usualLatency))
				config.Base, config.MaxWait = api, 10*time.Second
				time.Sleep(max(17*time.Second, time.Until(tt.end)-72*time.Hour))
				c := newCaller(t, config)
				wantEqual(t, "failed", c.export(t.Context(), 40, 40, "secret"), 30)
				wantEqual(t, "requests", len(api.sent()), 10)

				limit := wantLimit(t, c.get(t.Context(), "secret", "/").err, quota.ReasonBudget, window)
				wantEqual(t, "RetryAt", limit.RetryAt.UTC(), tt.end)
				wantEqual(t, "names the budget", strings.Contains(limit.Error(), "budget"), true)

				time.Sleep(time.Until(tt.end) - time.Second)
				wantEqual(t, "took", c.mustGet(t.Context(), "secret", "/"), time.Second+usualLatency)
			})
		})
	}
}

func TestRetriesSpendTheBudget(t *testing.T) {
	inEachScope(t, quota.Budget{PerDay: 3}, func(t *testing.T, config client.Config) {
		api := newScript(answerWith(429), answerWith(500))
		config.Base = api
		c := newCaller(t, config)
		wantEqual(t, "status", c.get(t.Context(), "secret", "/").status, 500)
		wantLimit(t, c.get(t.Context(), "secret", "/").err, quota.ReasonBudget, "day")
		wantEqual(t, "requests", len(api.sent()), 3)
	})
}

func TestPerSecondSpacesRequestsEvenly(t *testing.T) {
	inEachScope(t, quota.Budget{PerSecond: 4}, func(t *testing.T, config client.Config) {
		api := newScript(answerWith(200))
		config.Base = api
		c := newCaller(t, config)
		c.mustGet(t.Context(), "secret", "/")
		time.Sleep(time.Minute) // Idle time earns no burst.
		wantEqual(t, "failed", c.export(t.Context(), 10, 20, "secret"), 0)
		for i, sent := range api.sent()[1:] {
			wantEqual(t, "sent at", sent.at, time.Minute+time.Duration(i)*time.Second/4)
		}
	})
}

func TestMaxConcurrentIsReachedAndNeverPassed(t *testing.T) {
	inEachScope(t, quota.Budget{MaxConcurrent: 3}, func(t *testing.T, config client.Config) {
		api := quotatest.New(quotatest.Config{Limit: 1000, Latency: usualLatency, Jitter: usualJitter})
		config.Base = api
		wantEqual(t, "failed", newCaller(t, config).export(t.Context(), 20, 60, "secret"), 0)
		wantEqual(t, "peak", api.Counts().Peak, 3)
	})
}

func TestBudgetsOfKeysAndTheHostApplyTogether(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCaller(t, client.Config{
			Base: answerWith(200), Budget: quota.Budget{PerDay: 20}, EachKey: quota.Budget{PerDay: 2},
			Keys: []client.Key{{Name: "capped", Secret: "capped", Budget: quota.Budget{PerDay: 5}}, {Name: "free", Secret: "free"}},
		})
		for _, want := range []struct {
			key    string
			served int
		}{{"capped", 5}, {"one", 2}, {"two", 2}, {"free", 11}, {"three", 0}} {
			wantEqual(t, "served for "+want.key, 30-c.export(t.Context(), 8, 30, want.key), want.served)
		}
	})
}

func TestKeyAtItsBudgetHoldsUpNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		perMinute := map[int]int{}
		api := quotatest.Loso(quotatest.Config{Latency: usualLatency, Jitter: usualJitter, OnRequest: func(e quotatest.Event) {
			if e.Key == "backfill" {
				perMinute[e.Time.Minute()]++
			}
		}})
		c := newCaller(t, client.Config{Base: api, Keys: []client.Key{{Name: "b", Secret: "backfill", Budget: quota.Budget{PerMinute: 20}}}})
		wait := c.startMany(t.Context(), 100, "backfill", "/")
		wantEqual(t, "failed", c.export(t.Context(), 8, 150, "web"), 0)
		wantBetween(t, "end of the other key's job", sinceStart(), 2*time.Minute, 2*time.Minute+3*time.Second)
		wait()
		for minute := range 5 {
			wantEqual(t, "requests in a minute", perMinute[minute], 20)
		}
	})
}

func TestKeysOfAnAccountShareTheCountAndKeepTheirBudgets(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		api := quotatest.New(quotatest.Config{Limit: 10, Account: func(string) string { return "acme" }})
		c := newCaller(t, client.Config{Base: api, MaxWait: -1, Keys: []client.Key{
			{Name: "a", Secret: "key-a", Account: "acme", Budget: quota.Budget{PerHour: 4}},
			{Name: "b", Secret: "key-b", Account: "acme", Budget: quota.Budget{PerHour: 9}},
		}})
		wantEqual(t, "a's failures", c.export(t.Context(), 1, 10, "key-a"), 6)
		wantEqual(t, "b's failures", c.export(t.Context(), 1, 10, "key-b"), 4)
		wantEqual(t, "key", wantLimit(t, c.get(t.Context(), "key-a", "/").err, quota.ReasonBudget, "hour").Key, "a")
		wantEqual(t, "key", wantLimit(t, c.get(t.Context(), "key-b", "/").err, quota.ReasonWindow, "").Key, "b")
		wantEqual(t, "refused", api.Counts().Refused, 0)
	})
}

func TestJobCapsItsOwnSpend(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		api := newScript(answerWith(500), answerWith(200))
		c := newCaller(t, client.Config{Base: api})
		job := client.WithMaxRequests(t.Context(), 10)
		c.mustGet(job, "k", "/")
		wantEqual(t, "failed in a part with its own cap", c.export(client.WithMaxRequests(job, 3), 8, 20, "k"), 17)
		wantEqual(t, "failed in a part with a larger one", c.export(client.WithMaxRequests(job, 99), 8, 20, "k", "other"), 15)
		wantLimit(t, c.get(client.Background(job), "k", "/").err, quota.ReasonBudget, "job")
		wantEqual(t, "requests, the retry included", len(api.sent()), 10)
		c.mustGet(t.Context(), "k", "/")
	})
}

func TestCallThatIsNotSentSpendsNoBudget(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCaller(t, client.Config{Base: counted(60, 0, 30), Budget: quota.Budget{PerDay: 2}, EachKey: quota.Budget{PerDay: 2}})
		job := client.WithMaxRequests(t.Context(), 2)
		wantEqual(t, "failed", c.export(client.WithMaxWait(job, 0), 1, 10, "k"), 9)
		c.mustGet(job, "k", "/")
	})
}

// A failure is entered some time after it arrived, here because a hook is slow.
func TestPerSecondHoldsWhenFailuresAreEnteredLate(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		api := newScript(answerWith(http.StatusOK), answerWith(http.StatusNotFound))
		slowly := client.Provider{Read: func(resp *http.Response, _ *quota.Report) {
			if resp.StatusCode != http.StatusOK {
				time.Sleep(1100 * time.Millisecond)
			}
		}}
		c := newCaller(t, client.Config{Base: api, Provider: slowly, Budget: quota.Budget{PerSecond: 1}})
		c.export(t.Context(), 4, 8, "k")
		for i, request := range api.sent() {
			wantEqual(t, "the time of a request", request.at, time.Duration(i)*time.Second)
		}
	})
}
