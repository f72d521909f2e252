package dialect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/headroom/headroom/quota"
)

// ShopifyBucket names the bucket that a request draws on.
func ShopifyBucket(req *http.Request) string {
	if isGraphQL(req) {
		return "graphql"
	}
	return "rest"
}

// ShopifyREST reads the bucket of requests.
func ShopifyREST(resp *http.Response, r *quota.Report) {
	const refillSeconds = 20 // 40 at 2 a second, and ten times both on the Plus plan
	var used, size float64
	if _, err := fmt.Sscanf(resp.Header.Get("X-Shopify-Shop-Api-Call-Limit"), "%f/%f", &used, &size); err == nil {
		addBucket(r, quota.Requests, size, size-used, size/refillSeconds)
	}
}

// IsShopifyGraphQL reports whether a response has its bucket in its body.
func IsShopifyGraphQL(resp *http.Response) bool { return isGraphQL(resp.Request) }

// ShopifyGraphQL reads the bucket of points.
func ShopifyGraphQL(_ *http.Response, body []byte, r *quota.Report) {
	_, status, found := bytes.CutLast(body, []byte(`"throttleStatus":`)) // The data before it need not be decoded.
	var b struct{ MaximumAvailable, CurrentlyAvailable, RestoreRate float64 }
	if found && json.NewDecoder(bytes.NewReader(status)).Decode(&b) == nil {
		addBucket(r, quota.Weight, b.MaximumAvailable, b.CurrentlyAvailable, b.RestoreRate)
	}
}

func isGraphQL(req *http.Request) bool {
	return req != nil && strings.HasSuffix(req.URL.Path, "/graphql.json")
}

// addBucket adds a bucket that regains so much each second.
func addBucket(r *quota.Report, unit quota.Unit, size, left, rate float64) {
	if size > 0 && rate > 0 {
		r.Windows = append(r.Windows, quota.Window{
			Unit: unit, Limit: quota.Count{N: int(size), Known: true}, Remaining: quota.Count{N: int(left), Known: true},
			Reset: quota.Delay{In: time.Duration((size - left) / rate * float64(time.Second)), Step: time.Millisecond, Known: true},
		})
	}
}
