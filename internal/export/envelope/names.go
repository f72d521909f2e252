package envelope

import (
	"regexp"
	"strings"
)

// These are the names that APIs give to members, parameters and headers. All but
// those of headers are as [Plain] spells them.
var (
	totalName = regexp.MustCompile(`^(total(count|results|items|rows|records|entries|elements|size|hits)?|@odatacount|filteredtablerowscount|nbhits|numfound)$`)
	pagesName = regexp.MustCompile(`^((total|nb|num|numberof)pages|totalpagecount|lastpage)$`)
	lastName  = regexp.MustCompile(`^last(page)?(url|uri|link)?$`)
	// A total elsewhere than beside the rows or in one of these may be a sum of money.
	aboutPaging   = regexp.MustCompile(`^(meta(data)?|pag(e|es|ing|ination|einfo)|info|resultinfo|links|responsemetadata)$`)
	moreName      = regexp.MustCompile(`^(has(more|next)|more)(pages?|results|items|data|itemsincollection)?$`)
	truncatedName = regexp.MustCompile(`^((is)?truncated|incompleteresults|exceededtransferlimit)$`)
	// A value under nextName promises another page.
	nextName = regexp.MustCompile(`^(@odata)?next(page|cursor|token|records|url|uri|link|href|offset|marker|key|batch|continuation)*$`)
	// One under cursorName may be there on the last page too.
	cursorName = regexp.MustCompile(`^((end|after|page)?cursor|after(url)?|continuation(token)?|continue|scrollid|bookmark|paginationtoken)$`)
	// Inside a "next" that is an object, the value is under one of these.
	targetName = regexp.MustCompile(`^(href|url|uri|link|after|cursor|offset|token|startingafter)$`)
	pageName   = regexp.MustCompile(`^page(\[?(number|num|no|index)]?)?$`)
	offsetName = regexp.MustCompile(`^(\$?skip|offset|page\[offset]|start(at|index)?|from)$`)
	nextHeader = regexp.MustCompile(`(?i)(^|-)(next(-(page|cursor|token|url|link))*|cursor|continuation(-token)?)$`)

	totalHeaders = []string{"X-Total-Count", "X-Total", "Total-Count", "X-Wp-Total", "X-Pagination-Total-Count"}
	pagesHeaders = []string{"X-Total-Pages", "Total-Pages", "X-Wp-Totalpages", "X-Pagination-Page-Count", "X-Page-Count"}
	separators   = strings.NewReplacer("_", "", "-", "", ".", "", "hydra:", "")
)

// Plain returns a name in lower case without separators.
func Plain(name string) string { return separators.Replace(strings.ToLower(name)) }

// NamesPage reports whether name is a usual one for a page number.
func NamesPage(name string) bool { return pageName.MatchString(Plain(name)) }

// NamesOffset reports whether name is a usual one for an offset.
func NamesOffset(name string) bool { return offsetName.MatchString(Plain(name)) }

// NamesCursor reports whether name is a usual one for a cursor.
func NamesCursor(name string) bool { return cursorName.MatchString(Plain(name)) }
