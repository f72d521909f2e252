// Package dialect reads what particular APIs say in ways of their own. The presets
// of package client are made of it, and link to the pages that it follows.
package dialect

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/quota"
)

// SegmentAfter returns the segment of a request's path that follows the given one.
func SegmentAfter(req *http.Request, segment string) string {
	_, rest, _ := strings.Cut(req.URL.Path, "/"+segment+"/")
	next, _, _ := strings.Cut(rest, "/")
	return next
}

// GitHub marks GraphQL's count as one of points.
func GitHub(_ *http.Response, r *quota.Report) {
	for i := 0; r.Counter == "graphql" && i < len(r.Windows); i++ {
		r.Windows[i].Unit = quota.Weight
	}
}

// Airtable gives a 429 the wait that it leaves unsaid.
func Airtable(resp *http.Response, r *quota.Report) {
	if resp.StatusCode == http.StatusTooManyRequests && !r.RetryAfter.Known {
		r.RetryAfter = quota.Delay{In: 30 * time.Second, Step: time.Second, Known: true}
	}
}

// AirtableBase returns a base's id, which comes first in the path, but for its schema and its webhooks.
func AirtableBase(req *http.Request) string {
	return cmp.Or(SegmentAfter(req, "bases"), SegmentAfter(req, "v0"))
}

// Xero reads an organisation's counts.
func Xero(resp *http.Response, r *quota.Report) {
	add := func(name, header string, length time.Duration) {
		if left, err := strconv.Atoi(resp.Header.Get(header)); err == nil {
			r.Windows = append(r.Windows, quota.Window{Name: name, Remaining: quota.Count{N: left, Known: true}, Length: length})
		}
	}
	add("day", "X-DayLimit-Remaining", 24*time.Hour)
	if resp.StatusCode == http.StatusTooManyRequests { // It shows the refusal to be for the whole organisation.
		add("minute", "X-MinLimit-Remaining", time.Minute)
	}
}
