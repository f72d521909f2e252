package client

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"

	"github.com/headroom/headroom/internal/pagelink"
)

// ErrPageLoop is the error of a walk whose next page is one that it has fetched.
var ErrPageLoop = errors.New("headroom: the next link or cursor repeats an earlier one")

// A Page is one successful response of a paged API, read whole.
type Page struct {
	// URL is where the page came from, after any redirects.
	URL        *url.URL
	StatusCode int
	Header     http.Header
	Body       []byte
	// Next is the absolute URL of the following page, or empty on the last one.
	// It is the position to resume from: save it once the page is dealt with,
	// and start a later walk with a request for it. Keep it as you would a secret,
	// since some servers put the API key in it.
	Next string
}

// Pages walks a paged API with any client, or the default one if c is nil. It
// sends first, then copies of it to each following URL, one as each page is
// asked for. A key in the query of first is added to a URL that lacks it.
//
// If next is nil, the walk follows the Link header's rel="next". Otherwise next
// returns the following URL, which may be relative, or "" on the last page. The
// page that it is given has the Link header's target, if any, in Next.
//
// An error ends the walk, and comes in place of the page that caused it, so the
// last position given is always safe to resume from. It is an error when:
//   - the status is not 2xx (see [CheckResponse]);
//   - the body is cut short, or is over 256 MiB;
//   - a link or a redirect leads to another origin, which would be sent the
//     request's credentials;
//   - the Link headers end before the page that they gave as rel="last";
//   - a position repeats ([ErrPageLoop]). Memory is flat, so past 50,000 pages a
//     loop may go round more than once before it is seen.
func Pages(c *http.Client, first *http.Request, next func(Page) (string, error)) iter.Seq2[Page, error] {
	c = pagelink.Confine(cmp.Or(c, http.DefaultClient), first.URL)
	return func(yield func(Page, error) bool) {
		var visited pagelink.Trail
		var end pagelink.End
		visited.Add(pagelink.OnWire(first.URL).String())
		for req := first; ; {
			page, err := fetchPage(c, req)
			if err == nil {
				page.Next, err = nextPosition(page, next, &end)
			}
			if err == nil && page.Next != "" && !visited.Add(page.Next) {
				err = ErrPageLoop
			}
			if err != nil {
				yield(Page{}, err)
				return
			}
			if !yield(page, nil) || page.Next == "" {
				return
			}
			if req, err = pagelink.Request(first, page.Next); err != nil {
				yield(Page{}, err)
				return
			}
		}
	}
}

func fetchPage(c *http.Client, req *http.Request) (Page, error) {
	resp, err := c.Do(req)
	if err != nil {
		return Page{}, pagelink.WithoutURL(err)
	}
	defer resp.Body.Close()
	if err := CheckResponse(resp); err != nil {
		return Page{}, err
	}
	if resp.StatusCode/100 != 2 {
		return Page{}, fmt.Errorf("headroom: status %d in place of a page", resp.StatusCode)
	}
	body, err := pagelink.ReadPage(resp)
	if err != nil {
		return Page{}, err
	}
	// A RoundTripper need not say which request it answered.
	from := cmp.Or(resp.Request, req).URL
	return Page{URL: from, StatusCode: resp.StatusCode, Header: resp.Header, Body: body}, nil
}

// nextPosition returns the absolute URL of the page after p, or "".
func nextPosition(p Page, next func(Page) (string, error), end *pagelink.End) (string, error) {
	links := pagelink.Parse(p.Header)
	if next == nil && end.Early(p.URL, links) {
		return "", errors.New(`headroom: the page has no next link, though the rel="last" page is further on`)
	}
	ref := links.Next
	if next != nil {
		p.Next = ref
		var err error
		if ref, err = next(p); err != nil {
			return "", err
		}
	}
	if ref == "" {
		return "", nil
	}
	u, err := pagelink.Resolve(p.URL, ref)
	if err != nil {
		return "", fmt.Errorf("headroom: %w", err)
	}
	return u.String(), nil
}
