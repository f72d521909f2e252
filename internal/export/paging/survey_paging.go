package paging

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/headroom/headroom/internal/export/envelope"
	"github.com/headroom/headroom/internal/export/request"
)

// Each guess at a parameter costs a request, so these lists are short, and the
// names that the request and the page themselves use are tried first.
var (
	usualNumber = []string{"page", "offset", "skip", "start", "_page"}
	usualCursor = []string{"cursor", "after", "start_cursor", "page_token", "pagination_token"}
	// usualLastID are the parameters that take the id of the last row.
	usualLastID = []string{"starting_after", "after", "after_id", "since_id"}

	// usualSizes are the numbers of rows that may well be a full page.
	usualSizes = []int{10, 20, 25, 30, 50, 100, 200, 250, 500, 1000}

	nextPrefix    = regexp.MustCompile(`(?i)^(next|end)_?`)
	relayRows     = regexp.MustCompile(`\.(nodes|edges)($|\.)`)
	graphAfter    = regexp.MustCompile(`\b(?:after|cursor)\s*:\s*\$(\w+)`)
	graphVariable = regexp.MustCompile(`\$(\w+)\s*:`)
)

// findPaging finds out what leads on from the first page, if anything does.
func (w *walk) findPaging(ctx context.Context, first page) error {
	more, flagged := first.More()
	truncated, _ := first.Truncated()
	switch {
	case first.links.Next != "" && w.Given.Next+w.Given.Param == "":
		w.plan.Paging = ByLink
		return nil
	case first.markedLast() && first.Total() <= int64(len(first.rows)), truncated.Value.Bool() && len(first.Leads()) == 0:
		return nil
	case flagged:
		w.plan.More = cmp.Or(w.plan.More, more.Path)
	case w.first.GraphQL && relayRows.MatchString(w.plan.Rows) && w.Given.Next == "" && first.Total() != int64(len(first.rows)):
		return misfit("cannot tell whether there are more pages: ask for pageInfo { hasNextPage endCursor } beside the rows, " +
			"and pass after: $after, or if one page is all, say so with -paging none")
	}
	for _, find := range []func(context.Context, page) (bool, error){w.findLead, w.findNumber, w.findLastID} {
		if found, err := find(ctx, first); found || err != nil {
			return err
		}
		w.plan.Paging, w.plan.Next, w.plan.Param, w.plan.Origin = "", "", "", 0
	}
	return w.checkOnlyPage(first)
}

// checkOnlyPage is given a first page from which nothing was found to lead on.
func (w *walk) checkOnlyPage(first page) error {
	const choices = "choose -paging page or offset with -param NAME, -paging cursor with -next PATH and -param NAME, " +
		"or -paging url with -next PATH"
	switch sign, rows := first.SignOfMoreThanOne(), len(first.rows); {
	case w.Unchecked:
	case sign != "" && w.first.GraphQL && w.rejection != nil:
		return w.rejection
	case sign != "" && w.first.GraphQL:
		return misfit("the first page has %s, but no variable of the query leads on: declare $after, and pass after: $after", sign)
	case sign != "":
		return misfit("the first page has %s, but no usual parameter leads on: %s"+overrule, sign, choices)
	case slices.Contains(usualSizes, rows) && rows > w.plan.Whole && first.Total() != int64(rows):
		return misfit("the first page has just %d rows, as a full one would, but nothing that leads on: %s; if that is all, say so with -paging none", rows, choices)
	}
	return nil
}

// findLead looks in the page for the next URL or cursor.
func (w *walk) findLead(ctx context.Context, first page) (bool, error) {
	leads := first.Leads()
	if w.Given.Next != "" {
		leads = slices.DeleteFunc([]envelope.Member{first.Lead(w.Given.Next)}, func(m envelope.Member) bool { return !envelope.HasValue(m.Value) })
	}
	if i := slices.IndexFunc(leads, envelope.Member.IsURL); i >= 0 && w.Given.Param == "" {
		w.plan.Paging, w.plan.Next = ByURL, leads[i].Path
		return true, nil
	}
	if len(leads) == 0 {
		return false, nil
	}
	return w.tryCursor(ctx, first, leads[0].Path, w.cursorParams(first, leads[0]))
}

// cursorParams returns the parameters that may take the value of lead.
func (w *walk) cursorParams(first page, lead envelope.Member) []string {
	if w.first.GraphQL {
		return submatches(graphAfter, w.query())
	}
	var names []string
	if short := nextPrefix.ReplaceAllString(lead.Key, ""); short != "" {
		names = append(names, strings.ToLower(short[:1])+short[1:]) // nextPageToken is sent as pageToken
	}
	// A number must not be tried in a parameter that counts something else, where
	// it would give new rows too, and pass over others.
	switch n, err := strconv.Atoi(lead.Value.String()); {
	case err == nil && n == len(first.rows):
		names = append(names, "cursor", "offset")
	case err == nil && n <= 2:
		names = slices.Concat(names, matching(envelope.NamesPage, w.first.Names()), []string{"page"})
	}
	if names = append(names, lead.Key); strings.HasPrefix(lead.Path, request.InHeader) {
		names = append(names, lead.Path)
	}
	return append(names, usualCursor...)
}

// findLastID tries the id of the last row as the cursor.
func (w *walk) findLastID(ctx context.Context, first page) (bool, error) {
	if first.SignOfMoreThanOne() == "" || len(first.rows) == 0 || w.first.GraphQL || w.Given.Next != "" {
		return false, nil
	}
	id, _ := idName(first.rows[0])
	if id == "" {
		return false, nil
	}
	return w.tryCursor(ctx, first, w.plan.Rows+"|@reverse|0."+id, usualLastID)
}

// tryCursor sends the value at next in each of the parameters, until one leads on.
func (w *walk) tryCursor(ctx context.Context, first page, next string, params []string) (bool, error) {
	params = w.candidates(params)
	w.plan.Paging, w.plan.Next = ByCursor, next
	// An empty page may be the end, or come from a server that takes any parameter
	// for a filter. It is the end if another parameter is ignored.
	gaveEmpty, ignored := "", len(params) == 1
	for _, w.plan.Param = range params {
		spot, err := w.spotAfter(first)
		if err != nil {
			return false, err
		}
		second, ok, err := w.probe(ctx, spot)
		if err != nil {
			return false, err
		}
		after, _ := w.spotAfter(second)
		switch {
		case !ok:
		case after == spot || second.startsLike(first):
			ignored = true
		case second.follows(first), len(second.rows) == 0 && after != Spot{}:
			return true, nil
		case len(second.rows) == 0:
			gaveEmpty = cmp.Or(gaveEmpty, w.plan.Param)
		}
	}
	w.plan.Param = gaveEmpty
	return gaveEmpty != "" && ignored, nil
}

// candidates returns the parameters to try, each once: the user's, if there is one.
func (w *walk) candidates(guesses []string) []string {
	if w.Given.Param != "" {
		return []string{w.Given.Param}
	}
	return once(guesses)
}

func (w *walk) query() string { return gjson.Get(w.first.Body, "query").Str }

func once(names []string) (distinct []string) {
	for _, name := range names {
		if !slices.Contains(distinct, name) {
			distinct = append(distinct, name)
		}
	}
	return distinct
}

func matching(fits func(string) bool, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !fits(name) })
}

func submatches(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}
