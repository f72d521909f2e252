package paging

import (
	"context"
	"net/url"
	"regexp"
	"slices"

	"github.com/headroom/headroom/internal/export/envelope"
	"github.com/headroom/headroom/internal/export/request"
)

const (
	// largeLimit is asked for first. Most servers clamp it, and those that reject
	// it mostly take modestLimit.
	largeLimit  = 1000
	modestLimit = 100
	// fewPages are fetched sooner than a larger page could be found.
	fewPages = 3
)

var (
	limitName  = regexp.MustCompile(`^(limit|perpage|pagesize|page\[(size|limit)]|size|maxresults|\$top|first)$`)
	usualLimit = []string{"limit", "per_page", "page_size"}
	// limitBeside has the limits that go with the parameters of Datasette, json-server and JSON:API.
	limitBeside = map[string]string{"_next": "_size", "_page": "_limit", "_start": "_limit", "page[number]": "page[size]"}
	graphFirst  = regexp.MustCompile(`\b(?:first|limit)\s*:\s*\$(\w+)`)
)

func namesLimit(name string) bool { return limitName.MatchString(envelope.Plain(name)) }

// findLimit looks for a parameter that makes the pages larger. A server may take
// it for a filter or for a cap on the whole, so it is kept only if the page that
// comes is the first page, longer.
func (w *walk) findLimit(ctx context.Context, first page) error {
	if w.plan.Limit != 0 {
		return nil
	}
	w.plan.Limit = NoLimit
	names := w.limitParams(first)
	if len(names) == 0 {
		return nil
	}
	best := w.plan
	base, _, err := w.probe(ctx, Spot{Number: w.plan.Origin})
	for _, name := range names {
		if err != nil {
			break
		}
		var sized page
		if sized, err = w.trySizes(ctx, name, base); !w.fits(sized, base) {
			continue
		}
		if len(sized.rows) != len(base.rows) || w.Given.LimitParam != "" {
			return nil
		}
		// The same page says nothing if it is all there is, but other inputs have more.
		if best.Limit == NoLimit && w.Many && base.SignOfMoreThanOne() == "" {
			best = w.plan
		}
	}
	if w.plan = best; limited(err) {
		return nil // Rows in small pages are better than no rows.
	}
	return err
}

// sizes returns the limits to ask for, until one is not rejected.
func (w *walk) sizes(base page) []int {
	if w.Given.Limit != 0 {
		return []int{w.Given.Limit}
	}
	return slices.DeleteFunc([]int{largeLimit, modestLimit}, func(size int) bool { return size <= len(base.rows) })
}

// trySizes returns the first page as it comes with the parameter name.
func (w *walk) trySizes(ctx context.Context, name string, base page) (page, error) {
	w.plan.LimitParam = name
	for _, w.plan.Limit = range w.sizes(base) {
		// An unknown parameter can be a server error, in a query that is built from it.
		if p, ok, err := w.probe(ctx, Spot{Number: w.plan.Origin}); ok || err != nil && StatusOf(err)/100 != 5 {
			return p, err
		}
	}
	return page{}, nil
}

// fits reports whether sized starts the same walk as base.
func (w *walk) fits(sized, base page) bool {
	full := len(sized.rows) == w.plan.Limit
	total := base.Total()
	switch {
	case !sized.startsLike(base), sized.shared(base) < min(len(sized.rows), len(base.rows))*9/10:
		return false
	case len(sized.rows) < len(base.rows) && !full:
		return false
	case total > int64(len(base.rows)) && sized.Total() > 0 && sized.Total() < total-slack(total):
		return false
	case !full || w.plan.Paging.Numbered() || w.plan.Paging == OnePage || total == int64(len(sized.rows)):
		return true
	}
	next, _ := w.spotAfter(sized)
	return next != Spot{}
}

// limitParams returns the parameters that are worth a request.
func (w *walk) limitParams(first page) []string {
	asked := w.Given.Limit > 0 || w.Given.LimitParam != ""
	rows, total := int64(len(first.rows)), first.Total()
	next, _ := w.spotAfter(first)
	short := total > 0 && total <= fewPages*rows || !w.plan.Paging.Numbered() && w.plan.Paging != OnePage && next == Spot{}
	switch {
	case w.Given.Limit == NoLimit, rows == 0, w.plan.Rows == wholeObject, short && !asked && !w.Many:
		return nil
	case w.Given.LimitParam != "" && w.first.Get(w.Given.LimitParam) == "":
		return []string{w.Given.LimitParam}
	case w.Given.LimitParam != "", len(matching(namesLimit, w.first.Names())) > 0:
		return nil // The request has its own.
	case w.first.GraphQL:
		return slices.DeleteFunc(submatches(graphFirst, w.query()), func(name string) bool { return w.first.Get(name) != "" })
	}
	own := []string{w.plan.Param}
	if link, err := url.Parse(first.Link()); err == nil {
		own = append(own, request.Request{URL: link}.Names()...)
	}
	for _, name := range own {
		own = append(own, limitBeside[name])
	}
	for _, m := range first.Numbers() {
		if m.Value.Int() == rows {
			own = append(own, m.Key)
		}
	}
	// OData's $top caps the whole, and its links carry on the count.
	own = slices.DeleteFunc(matching(namesLimit, own), func(name string) bool { return name == "$top" })
	return once(append(own, usualLimit...))
}
