// Quickstart gives one job to a plain HTTP client and then to headroom. Each
// calls its own fake API on loopback, which counts what it serves and refuses.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota/quotatest"
)

const (
	limit   = 20
	window  = 2 * time.Second
	workers = 16
)

func main() {
	if err := compare(os.Stdout, 5*limit); err != nil {
		log.Fatal(err)
	}
}

func compare(out io.Writer, calls int) error {
	// It is told nothing of the limit, and reads it from the responses.
	headroom, err := client.New(client.Config{})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%d calls from %d goroutines, to an API that allows %d every %v:\n\n", calls, workers, limit, window)
	if err := job(out, "plain client", http.DefaultClient, calls); err != nil {
		return err
	}
	return job(out, "headroom", headroom, calls)
}

// job calls a fresh API as fast as c will go, and prints the API's own counts.
func job(out io.Writer, name string, c *http.Client, calls int) error {
	api := quotatest.New(quotatest.Config{Limit: limit, Window: window, Algorithm: quotatest.FixedFromFirst})
	server := httptest.NewServer(api)
	defer server.Close()

	fmt.Fprintf(out, "%-13s", name)
	start := time.Now()
	var group errgroup.Group
	group.SetLimit(workers)
	for range calls {
		group.Go(func() error {
			resp, err := c.Get(server.URL)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	counts := api.Counts()
	fmt.Fprintf(out, "%4d served %4d refused (429) %5.1f s\n", counts.Served, counts.Refused, time.Since(start).Seconds())
	return nil
}
