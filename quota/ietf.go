package quota

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
)

// A policy is one member of a RateLimit-Policy field. The older drafts give it
// no name, and it belongs to the window with the same limit.
type policy struct {
	name   string
	quota  amount
	unit   Unit
	length time.Duration
}

// A policyMemo holds the last RateLimit-Policy field parsed, as it seldom changes.
type policyMemo struct {
	lines    []string
	policies []policy
}

func (m *policyMemo) parse(lines []string) []policy {
	if slices.Equal(lines, m.lines) {
		return m.policies
	}
	m.lines, m.policies = slices.Clone(lines), m.policies[:0]
	for _, item := range parseItems(lines) {
		pol := policy{quota: sfAmount(item.Value), length: parseLength(sfText(sfParam(item, "w")))}
		if !pol.quota.Known {
			pol.name, pol.quota = cleanName(sfText(item.Value)), sfAmount(sfParam(item, "q"))
		}
		switch sfText(sfParam(item, "qu")) {
		case "", "request", "requests":
		case "concurrent-requests":
			pol.unit = Concurrent
		default:
			pol.unit = Weight
		}
		m.policies = append(m.policies, pol)
	}
	return m.policies
}

// readState drafts the windows of a RateLimit field, which is a dictionary in
// draft 7 and a list of named policies since.
func (p *parser) readState(f *field) {
	if line := f.lines[0]; strings.IndexByte(line, '=') == strings.IndexAny(line, `=;"`) {
		p.readDictionary(f)
		return
	}
	for _, item := range parseItems(f.lines) {
		d := draft{name: cleanName(sfText(item.Value)), dialect: f.header}
		d.remaining = sfAmount(sfParam(item, "r"))
		d.reset = p.sfReset(sfParam(item, "t"))
		if i := slices.IndexFunc(p.policies, func(pol policy) bool { return pol.name == d.name }); i >= 0 {
			d.limit, d.unit, d.length = p.policies[i].quota, p.policies[i].unit, p.policies[i].length
		}
		p.drafts = append(p.drafts, d)
	}
}

// readDictionary drafts a window for each line with a limit, since each limiter
// on the way adds its own. A line without one continues the line before it.
func (p *parser) readDictionary(f *field) {
	first := len(p.drafts)
	for _, line := range f.lines[:min(len(f.lines), maxMembers)] {
		dict, err := httpsfv.UnmarshalDictionary([]string{strings.TrimSpace(line)})
		if err != nil {
			continue
		}
		if limit := sfAmount(sfMember(dict, "limit")); limit.sent || len(p.drafts) == first {
			d := f.draft()
			d.limit, d.length = limit, cmp.Or(d.length, p.lengthOf(limit))
			p.drafts = append(p.drafts, d)
		}
		d := &p.drafts[len(p.drafts)-1]
		d.remaining = cmp.Or(sfAmount(sfMember(dict, "remaining")), d.remaining)
		d.reset = d.reset.better(p.sfReset(sfMember(dict, "reset")))
	}
}

// parseItems returns the items of a structured list, up to maxMembers. A
// malformed line costs only its own.
func parseItems(lines []string) []httpsfv.Item {
	var parsed []httpsfv.Item
	for _, line := range lines {
		// Some servers put a description before the name: "fixed window";"api";q=5.
		if i := strings.Index(line, `";"`); i >= 0 {
			line = line[i+len(`";`):]
		}
		list, err := httpsfv.UnmarshalList([]string{strings.TrimSpace(line)})
		if err != nil {
			continue
		}
		for _, member := range list {
			if item, ok := member.(httpsfv.Item); ok && len(parsed) < maxMembers {
				parsed = append(parsed, item)
			}
		}
	}
	return parsed
}

// An sfValue is a bare value as httpsfv gives it, or nil for a missing one.
type sfValue = any

func sfParam(item httpsfv.Item, key string) sfValue {
	value, _ := item.Params.Get(key)
	return value
}

func sfMember(dict *httpsfv.Dictionary, key string) sfValue {
	member, _ := dict.Get(key)
	item, _ := member.(httpsfv.Item)
	return item.Value
}

// sfText returns v as a plain header would give it, so that one set of rules
// reads both.
func sfText(v sfValue) string {
	switch v := v.(type) {
	case string:
		return v
	case httpsfv.Token:
		return string(v)
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strconv.FormatFloat(v, 'f', 3, 64)
	}
	return ""
}

func sfAmount(v sfValue) amount {
	if v == nil {
		return amount{}
	}
	return parseAmount(sfText(v))
}

func (p *parser) sfReset(v sfValue) Delay {
	if v == nil {
		return Delay{}
	}
	return p.clock.read(sfText(v), false)
}
