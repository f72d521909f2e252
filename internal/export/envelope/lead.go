package envelope

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/headroom/headroom/internal/export/request"
)

// promises reports whether the member, if it has a value, says there is more.
func (m Member) promises() bool {
	return nextName.MatchString(m.Name) || m.Parent == "next" && targetName.MatchString(m.Name)
}

// Leads returns what in the page may be the next URL or cursor, the likeliest first.
func (e Envelope) Leads() []Member {
	var sure, likely []Member
	for _, m := range e.members {
		switch {
		case m.IsLinks():
			for _, next := range []string{`.#(rel=="next").href`, `.#(relation=="next").url`} {
				if value := e.body.Get(m.Path + next); HasValue(value) {
					sure = append(sure, Member{Path: m.Path + next, Key: m.Key, Name: "next", Value: value})
				}
			}
		case m.Name == "lastevaluatedkey" && HasValue(m.Value): // an object, to send back in the body
			likely = append(likely, m)
		case !HasValue(m.Value) || m.Value.Type == gjson.JSON || m.Value.IsBool():
		case m.promises():
			sure = append(sure, m)
		case cursorName.MatchString(m.Name), m.Name == "offset" && strings.Trim(m.Value.Str, "0123456789") != "":
			likely = append(likely, m)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.header)) {
		if m := e.Lead(request.InHeader + name); nextHeader.MatchString(name) && HasValue(m.Value) {
			likely = append(likely, m)
		}
	}
	return append(sure, likely...)
}

// Lead returns the member or header that -next names.
func (e Envelope) Lead(next string) Member {
	name, isHeader := strings.CutPrefix(next, request.InHeader)
	if !isHeader {
		key := next[strings.LastIndex(next, ".")+1:]
		return Member{Path: next, Key: key, Name: Plain(key), Value: e.body.Get(next)}
	}
	key := strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(name), "x-"), "-", "_")
	m := Member{Path: next, Key: key, Name: Plain(key)}
	if values := e.header.Values(name); len(values) > 0 {
		m.Value = gjson.Parse(request.JSONString(values[0]))
	}
	return m
}

// IsURL tells a link from a cursor, which in base64 can start with a slash too.
func (m Member) IsURL() bool {
	text := m.Value.Str
	named := strings.Contains(m.Name, "ur") && !strings.Contains(m.Name, "cursor") || strings.HasSuffix(m.Name, "link") || m.Name == "href"
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") || strings.Contains(text, "?") && strings.Contains(text, "=") ||
		text != "" && named || m.Name == "next" && strings.HasPrefix(text, "/")
}

// Link returns the page's own link to the next one, or "".
func (e Envelope) Link() string {
	if e.links.Next != "" {
		return e.links.Next
	}
	for _, m := range e.Leads() {
		if m.promises() && m.IsURL() {
			return m.Value.Str
		}
	}
	return ""
}
