package client_test

import (
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/quotatest"
)

// firstWindow returns the first window of the first key in Status.
func (c *caller) firstWindow() client.WindowStatus {
	c.t.Helper()
	all := c.Status()
	if len(all) == 0 || len(all[0].Windows) == 0 {
		c.t.Fatalf("Status() = %+v, want a window", all)
	}
	return all[0].Windows[0]
}

func knownCount(n int) quota.Count { return quota.Count{N: n, Known: true} }

func TestErrorResponsesCarryCounts(t *testing.T) {
	for _, status := range []int{400, 401, 403, 404, 502} {
		runInBubble(t, http.StatusText(status), func(t *testing.T) {
			c := newCaller(t, client.Config{Base: newScript(counted(60, 0, 30).withStatus(status), answerWith(200))})
			wantEqual(t, "status", c.get(t.Context(), "k", "/").status, status)
			wantBetween(t, "wait", c.mustGet(t.Context(), "k", "/"), 30*time.Second, 31*time.Second)
		})
	}
}

func TestUnreadableCountIsNeitherZeroNorARefill(t *testing.T) {
	for _, value := range []string{"", " ", "many", "-1", "NaN", "0x0", "null", "\x00"} {
		runInBubble(t, value, func(t *testing.T) {
			junk := answerWith(200, "X-Ratelimit-Limit", "60", "X-Ratelimit-Remaining", value, "X-Ratelimit-Reset", "30")
			c := newCaller(t, client.Config{Base: newScript(junk, counted(60, 20, 30), junk, answerWith(200))})
			wantEqual(t, "failed", c.export(t.Context(), 1, 4, "k"), 0)
			wantEqual(t, "end", sinceStart(), 0)
			wantEqual(t, "remaining", c.firstWindow().Remaining, knownCount(20))
		})
	}
}

func TestWindowPastItsResetIsUnknown(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCaller(t, client.Config{Base: counted(60, 0, 30)})
		c.mustGet(t.Context(), "k", "/")
		wantEqual(t, "remaining", c.firstWindow().Remaining, knownCount(0))
		time.Sleep(32 * time.Second)
		wantEqual(t, "remaining after the reset", c.firstWindow().Remaining, quota.Count{})
	})
}

func TestEpochResetsAreMeasuredOnTheServersClock(t *testing.T) {
	for _, skew := range []time.Duration{0, 30 * time.Second, -30 * time.Second, 5 * time.Hour, -5 * time.Hour} {
		runInBubble(t, skew.String(), func(t *testing.T) {
			api := quotatest.New(quotatest.Config{Limit: 20, Headers: quotatest.EpochHeaders, ClockSkew: skew, Latency: usualLatency})
			wantEqual(t, "failed", newCaller(t, client.Config{Base: api}).export(t.Context(), 4, 45, "k"), 0)
			wantEqual(t, "refused", api.Counts().Refused, 0)
			wantBetween(t, "time past the reset", (sinceStart()+skew+24*time.Hour)%time.Minute, 0, 3*time.Second)
			wantBetween(t, "end", sinceStart(), 90*time.Second, 123*time.Second)
		})
	}
}

func TestCachedReplyLeavesTheCountAsItWas(t *testing.T) {
	hourAgo := testStart.Add(-time.Hour).Format(http.TimeFormat)
	for name, tt := range map[string]struct {
		reply answer
		want  int
	}{
		"Age and a count of zero":  {counted(60, 0, 30).withHeader("Age", "5"), 20},
		"Age and a higher count":   {counted(60, 59, 30).withHeader("Age", "5"), 20},
		"hit marker":               {counted(60, 0, 30).withHeader("X-Cache", "HIT"), 20},
		"a rise before the reset":  {counted(60, 50, 30), 20},
		"Age of zero is not proof": {counted(60, 19, 30).withHeader("Age", "0"), 19},
		"a miss is not proof":      {counted(60, 19, 30).withHeader("X-Cache", "MISS"), 19},
		"Date is not proof":        {counted(60, 19, 30).withHeader("Date", hourAgo), 19},
	} {
		runInBubble(t, name, func(t *testing.T) {
			c := newCaller(t, client.Config{Provider: client.Localeo(), Base: newScript(counted(60, 20, 30), tt.reply)})
			c.export(t.Context(), 1, 2, "k")
			wantEqual(t, "remaining", c.firstWindow().Remaining, knownCount(tt.want))
		})
	}
}

func TestRefusalFromACacheIsNotIgnored(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		api := newScript(answerWith(429, "Retry-After", "30", "Age", "2", "X-Cache", "HIT"), answerWith(200))
		c := newCaller(t, client.Config{Base: api})
		first := c.start(t.Context(), "k", "/")
		wantBetween(t, "another call's wait", c.mustGet(t.Context(), "k", "/"), 30*time.Second, 33*time.Second)
		wantEqual(t, "error", (<-first).err, nil)
	})
}

func TestLateReplyGivesNoQuotaBack(t *testing.T) {
	withAndWithout(t, client.Loso(), func(t *testing.T, p client.Provider) {
		api := newScript(counted(5, 2, 50), counted(5, 1, 50).after(5*time.Second), counted(5, 0, 50), answerWith(200))
		c := newCaller(t, client.Config{Base: api, Provider: p})
		c.mustGet(t.Context(), "k", "/")
		late := c.start(t.Context(), "k", "/")
		c.mustGet(t.Context(), "k", "/")
		<-late
		c.mustGet(t.Context(), "k", "/")
		wantRetryAt(t, time.Now(), testStart.Add(50*time.Second))
	})
}

func TestEmptyCountFromTheOldWindowDoesNotCloseTheNew(t *testing.T) {
	withAndWithout(t, client.Loso(), func(t *testing.T, p client.Provider) {
		api := newScript(counted(60, 30, 10), counted(60, 0, 10).after(15*time.Second), counted(60, 59, 58), counted(60, 58, 55))
		c := newCaller(t, client.Config{Base: api, Provider: p})
		c.mustGet(t.Context(), "k", "/")
		late := c.start(t.Context(), "k", "/")
		time.Sleep(12 * time.Second)
		c.mustGet(t.Context(), "k", "/")
		<-late
		wantEqual(t, "wait", c.mustGet(t.Context(), "k", "/"), 0)
		wantEqual(t, "remaining", c.firstWindow().Remaining, knownCount(58))
	})
}

func TestACountThatLaterRepliesContradictIsGivenUp(t *testing.T) {
	for name, wrong := range map[string]answer{"topped up": counted(10_000, 2, 3600), "wild reset": counted(10_000, 2, 300_000_000)} {
		t.Run(name, func(t *testing.T) {
			withAndWithout(t, client.Localeo(), func(t *testing.T, p client.Provider) {
				api := quotatest.Localeo(quotatest.Config{Limit: 10_000, Latency: usualLatency})
				c := newCaller(t, client.Config{Base: newScript(wrong, api), Provider: p})
				c.export(t.Context(), 1, 10, "k")
				wantEqual(t, "left", c.firstWindow().Remaining.N, 9991)
			})
		})
	}
}

func TestWhatAHookReportsIsKeptInRange(t *testing.T) {
	for name, report := range map[string]func(*quota.Report){
		"endless wait": func(r *quota.Report) { r.RetryAfter = quota.Delay{In: math.MaxInt64, Known: true} },
		"overdrawn": func(r *quota.Report) {
			r.Windows = append(r.Windows, quota.Window{
				Remaining: quota.Count{N: -1, Known: true}, Reset: quota.Delay{In: math.MaxInt64, Step: math.MaxInt64, Known: true},
			})
		},
	} {
		runInBubble(t, name, func(t *testing.T) {
			base := newScript(answerWith(429))
			c := newCaller(t, client.Config{Base: base, Provider: client.Provider{Read: func(_ *http.Response, r *quota.Report) { report(r) }}})
			c.export(t.Context(), 1, 5, "k")
			wantEqual(t, "sent", len(base.sent()), 1)
		})
	}
}

func TestASpentMonthWithNoResetFailsAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		month := func(left string) answer {
			return answerWith(200, "X-Ratelimit-Limit-Month", "100", "X-Ratelimit-Remaining-Month", left)
		}
		c := newCaller(t, client.Config{Base: newScript(month("0"), month("99"))})
		c.mustGet(t.Context(), "k", "/")
		wantLimit(t, c.get(t.Context(), "k", "/").err, quota.ReasonWindow, "month")
		time.Sleep(5 * time.Minute)
		c.mustGet(t.Context(), "k", "/")
	})
}
