// Package envelope reads the part of a JSON page that is around its rows, headers
// included: totals, flags such as has_more, and the next link or cursor.
//
// It goes by the names that APIs tend to use, and sees one page at a time. What
// it finds is only a sign, which package paging tries or holds against a walk.
package envelope

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/headroom/headroom/internal/pagelink"
)

// An Envelope is what one page says of the others. The zero value says nothing.
type Envelope struct {
	header  http.Header
	links   pagelink.Links
	body    gjson.Result
	members []Member
	rows    int
}

// New returns the envelope of a page that has so many rows. Only the members that
// are given are searched, in their order.
func New(header http.Header, links pagelink.Links, body gjson.Result, members []Member, rows int) Envelope {
	return Envelope{header, links, body, members, rows}
}

// More returns a flag such as has_more.
func (e Envelope) More() (m Member, found bool) { return e.flag(moreName) }

// Truncated returns a flag that says whether the server left rows out.
func (e Envelope) Truncated() (m Member, found bool) { return e.flag(truncatedName) }

// flag returns the first member with such a name that is true or false, or 1 or 0.
func (e Envelope) flag(name *regexp.Regexp) (m Member, found bool) {
	for _, m := range e.members {
		if m.Value.Type == gjson.JSON || !name.MatchString(m.Name) {
			continue
		}
		if _, err := strconv.ParseBool(m.Value.String()); err == nil {
			return m, true
		}
	}
	return Member{}, false
}

// SignOfMore describes something in the page that promises another, or is empty.
func (e Envelope) SignOfMore() string {
	if more, found := e.More(); found {
		if more.Value.Bool() {
			return "a value at " + more.Path
		}
		return ""
	}
	if e.rows == 0 {
		return ""
	}
	if e.links.Next != "" {
		return "a next link in its Link header"
	}
	for _, m := range e.Leads() {
		if m.promises() {
			return "a value at " + m.Path
		}
	}
	return ""
}

// SignInTotal describes a total that is more than the page has, or is empty.
func (e Envelope) SignInTotal() string {
	if total := e.Total(); total > int64(e.rows) {
		return fmt.Sprintf("%d rows of a total of %d", e.rows, total)
	}
	if pages := e.Pages(e.rows); pages > 1 && e.Total() == 0 && e.rows > 0 {
		return fmt.Sprintf("a count of %d pages", pages)
	}
	return ""
}

// SignOfMoreThanOne is SignOfMore for a first page, of which less is excused.
func (e Envelope) SignOfMoreThanOne() string {
	if sign := e.SignInTotal(); sign != "" {
		return sign
	}
	if _, flagged := e.More(); !flagged && e.rows > 0 && len(e.Leads()) > 0 {
		return "a value at " + e.Leads()[0].Path
	}
	return e.SignOfMore()
}

// SaysLast reports whether the page itself says that no other follows.
func (e Envelope) SaysLast() bool {
	if more, found := e.More(); found {
		return !more.Value.Bool()
	}
	emptyNext := slices.ContainsFunc(e.members, func(m Member) bool { return m.promises() && !HasValue(m.Value) })
	return e.SignOfMoreThanOne() == "" && (emptyNext || e.totalInHeader() > 0 || e.links.Last != "")
}
