package client

import (
	"net/http"
	"regexp"
	"strings"
)

// The grammar of the Link header (RFC 8288). It cannot be split on commas or
// semicolons, which both targets and quoted strings may contain.
const linkQuoted = `"(?:[^"\\]|\\.)*"`

var (
	linkValue = regexp.MustCompile(`<([^>]*)>((?:` + linkQuoted + `|[^"<])*)`)
	linkParam = regexp.MustCompile(`;\s*([^\s;,=]+)\s*=\s*(` + linkQuoted + `|[^;,]*)`)
)

// nextLink returns the target of the first link with the relation "next", or "".
func nextLink(h http.Header) string {
	for name, values := range h {
		if !strings.EqualFold(name, "Link") {
			continue
		}
		for _, link := range linkValue.FindAllStringSubmatch(strings.Join(values, ","), -1) {
			if relatesNext(link[2]) {
				return strings.TrimSpace(link[1])
			}
		}
	}
	return ""
}

// relatesNext reports whether a link's parameters give it the relation "next".
func relatesNext(params string) bool {
	for _, param := range linkParam.FindAllStringSubmatch(params, -1) {
		if !strings.EqualFold(param[1], "rel") {
			continue
		}
		for relation := range strings.FieldsSeq(param[2]) {
			if strings.EqualFold(strings.Trim(relation, `"'`), "next") {
				return true
			}
		}
	}
	return false
}
