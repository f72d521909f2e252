package speed_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// The API allows 10,000,000 requests and counts down through the top
// maxCalls of them, so there is always quota to spare.
const (
	limit    = "10000000"
	topCount = 9_999_999
	maxCalls = 200_000
)

const everydayHeaders = `Content-Type: application/json; charset=utf-8
Cache-Control: private, max-age=0
Etag: W/"5f1c0a77d2e94b1c"
Server: nginx
Vary: Accept-Encoding
Strict-Transport-Security: max-age=31536000
X-Content-Type-Options: nosniff
X-Request-Id: 7c1f2b9e-40aa-4d0e-9a51-0b6c1d3e8f27
`

var payload = []byte(`{"rows":[` + strings.Repeat(`{"id":1234,"name":"Charlotte"},`, 32) + `{}]}`)

// A family is a way to report the count.
type family struct {
	name string
	// counter is the header that changes, and counts holds its values in order.
	counter string
	counts  func() countdown
	// fixed returns the other headers.
	fixed func(now time.Time) string
}

// A countdown is many values of one width, in one string, which the garbage
// collector need not scan.
type countdown struct {
	text  string
	width int
}

func (c countdown) at(i int) string { return c.text[i*c.width:][:c.width] }

func counting(format string) func() countdown {
	return sync.OnceValue(func() countdown {
		var text strings.Builder
		for i := range maxCalls {
			fmt.Fprintf(&text, format, topCount-i)
		}
		return countdown{text.String(), text.Len() / maxCalls}
	})
}

func always(headers string) func(time.Time) string {
	return func(time.Time) string { return headers }
}

const trioHeaders = "X-RateLimit-Limit: " + limit + "\nX-RateLimit-Reset: 60"

var (
	plainCount = counting("%d")
	trio       = family{"trio", "X-RateLimit-Remaining", plainCount, always(trioHeaders)}
)

// An api is an in-memory server that allocates nothing. Its clock stands still,
// so it is good for one round.
type api struct {
	family  family
	counts  countdown
	headers string
	// keys is how many keys take turns, each with a count of its own.
	keys    int
	served  atomic.Int64
	replies sync.Pool
}

func newAPI(f family, keys int) *api {
	now := time.Now().UTC()
	date := "Date: " + now.Format(http.TimeFormat) + "\n"
	return &api{family: f, counts: f.counts(), keys: keys, headers: everydayHeaders + date + f.fixed(now)}
}

// A reply is a response and its body. Closing it lets it be used again.
type reply struct {
	bytes.Reader
	api    *api
	resp   http.Response
	header http.Header
	count  [1]string
}

func (r *reply) Close() error {
	r.api.replies.Put(r)
	return nil
}

func (a *api) nextReply() *reply {
	r, ok := a.replies.Get().(*reply)
	if !ok {
		r = &reply{api: a, header: http.Header{}}
		for line := range strings.Lines(a.headers) {
			name, value, _ := strings.Cut(line, ": ")
			r.header.Add(name, strings.TrimSpace(value))
		}
		r.header[http.CanonicalHeaderKey(a.family.counter)] = r.count[:]
	}
	r.count[0] = a.counts.at(int(a.served.Add(1)-1) / a.keys % maxCalls)
	r.Reset(payload)
	return r
}

func (a *api) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			return nil, err
		}
	}
	r := a.nextReply()
	r.resp = http.Response{
		Status: "200 OK", StatusCode: http.StatusOK, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: r.header, Body: r, ContentLength: int64(len(payload)), Request: req,
	}
	return &r.resp, nil
}
