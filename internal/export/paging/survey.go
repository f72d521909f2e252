package paging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/headroom/headroom/internal/export/envelope"
	"github.com/headroom/headroom/internal/export/request"
)

// rowsNames are the usual names of a page's array.
var rowsNames = []string{
	"data", "items", "results", "result", "rows", "records", "value", "values", "nodes", "edges",
	"hits", "entries", "elements", "content", "objects", "docs", "documents", "list",
}

// choosePlan sets the walk's plan. While no walk has shown how the API is paged,
// each is surveyed, and one that has a single page leaves the question open.
func (w *walk) choosePlan(ctx context.Context) error {
	if w.plan = w.known(); w.plan.Paging != "" {
		return nil
	}
	r, err := w.probeFirst(ctx)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	known := w.knownLocked()
	if known.Paging != "" {
		w.plan = known
		return nil
	}
	w.plan.Rows, w.plan.Whole = known.Rows, known.Whole
	first, err := w.readFirst(r)
	if err == nil {
		err = w.survey(ctx, first)
	}
	found := w.plan
	if found.Paging == "" {
		found = Plan{Rows: found.Rows, Whole: max(found.Whole, len(first.rows))}
	}
	if err != nil || found == w.Found || found.Paging == "" && len(first.rows) == 0 {
		return err
	}
	w.Found = found
	return w.OnPlan(found)
}

// probeFirst asks for the first page just as the user did, so that what is added
// later can be held against it.
func (w *walk) probeFirst(ctx context.Context) (reply, error) {
	r, err := w.probeReply(ctx, w.first)
	if !Rejected(err) || notFound(err) || w.Given.Limit == NoLimit {
		return r, err
	}
	// Some servers insist on a limit.
	w.plan.LimitParam, w.plan.Limit = w.limitParam(), cmp.Or(w.Given.Limit, modestLimit)
	r, again := w.probeReply(ctx, w.request(Spot{}))
	if Rejected(again) {
		return r, err
	}
	return r, again
}

func (w *walk) probeReply(ctx context.Context, r request.Request) (reply, error) {
	if got, ok := w.probed.Load(r.ID()); ok {
		return got.(reply), nil
	}
	if w.thrifty {
		return reply{}, errUntried
	}
	got, err := w.send(ctx, r)
	if err == nil {
		w.probed.Store(r.ID(), got)
	}
	return got, err
}

// probe tries a guess. If the server rejects it, or sends something other than
// rows, the page is empty and ok is false. Any fault in a page that does have rows
// is for the walk to report.
func (w *walk) probe(ctx context.Context, spot Spot) (p page, ok bool, err error) {
	return w.probeRequest(ctx, w.request(spot))
}

func (w *walk) probeRequest(ctx context.Context, guess request.Request) (p page, ok bool, err error) {
	r, err := w.probeReply(ctx, guess)
	if Rejected(err) || errors.Is(err, ErrMissing) {
		w.rejection = err
		return page{}, false, nil
	}
	if err != nil {
		return page{}, false, err
	}
	p, unread := w.read(r)
	if ok = unread == nil || len(p.rows) > 0; !ok {
		p, w.rejection = page{}, unread
	}
	return p, ok, nil
}

// readFirst reads a first page, and finds its rows if the plan lacks them.
func (w *walk) readFirst(r reply) (p page, err error) {
	if w.plan.Rows == "" && r.body.Exists() {
		if w.plan.Rows, err = w.findRows(r.body); err != nil {
			return page{}, err
		}
	}
	return w.read(r)
}

// survey completes the plan, or leaves its mode empty if first is the only page.
func (w *walk) survey(ctx context.Context, first page) error {
	if err := w.findMode(ctx, first); err != nil || w.plan.Paging == "" {
		return err
	}
	return w.findLimit(ctx, first)
}

func (w *walk) findMode(ctx context.Context, first page) (err error) {
	switch given := w.Given; {
	case given.Paging == "" && w.plan.Rows == wholeObject:
		w.plan.Paging = OnePage
	case given.Paging == "":
		err = w.findPaging(ctx, first)
	case given.Paging.Numbered() && (len(first.rows) == 0 || first.last):
	case given.Paging.Numbered():
		w.plan.Paging, w.plan.Param = given.Paging, cmp.Or(given.Param, string(given.Paging))
		w.plan.Origin, err = w.findOrigin(ctx, first)
	default:
		w.plan.Paging, w.plan.Next = given.Paging, given.Next
		if given.Paging == ByCursor {
			w.plan.Param = cmp.Or(given.Param, "cursor")
		}
		err = w.checkNotNumbered(ctx, first)
	}
	return err
}

// findRows returns the path of the rows in a page.
func (w *walk) findRows(body gjson.Result) (string, error) {
	if body.Get("#").Int() == 2 && body.Get("0").IsObject() && body.Get("1").IsArray() {
		return "1", nil // The first element is the envelope.
	}
	if body.IsArray() || body.Type == gjson.Null {
		return WholeArray, nil
	}
	members := envelope.Members(body, "")
	arrays := slices.DeleteFunc(envelope.Arrays(members), func(m envelope.Member) bool { return m.Name == "errors" || m.IsLinks() })
	endpoint := envelope.Plain(strings.TrimSuffix(path.Base(w.first.URL.Path), ".json"))
	isNamed := func(m envelope.Member) bool { return slices.Contains(rowsNames, m.Name) || m.Name == endpoint }
	named := slices.DeleteFunc(slices.Clone(members), func(m envelope.Member) bool {
		// Many servers send null for an empty list.
		return !isNamed(m) || !m.Value.IsArray() && (m.Value.Type != gjson.Null || m.Parent != "" || len(arrays) > 0)
	})
	if len(named) == 2 && slices.Contains(envelope.Paths(named), strings.TrimSuffix(named[0].Path, named[0].Key)+"nodes") {
		named = slices.DeleteFunc(named, func(m envelope.Member) bool { return m.Name == "edges" })
	}
	ofObjects := slices.DeleteFunc(slices.Clone(arrays), func(m envelope.Member) bool { return !m.Value.Get("0").IsObject() })
	// An item has an id, and an array in it is one of its fields. Outside a fan-out,
	// the id may as well be the request's.
	item := idOf(body.Raw) != "" || idOf(body.Get("data").Raw) != ""
	switch failure := envelope.Failure(members); {
	case len(named) == 1 && (!item || !w.Many) && (envelope.HasValue(named[0].Value) || len(ofObjects) == 0):
		return rowsAt(named[0]), nil
	case item && len(named) == 0 && (w.Many || len(ofObjects) == 0):
		return wholeObject, nil
	case failure != "":
		return "", fmt.Errorf("the server sent an error in place of a page: %s", failure)
	case w.Many && len(arrays) == 0:
		return wholeObject, nil
	case !item && len(named) == 0 && len(ofObjects) == 1:
		return rowsAt(ofObjects[0]), nil
	case !item && len(arrays) == 1 && (!w.Many || !envelope.HasValue(arrays[0].Value)):
		return rowsAt(arrays[0]), nil
	}
	var choices []string
	for _, m := range arrays {
		choices = append(choices, fmt.Sprintf("-rows %s (%d rows)", quote(rowsAt(m)), m.Value.Get("#").Int()))
	}
	choices = append(choices, "-rows "+quote(wholeObject)+" (the page is one row)")
	return "", misfit("cannot tell where the rows are: choose %s", strings.Join(choices, ", or "))
}

// rowsAt returns the path of an array's rows. A Relay edge that has nothing but
// its node and a cursor is only a wrapper.
func rowsAt(array envelope.Member) string {
	edge := array.Value.Get("0").Map()
	delete(edge, "cursor")
	if array.Name == "edges" && len(edge) == 1 && edge["node"].IsObject() {
		return array.Path + ".#.node"
	}
	return array.Path
}
