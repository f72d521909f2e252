package header_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/header"
)

// readAt is Unix time 1798891200.
var readAt = time.Date(2027, time.January, 2, 12, 0, 0, 0, time.UTC)

// headerOf builds a header from "Name: value" lines, keeping the names as written.
func headerOf(text string) http.Header {
	h := http.Header{}
	for line := range strings.SplitSeq(text, "\n") {
		name, value, _ := strings.Cut(line, ": ")
		h[name] = append(h[name], value)
	}
	return h
}

func describeDelay(d header.Delay) string {
	if !d.Known {
		return "?"
	}
	return fmt.Sprintf("%v±%v", d.In, d.Step)
}

// describeReport writes each window as "name remaining/limit in reset of length unit".
func describeReport(r *header.Report) string {
	var parts []string
	when := func(known bool, text string) string {
		if known {
			return text
		}
		return ""
	}
	for _, w := range r.Windows {
		parts = append(parts, when(w.Name != "", w.Name+" ")+
			when(w.Remaining.Known, strconv.Itoa(w.Remaining.N))+"/"+when(w.Limit.Known, strconv.Itoa(w.Limit.N))+
			when(w.Reset.Known, " in "+describeDelay(w.Reset))+when(w.Length != 0, " of "+w.Length.String())+
			when(w.Unit == header.Weight, " weight")+when(w.Unit == header.Concurrent, " concurrent"))
	}
	for _, part := range []string{
		when(r.Counter != "", "counter "+r.Counter), when(r.RetryAfter.Known, "wait "+describeDelay(r.RetryAfter)),
		when(r.Cached, "cached"), when(r.NoRetry, "no retry"),
	} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, "; ")
}

func checkRead(t *testing.T, status int, h string, now time.Time, want string) {
	t.Helper()
	for range 8 { // maps range in a random order
		var r header.Report
		r.Read(status, headerOf(h), now)
		if got := describeReport(&r); got != want {
			t.Fatalf("status %d with\n%s\n got %q\nwant %q", status, h, got, want)
		}
	}
}

func TestReadWindows(t *testing.T) {
	for _, c := range []struct{ name, header, want string }{
		{"underscores", "x_acme_rate_limit_limit: 9\nx_acme_rate_limit_remaining: 4", "4/9"},
		{"stem inside a word", "X-Corporate-Limit-Remaining: 0", ""},
		{"used", "X-RateLimit-Limit: 9\nX-RateLimit-Used: 4", "5/9"},
		{"used without a limit", "X-RateLimit-Used: 4", ""},
		{"usage as a qualifier", "X-RateLimit-Usage-Limit: 9\nX-RateLimit-Usage-Remaining: 4", "usage 4/9"},
		{"decimal count", "X-RateLimit-Remaining: 598.9", "598/"},
		{"spaces", "X-RateLimit-Remaining:   7 \t", "7/"},
		{"negative limit", "X-RateLimit-Limit: -1\nX-RateLimit-Remaining: 0", ""},
		{"flag that looks like a limit", "X-RateLimit-Limit-Exceeded: 1", ""},
		{"dry run", "X-RateLimit-Dry-Run-Remaining: 0\nX-Preview-RateLimit-Remaining: 0", ""},
		{"period before the stem", "X-Hourly-RateLimit-Remaining: 4", "hour 4/ of 1h0m0s"},
		{"period on either side", "X-RateLimit-Min-Limit: 9\nX-RateLimit-Remaining-Per-Minute: 4", "minute 4/9 of 1m0s"},
		{"several periods", "X-RateLimit-Remaining-Req-10-Second: 4", "req-10-second 4/ of 10s"},
		{"unit and period", "X-RateLimit-Remaining-Tokens-Minute: 4\nX-RateLimit-Reset-Tokens-Minute: 1.5", "tokens-minute 4/ in 1.5s±1ms of 1m0s weight"},
		{"complexity", "X-RateLimit-Complexity-Remaining: 4", "complexity 4/ weight"},
		{"input tokens", "X-Input-Tokens-RateLimit-Remaining: 4\nX-RateLimit-Remaining-Tokens-Generated: 2", "input-tokens 4/ weight; tokens-output 2/ weight"},
		{"prompt tokens", "X-RateLimit-Remaining-Prompt-Tokens: 4\nX-RateLimit-Output-Tokens-Remaining: 2", "input-tokens 4/ weight; output-tokens 2/ weight"},
		{"run-in qualifiers", "X-RateLimit-UserLimit: 9\nX-RateLimit-UserRemaining: 4\nX-RateLimit-UserReset: 3", "user 4/9 in 3s±1s"},
		{"daily with a reset", "X-RateLimit-Daily-Remaining: 4\nX-RateLimit-Daily-Reset: 7", "day 4/ in 7s±1s of 24h0m0s"},
		{"reset in milliseconds", "X-RateLimit-Remaining: 4\nX-RateLimit-Reset-Ms: 250", "4/ in 250ms±1ms"},
		{"ms as the vendor", "X-Ms-RateLimit-Remaining: 4\nX-Ms-RateLimit-Reset: 250", "4/ in 4m10s±1s"},
		{"relative reset first", "X-RateLimit-Remaining: 4\nX-RateLimit-Reset: 1798891209\nX-RateLimit-Reset-After: 2", "4/ in 2s±1s"},
		{"lone reset, one window", "X-Rate-Limit-Requests-Left: 4\nX-Rate-Limit-Requests-Quota: 9\nX-Rate-Limit-Time-Reset-Ms: 30", "requests 4/9 in 30ms±1ms"},
		{"lone reset, empty window", "X-RateLimit-A-Remaining: 4\nX-RateLimit-B-Remaining: 0\nX-RateLimit-Reset: 3", "a 4/; b 0/ in 3s±1s"},

		{"length from a parameter", "RateLimit-Limit: 9;w=60\nRateLimit-Remaining: 4", "4/9 of 1m0s"},
		{"length from further limits", "RateLimit-Limit: 9, 2;w=1, 9;w=60\nRateLimit-Remaining: 4", "4/9 of 1m0s"},
		{"length from draft 6", "RateLimit-Limit: 9\nRateLimit-Remaining: 4\nRateLimit-Policy: 2;w=1, 9;w=60", "4/9 of 1m0s"},
		{"length from draft 7", "RateLimit: limit=9, remaining=4, reset=3\nRateLimit-Policy: 9;w=60", "4/9 in 3s±1s of 1m0s"},
		{"length in doubt", "RateLimit-Limit: 9\nRateLimit-Remaining: 4\nRateLimit-Policy: 9;w=1, 9;w=60", "4/9"},
		{"token as a policy name", "RateLimit: burst;r=4;t=0.5\nRateLimit-Policy: burst;q=9;w=2", "burst 4/9 in 500ms±1ms of 2s"},
		{"policy alone", `RateLimit-Policy: "a";q=9;w=2`, ""},
		{"one bad line", "RateLimit: \"a;r=0\nRateLimit: \"b\";r=4", "b 4/"},
		{"dictionary over two lines", "RateLimit: limit=9, remaining=4\nRateLimit: reset=3", "4/9 in 3s±1s"},
		{"two dictionaries", "RateLimit: limit=9, remaining=2\nRateLimit: limit=9, remaining=4", "2/9"},
		{"draft 6 beside the current form", "RateLimit-Remaining: 4\nRateLimit-Reset: 3\nRateLimit: a;r=4;t=3", "a 4/ in 3s±1s"},
		{"negative r", `RateLimit: "a";r=-1;t=5`, ""},

		{"lists without a policy", "X-RateLimit-Limit: 90, 9\nX-RateLimit-Remaining: 40, 4", "4/9; limit-90 40/90"},
		{"lists with equal limits", "X-RateLimit-Limit: 9, 9\nX-RateLimit-Remaining: 4, 4\nX-RateLimit-Policy: 9;w=1, 9;w=60", "minute 4/9 of 1m0s; second 4/9 of 1s"},
		{"lists with one reset", "X-RateLimit-Limit: 1, 90\nX-RateLimit-Remaining: 0, 40\nX-RateLimit-Reset: 9999", "0/1; limit-90 40/90"},
		{"date is no list", "X-RateLimit-Remaining: 4\nX-RateLimit-Reset: Sat, 02 Jan 2027 12:00:05 GMT", "4/ in 5s±1s"},
		{"keys in two spellings", "X-RateLimit-Remaining: 4\nx-ratelimit-remaining: 2\nX-Ratelimit-Limit: 9", "2/9"},
		{"lower count keeps its reset", "X-RateLimit-Remaining: 4, 2\nX-RateLimit-Reset: 50, 3", "2/ in 3s±1s"},

		{"two dialects, one counter", "X-RateLimit-Limit: 9\nX-RateLimit-Remaining: 4\nX-RateLimit-Reset: 1798891204\nRateLimit: limit=9, remaining=4, reset=3", "4/9 in 3s±1s"},
		{"two dialects, two counters", "X-RateLimit-Limit: 90\nX-RateLimit-Remaining: 0\nRateLimit-Limit: 9\nRateLimit-Remaining: 4", "4/9; limit-90 0/90"},
		{"equal counts in one dialect", "X-RateLimit-Limit: 9\nX-RateLimit-Remaining: 8\nX-RateLimit-Hour-Limit: 9\nX-RateLimit-Hour-Remaining: 8", "8/9; hour 8/9 of 1h0m0s"},
		{"equal counts, other resets", "X-RateLimit-Remaining: 8\nX-RateLimit-Reset: 5\nRateLimit: a;r=8;t=500", "8/ in 5s±1s; a 8/ in 8m20s±1s"},

		{"counter with control characters", "X-RateLimit-Bucket: a\x1b[2J\xffb", "counter a?[2Jb"},
		{"long counter", "X-RateLimit-Bucket: a" + strings.Repeat("é", 40), "counter a" + strings.Repeat("é", 31)},
	} {
		t.Run(c.name, func(t *testing.T) { checkRead(t, http.StatusOK, c.header, readAt, c.want) })
	}
}

func TestReadZeroLimit(t *testing.T) {
	const zero = "X-RateLimit-Limit: 0\nX-RateLimit-Remaining: 0"
	for status, want := range map[int]string{200: "", 404: "", 500: "", 403: "0/0", 429: "0/0"} {
		checkRead(t, status, zero, readAt, want)
	}
	// The empty second explains the refusal; the month has no limit.
	checkRead(t, 429, "X-RateLimit-Limit: 1, 0\nX-RateLimit-Remaining: 0, 0\nX-RateLimit-Reset: 1, 2548800", readAt, "0/1 in 1s±1s")
}

func TestReadRetryHints(t *testing.T) {
	for h, want := range map[string]string{
		"X-Ms-Retry-After-Ms: 40":                 "wait 40ms±1ms",
		"X-Retry-In: 1m30s":                       "wait 1m30s±1s",
		"X-Ms-Retry-After: 40":                    "wait 40s±1s",
		"X-Rate-Limit-Retry-After-Seconds: 4":     "wait 4s±1s",
		"Retry-After: 3, 40":                      "wait 40s±1s",
		"Retry-After: junk\nretry-after: 2":       "wait 2s±1s",
		"Retry-After: 60\nRetry-After-Ms: 100":    "wait 1m0s±1s",
		"Retry-After: 1\nRetry-After-Ms: 1400":    "wait 1.4s±1ms",
		"Retry-After: 2\nX-Retry-In: 1.25s":       "wait 1.25s±1ms",
		"Retry-After: 9\nX-Retry-In: 1.25s":       "wait 9s±1s",
		"Retry-After: 1\nRetry-After-Ms: junk":    "wait 1s±1s",
		"Beta-Retry-After: 9\nX-Retry-After-N: 9": "",
		"X-Should-Retry: False":                   "no retry",
		"X-Should-Retry: true":                    "",
	} {
		checkRead(t, http.StatusServiceUnavailable, h, readAt, want)
	}
	checkRead(t, http.StatusMovedPermanently, "Retry-After: 5", readAt, "")
}

func TestReadCached(t *testing.T) {
	const count = "\nX-RateLimit-Remaining: 4"
	for _, marker := range []string{
		"Age: 1", "X-Cache: HIT", "x-cache: Hit from cloudfront", "X-Cache: MISS, HIT", "X-Cache: HIT, MISS",
		"X-Cache: TCP_MEM_HIT from a1", "CF-Cache-Status: STALE", "X-Cache-Status: UPDATING", "X-Vercel-Cache: HIT",
		"Cache-Status: Origin; fwd=miss, Edge; hit; ttl=30", "X-From-Cache: 1",
	} {
		checkRead(t, http.StatusOK, marker+count, readAt, "cached")
		checkRead(t, http.StatusTooManyRequests, marker+count, readAt, "4/")
	}
	for _, marker := range []string{
		"Age: 0", "Age: -5", "Age: junk", "X-Cache: MISS, MISS", "X-Cache: Miss from hit.example",
		"X-Cache: RefreshHit from cloudfront", "X-Cache: TCP_REFRESH_HIT", "CF-Cache-Status: REVALIDATED",
		"CF-Cache-Status: DYNAMIC", "Cache-Status: Edge; fwd=stale; fwd-status=304", "Cache-Status: Edge; hit=?0",
		"X-Cache-Lookup: HIT", "X-From-Cache: 0", "X-From-Cache: 1\nX-Httpcache-Status: REVALIDATED",
		"Cache-Control: max-age=60", "Date: Sat, 02 Jan 2027 11:00:00 GMT",
	} {
		checkRead(t, http.StatusOK, marker+count, readAt, "4/")
	}
}

func TestReadKeepsTheEmptiestWindows(t *testing.T) {
	h := http.Header{}
	for i := range 1000 {
		h.Set(fmt.Sprintf("X-RateLimit-W%03d-Remaining", i), strconv.Itoa(999-i))
	}
	var r header.Report
	for range 2 { // the second Read finds the table of names full
		r.Read(http.StatusOK, h, readAt)
		if len(r.Windows) != 16 || r.Windows[0].Name != "w984" || r.Windows[15].Name != "w999" {
			t.Fatalf("got %s, want w984 to w999", describeReport(&r))
		}
	}
	r.Read(http.StatusOK, nil, readAt)
	if got := describeReport(&r); got != "" {
		t.Errorf("with no headers, got %s", got)
	}
}

func TestReadTruncatedStructuredFields(t *testing.T) {
	for _, whole := range []string{
		`"a\"b";r=4;t=@17;pk=:YQ==:;x=?1;y=-1.5, (a b);z=%"caf%c3%a9", *c/d`,
		`limit=9, remaining=(4 5), reset=@17, note=%"caf%c3%a9"`,
	} {
		for start := range whole {
			for end := start; end <= len(whole); end++ {
				var r header.Report
				r.Read(http.StatusOK, http.Header{"Ratelimit": {whole[start:end]}, "Ratelimit-Policy": {whole[start:end]}}, readAt)
				checkBounds(t, &r)
			}
		}
	}
}

func TestTheShortcutReadsAsTheLongWayDoes(t *testing.T) {
	now := time.Date(2027, time.January, 2, 12, 0, 0, 0, time.UTC)
	stems := []string{"X-RateLimit-%s", "RateLimit-%s", "X-RateLimit-%s-Tokens", "X-RateLimit-Daily-%s", "X-RateLimit-Day-%s", "x-ratelimit-%s"}
	groups := [][]string{
		{"Limit", "Remaining", "Reset"}, {"Limit", "Remaining"}, {"Limit", "Remaining", "Used", "Reset"}, {"Remaining", "Reset"}, {"Limit", "Used"},
	}
	plain := []string{"1", "60", "100"}
	odd := []string{
		"", "0", "2.5", " 7", "7 ", "60;", "60;w=60", "60;w=60, 90", "5, 9", "-1", "1m0s", "1798891217", "1798891217375", "99999999999999999",
		"2027-01-02T12:00:30Z", "2027-01-02T12:00:30,5Z", "Sat, 02 Jan 2027 12:00:30 GMT",
	}
	random := rand.New(rand.NewPCG(1, 2))
	value := func() string {
		if random.IntN(6) == 0 {
			return odd[random.IntN(len(odd))]
		}
		return plain[random.IntN(len(plain))]
	}
	var short, long header.Report
	for range 3000 {
		h := http.Header{}
		for range 1 + random.IntN(2) {
			stem := stems[random.IntN(len(stems))]
			for _, role := range groups[random.IntN(len(groups))] {
				name := fmt.Sprintf(stem, role)
				h[name] = append(h[name], value())
			}
		}
		if random.IntN(4) == 0 {
			h.Set("RateLimit-Policy", "60;w=30")
		}
		status := []int{http.StatusOK, http.StatusTooManyRequests}[random.IntN(2)]
		short.Read(status, h, now)
		header.ReadTheLongWay(&long, status, h, now)
		if !slices.Equal(short.Windows, long.Windows) {
			t.Fatalf("%q is read as %+v, and the long way as %+v", h, short.Windows, long.Windows)
		}
	}
}

// What a Parser remembers of earlier responses never changes how it reads the next.
func TestAUsedParserReadsAsANewOneDoes(t *testing.T) {
	now := time.Date(2027, time.January, 2, 12, 0, 0, 0, time.UTC)
	optional := [][]string{
		{"Etag", "a"}, {"Vary", "Accept"}, {"Age", "5"}, {"X-Cache", "HIT"}, {"Retry-After", "9"}, {"Age"}, {strings.Repeat("X", 200), "1"},
		{"X-RateLimit-Reset", "30"}, {"x-ratelimit-remaining", "3"}, {"X-RateLimit-Daily-Remaining", "0"}, {"X-RateLimit-Resource", "core"},
	}
	random := rand.New(rand.NewPCG(3, 4))
	var p header.Parser
	var used header.Report
	for range 3000 {
		h := http.Header{"X-Ratelimit-Limit": {"60"}, "X-Ratelimit-Remaining": {"50"}}
		for range 2 { // Many have the same size, and differ in one name.
			line := optional[random.IntN(len(optional))]
			h[line[0]] = line[1:]
		}
		var fresh header.Report
		p.Read(&used, http.StatusServiceUnavailable, h, now)
		new(header.Parser).Read(&fresh, http.StatusServiceUnavailable, h, now)
		if !slices.Equal(used.Windows, fresh.Windows) || used.Counter != fresh.Counter || used.RetryAfter != fresh.RetryAfter || used.Cached != fresh.Cached {
			t.Fatalf("%q is read as %+v, and by a new Parser as %+v", h, used, fresh)
		}
	}
}

func TestLoneResetIsAWaitOnlyOnAClientError(t *testing.T) {
	for status, want := range map[int]string{200: "", 403: "wait 9s±1s", 429: "wait 9s±1s", 503: ""} {
		checkRead(t, status, "X-RateLimit-Reset-Tokens: 9\nX-RateLimit-Reset-Requests: 2", readAt, want)
	}
	checkRead(t, 429, "X-RateLimit-Reset: 9\nRetry-After: 2", readAt, "wait 2s±1s")
	checkRead(t, 429, "X-RateLimit-Reset-Tokens: 9\nX-RateLimit-Remaining: 2", readAt, "2/")
}

func TestPartitionKeysNameTheCounter(t *testing.T) {
	var p header.Parser
	counter := func(lines string) string {
		var r header.Report
		p.Read(&r, http.StatusOK, headerOf(lines), readAt)
		return r.Counter
	}
	seen := map[string]bool{"": true}
	for _, lines := range []string{
		"RateLimit: a;r=1;pk=:YW5u:", "RateLimit: a;r=1;pk=:Ym9i:", `RateLimit: a;r=1;pk="ann"`,
		"RateLimit: a;r=1;pk=:YW5u:, b;r=1;pk=:Ym9i:", "RateLimit: a;r=1;pk=:YW5u:\nRateLimit-Resource: search",
	} {
		name := counter(lines)
		if seen[name] || strings.Contains(name, "ann") || strings.Contains(name, "YW5u") || name != counter(lines) {
			t.Errorf("%q has counter %q, want a steady one of its own that hides the key", lines, name)
		}
		seen[name] = true
	}
	for _, lines := range []string{"RateLimit: a;r=7\nRateLimit-Policy: a;q=9;pk=:YW5u:", "RateLimit: a;r=1;pk=:YW5u:, b;r=1;pk=:YW5u:"} {
		if got, want := counter(lines), counter("RateLimit: a;r=1;pk=:YW5u:"); got != want {
			t.Errorf("%q has counter %q, want %q", lines, got, want)
		}
	}
}

func TestBoundClampsWhatAHookSet(t *testing.T) {
	r := header.Report{
		Outcome: 99, Reach: 99, Code: "a\nb", Spent: strings.Repeat("x", 99), RetryAfter: header.Delay{In: -1, Step: -1},
		Windows: slices.Repeat([]header.Window{{Limit: header.Count{N: -1}, Length: -1}}, 99),
	}
	header.Bound(&r)
	want := header.Report{Code: "a?b", Spent: strings.Repeat("x", 64), Windows: make([]header.Window, 32)}
	if !reflect.DeepEqual(r, want) {
		t.Errorf("got %+v", r)
	}
}
