package quotatest_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/quota/quotatest"
)

const (
	usual   = "X-RateLimit-"
	localeo = "X-Localeo-RateLimit-"
)

func TestLoso(t *testing.T) {
	inBubble(t, "a served reply reports both windows", func(t *testing.T) {
		time.Sleep(43 * time.Second)
		get(t, quotatest.Loso(quotatest.Config{}), "a").is(200).says("{}").has("Retry-After", "").
			trio(usual, "60", "59", "17").trio(usual+"Daily-", "10000", "9999", "")
	})
	inBubble(t, "a minute's refusal lasts until it rolls over, for that key", func(t *testing.T) {
		api := quotatest.Loso(quotatest.Config{})
		time.Sleep(15 * time.Second)
		n, refusal := drain(t, api, "a")
		equal(t, "served", n, 60)
		refusal.has("Retry-After", "45").says(`{"detail":"Over the per-minute limit of 60 requests."}`)
		get(t, api, "b").is(200)
		time.Sleep(45 * time.Second)
		get(t, api, "a").is(200).trio(usual, "60", "59", "60").has(usual+"Daily-Remaining", "9939")
	})
	inBubble(t, "a day's refusal lasts until midnight UTC", func(t *testing.T) {
		api := quotatest.Loso(quotatest.Config{DailyLimit: 60})
		time.Sleep(22 * time.Hour)
		_, refusal := drain(t, api, "a")
		refusal.has("Retry-After", "7200").says(`{"detail":"Over the daily limit of 60 requests."}`)
		time.Sleep(2*time.Hour - time.Second)
		get(t, api, "a").is(429).has("Retry-After", "1")
		time.Sleep(time.Second)
		get(t, api, "a").is(200).has(usual+"Daily-Remaining", "59")
	})
	inBubble(t, "without its limiter there are no headers and no limit", func(t *testing.T) {
		api := quotatest.Loso(quotatest.Config{})
		get(t, api, "a")
		api.SetLimiterDown(true)
		for range 100 {
			get(t, api, "a").is(200).hasNoLimitHeaders()
		}
		api.SetLimiterDown(false)
		get(t, api, "a").has(usual+"Remaining", "58")
	})
	inBubble(t, "a 401 is free", func(t *testing.T) {
		api := quotatest.Loso(quotatest.Config{Unauthorized: isStale, DailyLimit: -1})
		get(t, api, "stale").is(401).has(usual+"Remaining", "60").has(usual+"Daily-Limit", "")
	})
}

func TestLocaleo(t *testing.T) {
	inBubble(t, "the hour is fixed and returns at once", func(t *testing.T) {
		api := quotatest.Localeo(quotatest.Config{})
		time.Sleep(7 * time.Minute)
		get(t, api, "a").trio(localeo, "1000", "999", "3600").trio(usual, "", "", "")
		time.Sleep(10 * time.Second)
		n, refusal := drain(t, api, "a")
		equal(t, "served", n, 999)
		refusal.has("Retry-After", "3590").has("Content-Type", "application/json").
			hasNoLimitHeaders().says(`{"error":"rate limit exceeded"}`)
		get(t, api, "b").is(200)
		time.Sleep(3589 * time.Second)
		get(t, api, "a").is(429)
		time.Sleep(time.Second)
		n, _ = drain(t, api, "a")
		equal(t, "served in the next hour", n, 1000)
	})
	inBubble(t, "401s spend quota and turn into 429s", func(t *testing.T) {
		api := quotatest.Localeo(quotatest.Config{Unauthorized: isStale})
		get(t, api, "stale").is(401).trio(localeo, "1000", "999", "3600")
		drain(t, api, "stale")
		equal(t, "counts", api.Counts(), quotatest.Counts{Unauthorized: 1000, Refused: 1, Peak: 1})
	})
	inBubble(t, "error replies carry the count", func(t *testing.T) {
		api := quotatest.Localeo(quotatest.Config{Handler: http.NotFoundHandler()})
		get(t, api, "a").is(404).has(localeo+"Remaining", "999")
	})
}

func TestLocaleoCache(t *testing.T) {
	cache := quotatest.Cache{Match: under("/"), TTL: time.Minute}
	inBubble(t, "is in front of the limiter", func(t *testing.T) {
		api := quotatest.Localeo(quotatest.Config{Limit: 1, Cache: cache})
		get(t, api, "a").has(localeo+"Remaining", "0")
		get(t, api, "a").is(200).says("{}").hasNoLimitHeaders()
		send(t, api, request(t, "a", "/?page=2")).is(429)
		post := request(t, "a", "/")
		post.Method = http.MethodPost
		send(t, api, post).is(429)
		get(t, api, "b").has(localeo+"Remaining", "0")
		time.Sleep(time.Minute)
		get(t, api, "a").is(429)
		equal(t, "counts", api.Counts(), quotatest.Counts{Served: 2, Cached: 1, Refused: 3, Peak: 1})
	})
	inBubble(t, "can replay old headers", func(t *testing.T) {
		replay := cache
		replay.ReplayHeaders = true
		api := quotatest.Localeo(quotatest.Config{Cache: replay})
		clear(get(t, api, "a").Header)
		api.Spend("a", 500)
		time.Sleep(30 * time.Second)
		clear(get(t, api, "a").trio(localeo, "1000", "999", "3600").Header)
		get(t, api, "a").has(localeo+"Remaining", "999").has("Date", "Sat, 01 Jan 2000 00:00:30 GMT")
		send(t, api, request(t, "a", "/other")).trio(localeo, "1000", "498", "3570")
	})
	inBubble(t, "keeps no errors", func(t *testing.T) {
		api := quotatest.Localeo(quotatest.Config{Cache: cache, Handler: http.NotFoundHandler()})
		get(t, api, "a")
		get(t, api, "a").has(localeo+"Remaining", "998")
	})
	inBubble(t, "is bounded", func(t *testing.T) {
		api := quotatest.Localeo(quotatest.Config{Limit: 20_000, Cache: cache})
		for i := range 10_001 {
			send(t, api, request(t, "a", "/"+strconv.Itoa(i)))
		}
		send(t, api, request(t, "a", "/1")).hasNoLimitHeaders()
		send(t, api, request(t, "a", "/0")).has(localeo+"Remaining", "9998")
	})
}

func TestLumirank(t *testing.T) {
	inBubble(t, "a brand's keys share 200 in each minute of the clock", func(t *testing.T) {
		api := quotatest.Lumirank(quotatest.Config{})
		time.Sleep(38 * time.Second)
		for i := range 200 {
			get(t, api, strconv.Itoa(i)).is(200).has(usual+"Remaining", strconv.Itoa(199-i))
			time.Sleep(50 * time.Millisecond)
		}
		get(t, api, "a").is(429).trio(usual, "200", "0", "12").has("Retry-After", "12").says(
			`{"error":{"code":"rate_limited","message":"This brand made more than 200 requests this minute. Retry after 12 seconds.","param":null}}`)
		time.Sleep(12 * time.Second)
		get(t, api, "a").is(200).trio(usual, "200", "199", "60")
	})
	inBubble(t, "brands count apart but share the address", func(t *testing.T) {
		api := quotatest.Lumirank(quotatest.Config{Account: func(key string) string { return key[:1] }})
		n, refusal := drain(t, api, "a1")
		equal(t, "burst", n, 100)
		refusal.has("Retry-After", "1").has(usual+"Remaining", "100")
		get(t, api, "b1").is(429).has(usual+"Remaining", "200")
		time.Sleep(time.Second)
		n, refusal = drain(t, api, "a2")
		equal(t, "served in a second", n, 20)
		refusal.has(usual+"Remaining", "80")
	})
	inBubble(t, "each address has its own bucket", func(t *testing.T) {
		api := quotatest.Lumirank(quotatest.Config{Burst: 1})
		from := func(addr string) int {
			req, rec := request(t, "a", "/"), httptest.NewRecorder()
			req.RemoteAddr = addr
			api.ServeHTTP(rec, req)
			return rec.Code
		}
		equal(t, "first", from("127.0.0.1:1"), 200)
		equal(t, "another port", from("127.0.0.1:2"), 429)
		equal(t, "another address", from("[::1]:1"), 200)
	})
}

func TestLumirankReports(t *testing.T) {
	config := quotatest.Config{Reports: quotatest.Reports{Match: under("/slow"), Duration: 5 * time.Second}}
	inBubble(t, "a fifth is refused while four run", func(t *testing.T) {
		api, start := quotatest.Lumirank(config), time.Now()
		var wg sync.WaitGroup
		for i := range 4 {
			wg.Go(func() { send(t, api, request(t, strconv.Itoa(i), "/slow")).is(200) })
		}
		synctest.Wait()
		send(t, api, request(t, "a", "/slow")).is(429).has("Retry-After", "").has(usual+"Remaining", "195").says(
			`{"error":{"code":"too_many_concurrent_reports","message":"4 reports are still running.","param":null}}`)
		get(t, api, "a").is(200)
		wg.Wait()
		equal(t, "time of a report", time.Since(start), 5*time.Second)
		send(t, api, request(t, "a", "/slow")).is(200)
	})
	inBubble(t, "an abandoned one frees its place", func(t *testing.T) {
		api := quotatest.Lumirank(config)
		for range 5 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := api.RoundTrip(request(t, "a", "/slow").WithContext(ctx))
			cancel()
			equal(t, "error", err, context.DeadlineExceeded)
		}
	})
}
