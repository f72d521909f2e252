package bench

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/go-resty/resty/v2"
	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/headroom/headroom/client"
)

// A Client is one way to call an API.
type Client struct {
	Name string
	// Over returns a new instance that sends its requests through base.
	Over func(base http.RoundTripper) http.RoundTripper
}

// RoundTripFunc makes a function an [http.RoundTripper].
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// Bare is the base transport and nothing else.
var Bare = Client{"bare", func(base http.RoundTripper) http.RoundTripper { return base }}

// Headroom is this project's transport. It panics if config is invalid.
func Headroom(config client.Config) Client {
	return Client{"headroom", func(base http.RoundTripper) http.RoundTripper {
		config := config
		config.Base = base
		t, err := client.NewTransport(config)
		if err != nil {
			panic(err)
		}
		return t
	}}
}

// Retryable is retryablehttp with its defaults, less the logging.
var Retryable = Client{"retryablehttp", func(base http.RoundTripper) http.RoundTripper {
	c := retryablehttp.NewClient()
	c.HTTPClient.Transport, c.Logger = base, nil
	return &retryablehttp.RoundTripper{Client: c}
}}

// Limited is [Retryable] over a [rate.Limiter], which each attempt waits for.
func Limited(perSecond float64, burst int) Client {
	return Client{"retryablehttp+rate", func(base http.RoundTripper) http.RoundTripper {
		limiter := rate.NewLimiter(rate.Limit(perSecond), burst)
		return Retryable.Over(RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			if err := limiter.Wait(req.Context()); err != nil {
				return nil, err
			}
			return base.RoundTrip(req)
		}))
	}}
}

// Failsafe is failsafe-go with its default retry policy for HTTP.
var Failsafe = Client{"failsafe-go", func(base http.RoundTripper) http.RoundTripper {
	return failsafehttp.NewRoundTripper(base, failsafehttp.NewRetryPolicyBuilder().Build())
}}

// Resty is resty, which by default retries nothing, set up to retry as often as
// retryablehttp and to obey Retry-After. It has no RoundTripper, so its time
// includes that of building a request.
var Resty = Client{"resty", func(base http.RoundTripper) http.RoundTripper {
	c := resty.New().SetTransport(base).SetCookieJar(nil).SetDoNotParseResponse(true).
		SetRetryCount(retryablehttp.NewClient().RetryMax).
		SetRetryMaxWaitTime(24 * time.Hour). // It caps Retry-After too.
		AddRetryCondition(func(resp *resty.Response, err error) bool {
			return err != nil || resp.StatusCode() == http.StatusTooManyRequests ||
				resp.StatusCode() >= http.StatusInternalServerError
		}).
		SetRetryAfter(func(_ *resty.Client, resp *resty.Response) (time.Duration, error) {
			seconds, _ := strconv.Atoi(resp.Header().Get("Retry-After")) // Zero picks its backoff.
			return time.Duration(seconds) * time.Second, nil
		})
	return RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		r := c.R().SetContext(req.Context())
		r.Header = req.Header.Clone()
		if req.Body != nil {
			r.SetBody(req.Body)
		}
		resp, err := r.Execute(req.Method, req.URL.String())
		if err != nil {
			return nil, err
		}
		return resp.RawResponse, nil
	})
}}

// All is headroom and every peer, with limited as the tuned one among them.
func All(config client.Config, limited Client) []Client {
	return []Client{Headroom(config), Retryable, limited, Failsafe, Resty}
}

// A StatusError is a final response other than 200.
type StatusError int

func (e StatusError) Error() string { return "status " + strconv.Itoa(int(e)) }

// Call sends req and reads the response to its end.
func Call(t http.RoundTripper, req *http.Request) error {
	resp, err := t.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err = io.Copy(io.Discard, resp.Body); err == nil && resp.StatusCode != http.StatusOK {
		return StatusError(resp.StatusCode)
	}
	return err
}
