package backoff_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/headroom/headroom/backoff"
)

func ExamplePolicy_Next() {
	var policy backoff.Policy

	// A write that got a 500 may have taken effect.
	fmt.Println(policy.Next(backoff.Failure{StatusCode: http.StatusInternalServerError}))
	// A 503 that says when to come back turned the write away.
	fmt.Println(policy.Next(backoff.Failure{StatusCode: http.StatusServiceUnavailable, RetryAfter: time.Minute, HasRetryAfter: true}))
	// Output:
	// 0s false
	// 1m0s true
}
