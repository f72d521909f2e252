package envelope

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxDepth reaches as far as data.repository.ref.target.history.pageInfo.endCursor.
const maxDepth = 8

// A Member is a value in the envelope.
type Member struct {
	Path  string // for gjson
	Key   string // as it is spelled
	Value gjson.Result
	// Name and Parent are its key and its object's, as [Plain] spells them.
	Name, Parent string
	// near is set if it is in the object that has the rows, at any depth, and
	// beside if it is directly so.
	near, beside bool
}

// Members returns the members of body that are not inside an array. Those near the
// array at the path rows come first.
func Members(body gjson.Result, rows string) []Member {
	list, _, _ := strings.Cut(rows, ".#")
	home := list[:strings.LastIndex(list, ".")+1]
	var near, far []Member
	var visit func(object gjson.Result, prefix, parent string, depth int)
	visit = func(object gjson.Result, prefix, parent string, depth int) {
		if !object.IsObject() || depth == maxDepth {
			return
		}
		for key, value := range object.ForEach {
			m := Member{Path: prefix + gjson.Escape(key.Str), Key: key.Str, Value: value, Name: Plain(key.Str), Parent: parent}
			if m.near, m.beside = strings.HasPrefix(prefix, home), prefix == home; m.near {
				near = append(near, m)
			} else {
				far = append(far, m)
			}
			visit(value, m.Path+".", m.Name, depth+1)
		}
	}
	visit(body, "", "", 0)
	return append(near, far...)
}

// Arrays returns the members that are arrays.
func Arrays(members []Member) []Member {
	return slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return !m.Value.IsArray() })
}

// Paths returns the path of each member.
func Paths(members []Member) (paths []string) {
	for _, m := range members {
		paths = append(paths, m.Path)
	}
	return paths
}

// HasValue reports whether v is anything but missing, null, false, zero or empty.
func HasValue(v gjson.Result) bool {
	switch v.Raw {
	case "", "null", "false", "0", `""`, "[]", "{}":
		return false
	}
	return true
}

// IsLinks reports whether the member is an array of links, and so not of rows.
func (m Member) IsLinks() bool { return (m.Name == "links" || m.Name == "link") && m.Value.IsArray() }

func (m Member) isAboutPaging() bool {
	return m.beside || m.Parent == "" || aboutPaging.MatchString(m.Parent)
}

// noError is what some servers put in the "error" of a good page.
var noError = regexp.MustCompile(`(?i)^(ok|none|null|false|0|success|no.?errors?)$`)

// Failure returns the error that a page reports, or "".
func Failure(members []Member) string {
	failed := slices.ContainsFunc(members, func(m Member) bool { return m.Path == "success" && m.Value.Type == gjson.False })
	for _, m := range members {
		if (m.Path == "error" || m.Path == "errors" || failed && m.Path == "message") && HasValue(m.Value) && !noError.MatchString(m.Value.Str) {
			return m.Value.Raw
		}
	}
	return ""
}
