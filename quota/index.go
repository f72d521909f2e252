package quota

import (
	"cmp"
	"net/http"
	"slices"
)

const (
	// indexSlots is the size of the table of names: all that a byte addresses.
	indexSlots = 256
	// maxIndexed leaves a quarter of the slots free, to keep searches short.
	maxIndexed = indexSlots * 3 / 4
	// maxHeaderName is over twice the longest rate-limit header name in use.
	maxHeaderName = 128
)

// An index remembers what header names mean, since a server sends the same few
// with every response. It starts afresh when full. It is a table of its own
// because hashing whole names for a map would cost more than the rest of Read.
type index struct {
	slots [indexSlots]slot
	used  int
	// fields are the names that mean something, in the order that match returns.
	fields  []*field
	matched []*field
}

type slot struct {
	header string
	field  *field // nil for a header that says nothing about limits
}

// match returns the fields that header holds, with their lines set. Those of one
// group are adjacent, and their order does not depend on the map's.
func (x *index) match(header http.Header) []*field {
	if x.used == maxIndexed {
		*x = index{}
	}
	known := len(x.fields)
	for name, lines := range header {
		if name == "" || len(name) > maxHeaderName || len(lines) == 0 {
			continue
		}
		if f := x.lookup(name); f != nil {
			f.lines = lines
		}
	}
	if len(x.fields) > known {
		slices.SortFunc(x.fields, func(a, b *field) int {
			return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.header, b.header))
		})
	}
	x.matched = x.matched[:0]
	for _, f := range x.fields {
		if f.lines != nil {
			x.matched = append(x.matched, f)
		}
	}
	return x.matched
}

func (x *index) lookup(name string) *field {
	// Names share prefixes and suffixes, but seldom all of these four bytes.
	n := len(name)
	i := byte(n)*37 + name[0] + name[n/2]*11 + name[n-1]*5
	for ; x.slots[i].header != ""; i++ {
		if x.slots[i].header == name {
			return x.slots[i].field
		}
	}
	f := classify(name)
	if f != nil {
		x.fields = append(x.fields, f)
	}
	if x.used < maxIndexed {
		x.slots[i] = slot{name, f}
		x.used++
	}
	return f
}
