package quotatest_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/headroom/headroom/quota/quotatest"
)

// As a RoundTripper, a fake answers for every host, in memory.
func ExampleLocaleo() {
	api := quotatest.Localeo(quotatest.Config{})
	api.Spend("", 998) // another program has used most of the hour
	client := &http.Client{Transport: api}

	for range 3 {
		resp, err := client.Get("https://api.test/")
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
		fmt.Printf("%d, remaining %q\n", resp.StatusCode, resp.Header.Get("X-Localeo-RateLimit-Remaining"))
	}
	fmt.Printf("%+v\n", api.Counts())
	// Output:
	// 200, remaining "1"
	// 200, remaining "0"
	// 429, remaining ""
	// {Served:2 Refused:1 Faults:0 Unauthorized:0 Cached:0 Peak:1}
}

// As a Handler, a fake puts its limits in front of your own endpoints.
func ExampleNew() {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /greeting", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "hello")
	})
	srv := httptest.NewServer(quotatest.New(quotatest.Config{
		Limit:     1,
		Algorithm: quotatest.TokenBucket,
		Handler:   mux,
	}))
	defer srv.Close()

	for range 2 {
		resp, err := srv.Client().Get(srv.URL + "/greeting")
		if err != nil {
			panic(err)
		}
		_, _ = io.Copy(os.Stdout, resp.Body)
		resp.Body.Close()
	}
	// Output:
	// hello
	// {"title":"Too Many Requests","status":429,"detail":"Over the limit of 1 requests."}
}
