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

// A member is what a RateLimit field says of one window.
type member struct {
	name                    string
	limit, remaining, reset sfValue
	inDictionary            bool
}

// A RateLimit field is a dictionary in draft 7, and a list of named policies since.
func isDictionary(line string) bool {
	return strings.IndexByte(line, '=') == strings.IndexAny(line, `=;"`)
}

// parseMembers returns none for a malformed line.
func parseMembers(line string) (members []member) {
	if !isDictionary(line) {
		for _, item := range parseItems([]string{line}) {
			members = append(members, member{name: cleanName(sfText(item.Value)), remaining: sfParam(item, "r"), reset: sfParam(item, "t")})
		}
	} else if dict, err := httpsfv.UnmarshalDictionary([]string{strings.TrimSpace(line)}); err == nil {
		members = append(members, member{inDictionary: true, limit: sfMember(dict, "limit"), remaining: sfMember(dict, "remaining"), reset: sfMember(dict, "reset")})
	}
	return members
}

// readState drafts the windows of a RateLimit field.
func (p *parser) readState(f *field) {
	first := len(p.drafts)
	for i, line := range f.lines[:min(len(f.lines), maxMembers)] {
		if i == len(f.stencils) {
			f.stencils = append(f.stencils, stencil{})
		}
		s := &f.stencils[i]
		for _, m := range s.read(line) {
			switch {
			case len(p.drafts) == first+maxMembers:
				return
			case !m.inDictionary:
				p.drafts = append(p.drafts, p.draftPolicy(f, m.name))
			case m.limit != nil || len(p.drafts) == first:
				// Each limiter on the way adds a line. One without a limit
				// continues the line before it.
				d := f.draft()
				d.limit = s.amount(m.limit)
				d.length = cmp.Or(d.length, p.lengthOf(d.limit))
				p.drafts = append(p.drafts, d)
			}
			d := &p.drafts[len(p.drafts)-1]
			if m.remaining != nil {
				d.remaining = s.amount(m.remaining)
			}
			if m.reset != nil {
				d.reset = d.reset.better(p.clock.read(s.fill(m.reset), false))
			}
		}
	}
}

// draftPolicy starts a draft with what the policy of that name says.
func (p *parser) draftPolicy(f *field, name string) draft {
	d := draft{name: name, dialect: f.header}
	if i := slices.IndexFunc(p.policies, func(pol policy) bool { return pol.name == name }); i >= 0 {
		d.limit, d.unit, d.length = p.policies[i].quota, p.policies[i].unit, p.policies[i].length
	}
	return d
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
