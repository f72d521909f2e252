package paging

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/headroom/headroom/internal/export/envelope"
	"github.com/headroom/headroom/internal/export/request"
	"github.com/headroom/headroom/internal/pagelink"
)

// maxEmptyPages stops a feed that hands out fresh cursors for ever. A filtered
// scan can give many empty pages too, and goes on when it is run again.
const maxEmptyPages = 1000

// follow walks an API in which each page leads to the next: by Link header, by
// a URL or by a cursor.
func (w *walk) follow(ctx context.Context) error {
	var visited pagelink.Trail
	visited.Add(w.at.Next + w.at.Cursor)
	for empty := 0; !w.at.Done; {
		p, err := w.fetch(ctx, w.request(w.at.Spot))
		if err != nil {
			return err
		}
		next, err := w.spotAfter(p)
		if err != nil {
			return err
		}
		// Some servers link onward for ever.
		if allIn := w.at.Total > 0 && w.at.Rows >= w.at.Latest; allIn && len(p.rows) == 0 && (w.at.hasTotal() || w.goesByNumber()) {
			next = Spot{}
		}
		done := next == Spot{}
		if position := next.Next + next.Cursor; !done && (!visited.Add(position) || Digest(position) == w.at.Loop) {
			return w.rememberLoop(position)
		}
		if w.at.repeats(p) {
			return misfit("the server sent the same rows again for another position: check -paging and -param")
		}
		if err := w.take(ctx, p, next, done); err != nil {
			return err
		}
		if empty++; len(p.rows) > 0 {
			empty = 0
		} else if empty == maxEmptyPages && !done {
			return fmt.Errorf("%d pages in a row were empty: if the API marks its last page with a flag, name it with -more", empty)
		}
	}
	return nil
}

// spotAfter returns the spot of the page after p, or zero at the end.
func (w *walk) spotAfter(p page) (Spot, error) {
	if p.last || w.plan.Paging == OnePage || w.plan.Paging == "" {
		return Spot{}, nil
	}
	if w.plan.Paging == ByLink {
		return w.linkSpot(p, p.links.Next)
	}
	place, _ := w.first.Place(w.plan.Param)
	switch next := p.Lead(w.plan.Next).Value; {
	case !envelope.HasValue(next):
		return Spot{}, nil
	case w.plan.Paging == ByURL && next.Type == gjson.String:
		return w.linkSpot(p, next.Str)
	case w.plan.Paging == ByCursor && (next.Type == gjson.String || next.Type == gjson.Number || place == request.InBody && !next.IsBool()):
		return Spot{Cursor: w.Key.Hide(next.Raw)}, nil
	default:
		return Spot{}, misfit("the value at -next %q is not a %s: %s", w.plan.Next, w.plan.Paging, next.Raw)
	}
}

func (w *walk) linkSpot(p page, link string) (Spot, error) {
	if link == "" {
		return Spot{}, nil
	}
	// A server behind a proxy links to itself by a name or scheme of its own.
	if u, err := p.url.Parse(link); err == nil && isAlias(u, p.url) {
		link = "?" + u.RawQuery
	}
	u, err := pagelink.Resolve(p.url, link)
	if err != nil {
		return Spot{}, MisfitError{err}
	}
	return Spot{Next: w.Key.Hide(u.RequestURI())}, nil
}

// isAlias reports whether link is a query for the endpoint of page, on another
// origin and maybe under a base path.
func isAlias(link, page *url.URL) bool {
	return pagelink.Origin(link) != pagelink.Origin(page) && link.RawQuery != "" && strings.HasSuffix(link.Path, page.Path)
}

// lacks says what a page that ends the walk does not have.
func (w *walk) lacks() string {
	if w.plan.Next != "" {
		return fmt.Sprintf("nothing at -next %q", w.plan.Next)
	}
	return "no next link in a Link header"
}

// rememberLoop saves the position that repeated, and returns the error to report.
func (w *walk) rememberLoop(position string) error {
	w.at.Loop = Digest(position)
	return cmp.Or(w.write(nil, w.at), misfit("the next link or cursor repeats an earlier one: "+
		"check -next and -param, or if the API marks its last page with a flag, name it with -more"))
}
