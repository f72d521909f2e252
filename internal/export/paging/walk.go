package paging

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headroom/headroom/internal/export/envelope"
	"github.com/headroom/headroom/internal/export/request"
	"github.com/headroom/headroom/internal/pagelink"
)

// A Key is a secret that must stay out of positions.
type Key interface {
	Hide(text string) string
	Reveal(text string, escape func(string) string) string
}

// A Walker walks one API, any number of times at once.
type Walker struct {
	Client *http.Client
	Key    Key
	// Given is what the user asked for, and Found what is known so far.
	Given, Found Plan
	// OnPlan is called when Found changes, before a page is read by it.
	OnPlan func(Plan) error
	// Parallel is how many numbered pages of one walk are fetched at once.
	Parallel int
	// Many is set if there will be a walk for each of many inputs.
	Many bool
	// Unchecked accepts pages and endings that the server's own signs put in doubt.
	Unchecked bool

	// mu guards Found and the rest, and lets one walk at a time probe.
	mu sync.Mutex
	// unnumbered is set once the API has ignored every page number and offset.
	unnumbered bool
	// singles counts the inputs that were probed and had no second page.
	singles int
}

// A walk is one pass over the pages that follow a request.
type walk struct {
	*Walker
	plan  Plan
	first request.Request
	at    Position
	write func(rows []string, at Position) error
	// probed holds the survey's replies by request id, so that none is asked for twice.
	probed sync.Map
	// rejection is the latest answer to a probe that was not a page.
	rejection error
	// thrifty is set while no request may be spent on a guess.
	thrifty bool
}

// Walk passes the rows of each page from at onwards to write, with the position
// after them.
func (w *Walker) Walk(ctx context.Context, first request.Request, at Position, write func(rows []string, at Position) error) error {
	k := &walk{Walker: w, first: first, at: at, write: write}
	if err := k.choosePlan(ctx); err != nil {
		return err
	}
	if k.plan.Paging.Numbered() {
		return k.count(ctx)
	}
	return k.follow(ctx)
}

// FirstRows returns the identities of the rows in the reply to one request.
func (w *Walker) FirstRows(ctx context.Context, first request.Request) (ids []string, err error) {
	k := &walk{Walker: w, first: first, plan: w.known()}
	r, err := w.send(ctx, k.request(Spot{Number: k.plan.Origin}))
	if err != nil {
		return nil, err
	}
	p, err := k.readFirst(r)
	for _, row := range p.rows {
		ids = append(ids, identity(row))
	}
	return ids, err
}

// known returns the plan so far.
func (w *Walker) known() Plan {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.knownLocked()
}

func (w *Walker) knownLocked() Plan {
	plan := w.Found
	plan.Rows, plan.More = cmp.Or(plan.Rows, w.Given.Rows), cmp.Or(w.Given.More, plan.More)
	return plan
}

// request returns the request for a page.
func (w *walk) request(spot Spot) request.Request {
	r := w.first
	if w.plan.Limit > 0 && r.Get(w.plan.LimitParam) == "" {
		r = r.WithNumber(w.plan.LimitParam, int64(w.plan.Limit))
	}
	switch {
	case spot.Next != "":
		// Only a damaged checkpoint fails here, and then shows as a page sent twice.
		if next, err := url.ParseRequestURI(w.Key.Reveal(spot.Next, url.QueryEscape)); err == nil {
			next.Scheme, next.Host = r.URL.Scheme, r.URL.Host
			r.URL = withLostQuery(next, r.URL)
		}
	case spot.Cursor != "":
		r = r.WithJSON(w.plan.Param, w.Key.Reveal(spot.Cursor, request.InJSONString))
	case w.plan.Paging.Numbered():
		r = r.WithNumber(w.plan.Param, spot.Number)
	}
	return r
}

// withLostQuery returns a link with the parameters of the first request that it
// lacks, if it goes by number. A cursor can stand for the filters and the page size,
// but a number cannot, and some servers link to a bare ?page=2.
func withLostQuery(link, first *url.URL) *url.URL {
	if pagelink.Number(link.RequestURI()) == 0 {
		return link
	}
	has, whole := request.Request{URL: link}.Names(), *link
	if slices.ContainsFunc(has, envelope.NamesCursor) {
		return link
	}
	names := request.Request{URL: first}.Names()
	for i, pair := range strings.Split(first.RawQuery, "&") {
		// A list may come back as tag[0] and tag[1].
		stem := strings.TrimSuffix(names[i], "[]")
		kept := slices.ContainsFunc(has, func(name string) bool { return name == stem || strings.HasPrefix(name, stem+"[") })
		if pair != "" && !kept && !envelope.NamesCursor(names[i]) && pagelink.Number("?"+url.QueryEscape(names[i])+"=1") == 0 {
			whole.RawQuery = strings.TrimPrefix(whole.RawQuery+"&"+pair, "&")
		}
	}
	return &whole
}

// fetch gets a page. It takes the survey's reply if there is one, but only once.
func (w *walk) fetch(ctx context.Context, r request.Request) (page, error) {
	if got, ok := w.probed.LoadAndDelete(r.ID()); ok {
		return w.read(got.(reply))
	}
	got, err := w.send(ctx, r)
	if err != nil {
		return page{}, err
	}
	return w.read(got)
}

// take checks the page at w.at, writes its rows and moves on to next.
func (w *walk) take(ctx context.Context, p page, next Spot, done bool) error {
	rows, err := w.newRows(ctx, p)
	if err != nil {
		return err
	}
	at := w.at
	if at.Started.IsZero() {
		at.Started, at.Total, at.PageSize = serverTime(p), p.Total(), len(p.rows)
	}
	at.Rows += int64(len(rows))
	at.Latest = cmp.Or(p.Total(), at.Latest)
	at.AllPages = cmp.Or(p.Pages(at.PageSize), at.AllPages)
	if err := w.checkProgress(ctx, p, &at, done); err != nil {
		return err
	}
	if len(p.rows) > 0 && !done {
		at.FirstPage, at.LastPage = cmp.Or(at.FirstPage, p.digest), p.digest
		at.Back, at.Seen, at.Onward = at.Spot, hashes(p.rows), w.onward(p)
	}
	if len(p.rows) > 0 {
		more, _ := p.More()
		at.Promised = more.Value.Bool()
		at.Pages++
	}
	if at.Spot, at.Done = next, done; done {
		at.Seen = nil
	}
	w.at = at
	return w.write(rows, at)
}

// serverTime falls back on this machine's clock.
func serverTime(p page) time.Time {
	date, err := http.ParseTime(p.header.Get("Date"))
	if err != nil {
		return time.Now().UTC()
	}
	return date
}
