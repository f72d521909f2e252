package paging

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/export/envelope"
	"github.com/headroom/headroom/internal/export/request"
	"github.com/headroom/headroom/internal/pagelink"
	"github.com/headroom/headroom/quota"
)

const byteOrderMark = "\uFEFF"

var (
	// idNames are the members that tell one row from all others.
	idNames      = []string{"id", "_id", "uuid", "guid", "pk", "rowid", "sid", "sha"}
	saysNotFound = regexp.MustCompile(`(?i)not.?found`)
)

// A reply is a response in 2xx. No value in it is ever decoded, so a row loses
// nothing but the white space between its tokens.
type reply struct {
	url    *url.URL
	header http.Header
	links  pagelink.Links
	body   gjson.Result // does not exist after a 204
}

// A page is a reply, read by a plan.
type page struct {
	reply
	envelope.Envelope
	rows   []string
	digest string // of the rows
	last   bool   // by -more
}

func newPage(r reply, rows []string, digest string, members []envelope.Member) page {
	return page{reply: r, Envelope: envelope.New(r.header, r.links, r.body, members, len(rows)), rows: rows, digest: digest}
}

// markedLast reports whether the page says that no other follows, by -more or of itself.
func (p page) markedLast() bool { return p.last || p.SaysLast() }

// send gets one reply, as a walk of client.Pages that ends after it.
func (w *Walker) send(ctx context.Context, r request.Request) (reply, error) {
	req, err := r.HTTP(ctx)
	if err != nil {
		return reply{}, err
	}
	var response client.Page
	for response, err = range client.Pages(w.Client, req, func(client.Page) (string, error) { return "", nil }) {
		break
	}
	got := reply{url: response.URL, header: response.Header, links: pagelink.Parse(response.Header)}
	if err != nil || response.StatusCode == http.StatusNoContent {
		return got, err
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, bytes.TrimPrefix(response.Body, []byte(byteOrderMark))); err != nil {
		return got, fmt.Errorf("the page is not JSON (%d bytes of %s): %w",
			len(response.Body), cmp.Or(response.Header.Get("Content-Type"), "no stated type"), err)
	}
	if got.body = gjson.Parse(compact.String()); r.GraphQL && isMissing(got.body) {
		return got, ErrMissing
	}
	return got, nil
}

// isMissing reports whether a GraphQL reply has only nulls, for want of the item.
func isMissing(body gjson.Result) bool {
	data := body.Get("data")
	for _, value := range data.ForEach {
		if value.Type != gjson.Null {
			return false
		}
	}
	if failures := body.Get("errors"); envelope.HasValue(failures) {
		return saysNotFound.MatchString(failures.Get("#.[type,extensions.code]").Raw)
	}
	return data.IsObject()
}

// read finds the rows in a reply.
func (w *walk) read(r reply) (page, error) {
	if !r.body.Exists() {
		return newPage(r, nil, "", nil), nil
	}
	if w.plan.Rows == wholeObject && idOf(r.body.Raw) != "" {
		return newPage(r, []string{r.body.Raw}, idOf(r.body.Raw), nil), nil // an "error" in it is the item's own
	}
	array, members := r.body, envelope.Members(r.body, w.plan.Rows)
	if w.plan.Rows != WholeArray {
		array = r.body.Get(w.plan.Rows)
	}
	rows, digest := w.rowsIn(array)
	around := members
	if w.plan.Rows == wholeObject {
		around = nil // They are the row's own fields.
	}
	p := newPage(r, rows, digest, around)
	switch failure := envelope.Failure(members); {
	case len(p.rows) == 0:
		if err := w.checkEmpty(r.body, array, members); err != nil {
			return p, err
		}
	case failure != "" && !w.Unchecked:
		return p, fmt.Errorf("the server sent an error with the page, whose rows may lack fields (-unchecked keeps them): %s", failure)
	}
	if w.plan.More != "" {
		more, err := strconv.ParseBool(r.body.Get(w.plan.More).String())
		if err != nil && len(p.rows) > 0 {
			return p, misfit("the page has neither true nor false at -more %q", w.plan.More)
		}
		p.last = err == nil && !more
	}
	return p, nil
}

func (w *walk) rowsIn(array gjson.Result) (rows []string, digest string) {
	if !array.IsArray() {
		return nil, ""
	}
	for _, row := range array.ForEach {
		rows = append(rows, row.Raw)
	}
	return rows, w.digest(rows)
}

// digest names a page. It goes by ids if there are any, since a field such as a
// signed link differs each time that the page is sent.
func (w *walk) digest(rows []string) string {
	if n := len(rows); n > 0 && !w.plan.ByContent && idOf(rows[0]) != "" {
		return Digest(fmt.Sprint(n, identity(rows[0]), identity(rows[n/2]), identity(rows[n-1])))
	}
	return Digest(strings.Join(rows, "\n") + "\n")
}

// checkEmpty tells a page that has no rows from one whose rows were not found,
// which must never pass for the end of the data.
func (w *walk) checkEmpty(body, rows gjson.Result, members []envelope.Member) error {
	if failure := envelope.Failure(members); failure != "" {
		return fmt.Errorf("the server sent an error in place of a page: %s", failure)
	}
	// A path such as edges.#.node gives [] when no edge has a node.
	if list, field, ok := strings.Cut("."+w.plan.Rows, ".#."); ok && body.Get(strings.TrimPrefix(list+".#", ".")).Int() > 0 {
		return fmt.Errorf("-rows is %q, but nothing in that array has %q", w.plan.Rows, field)
	}
	// Many servers send null for an empty list.
	if rows.IsArray() || rows.Raw == "null" {
		return nil
	}
	problem := fmt.Sprintf("the page has no array at -rows %q", w.plan.Rows)
	if arrays := envelope.Arrays(members); len(arrays) > 0 {
		problem += "; it has one at " + strings.Join(envelope.Paths(arrays), ", ")
	}
	return errors.New(problem)
}

// idName returns the name of the member that identifies a row, with its value.
func idName(row string) (name, id string) {
	for key, value := range gjson.Parse(row).ForEach {
		if slices.Contains(idNames, strings.ToLower(key.Str)) && value.Type != gjson.Null {
			return key.Str, value.Raw
		}
	}
	return "", ""
}

func idOf(row string) string {
	_, id := idName(row)
	return id
}

// identity is what makes two rows the same one, though a field may have changed.
func identity(row string) string { return cmp.Or(idOf(row), row) }

// startsLike reports whether both pages begin with the same row.
func (p page) startsLike(other page) bool {
	return len(p.rows) > 0 && len(other.rows) > 0 && identity(p.rows[0]) == identity(other.rows[0])
}

// shared counts the rows of p that other has too.
func (p page) shared(other page) (n int) {
	in := make(map[string]bool, len(other.rows))
	for _, row := range other.rows {
		in[identity(row)] = true
	}
	for _, row := range p.rows {
		if in[identity(row)] {
			n++
		}
	}
	return n
}

// follows reports whether p can be the page after first.
func (p page) follows(first page) bool {
	return len(p.rows) > 0 && !p.startsLike(first) && 2*p.shared(first) <= len(p.rows)
}

// StatusOf returns the HTTP status behind err, or zero.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[*client.APIError](err); ok {
		return refusal.StatusCode
	}
	return 0
}

// Rejected reports whether the server found fault with what was asked, and not
// with who asked or when.
func Rejected(err error) bool {
	status := StatusOf(err)
	return status/100 == 4 && status != http.StatusUnauthorized && status != http.StatusRequestTimeout && !limited(err)
}

func limited(err error) bool {
	_, ok := errors.AsType[*quota.LimitError](err)
	return ok
}

func notFound(err error) bool {
	return StatusOf(err) == http.StatusNotFound || StatusOf(err) == http.StatusRequestedRangeNotSatisfiable
}
