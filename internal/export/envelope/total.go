package envelope

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/headroom/headroom/internal/pagelink"
)

// Total returns the number of rows that the page says there are in all, or zero.
func (e Envelope) Total() int64 {
	if total := e.totalInHeader(); total > 0 {
		return total
	}
	for _, m := range e.members {
		if m.Name == "total" && m.Value.IsObject() {
			m.Value = m.Value.Get("value") // Elasticsearch
		}
		n := m.count()
		// A "count" is as often that of the page, and "items" that of a page's room.
		vague := m.Name == "count" || m.Name == "items" && e.body.Get("pages").Exists()
		if n > 0 && (totalName.MatchString(m.Name) && n >= int64(e.rows) || vague && n > int64(e.rows)) {
			return n
		}
	}
	return 0
}

// count returns the whole number in a member about paging, quoted or not, or zero.
func (m Member) count() int64 {
	if m.Value.Type == gjson.JSON || !m.isAboutPaging() {
		return 0
	}
	n, _ := strconv.ParseInt(strings.Trim(m.Value.Raw, `"`), 10, 64)
	return n
}

// Pages returns how many pages of size rows the page says there are, or zero.
func (e Envelope) Pages(size int) int64 {
	if n := e.inHeader(pagesHeaders); n > 0 {
		return n
	}
	// Without a page number, "pages" may be those of a book.
	numbered := slices.ContainsFunc(e.members, func(m Member) bool { return m.Name == "page" || m.Name == "currentpage" })
	last := e.links.Last
	for _, m := range e.members {
		vague := m.Name == "pages" || m.Name == "pagecount" && m.count() != int64(e.rows)
		if m.count() > 0 && (pagesName.MatchString(m.Name) || vague && (numbered || aboutPaging.MatchString(m.Parent))) {
			return m.count()
		}
		if lastName.MatchString(m.Name) && m.isAboutPaging() || m.Parent == "last" && m.Name == "href" {
			last = cmp.Or(last, m.Value.Str)
		}
	}
	_, query, _ := strings.Cut(last, "?")
	values, _ := url.ParseQuery(query) // the rest is still read
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch n, err := strconv.ParseInt(values.Get(name), 10, 64); {
		case err != nil:
		case NamesPage(name):
			return n
		case NamesOffset(name) && size > 0 && pagelink.Number(last) == n:
			return n/int64(size) + 1
		}
	}
	return 0
}

func (e Envelope) totalInHeader() int64 {
	// As in "0-24/3573" or "items 0-24/3573".
	span, all, _ := strings.Cut(e.header.Get("Content-Range"), "/")
	if total, err := strconv.ParseInt(all, 10, 64); err == nil && !strings.HasPrefix(span, "bytes") {
		return total
	}
	return e.inHeader(totalHeaders)
}

func (e Envelope) inHeader(names []string) int64 {
	for _, name := range names {
		if total, err := strconv.ParseInt(e.header.Get(name), 10, 64); err == nil {
			return total
		}
	}
	return 0
}

// Numbers returns the members that are numbers about paging. Their keys are often
// those of the parameters that set them.
func (e Envelope) Numbers() []Member {
	return slices.DeleteFunc(slices.Clone(e.members), func(m Member) bool { return m.Value.Type != gjson.Number || !m.isAboutPaging() })
}
