// Package header reads what a response says about a server's limits.
//
// [Parser.Read] turns the headers of every response into a [Report]. It sorts
// their names into fields, once for each layout; reads each group of fields into
// drafts; and settles the drafts into windows. Where [NeedsBody] says so, the
// caller fetches the start of the body, and [Judge] decides whether the response
// is a refusal. Nothing here does I/O or reads the clock.
package header

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Parser reads headers. It remembers the names that it has met, and so reads
// the usual formats without allocating. The zero Parser is ready for use, by one
// goroutine at a time.
type Parser struct {
	index     index
	clock     clock
	policies  []policy
	columns   columns
	drafts    []draft
	partition partition
}

var parsers = sync.Pool{New: func() any { return new(Parser) }}

// Read replaces r with what a response says, given its status, its headers and
// the time at which it arrived. A header that is missing or unreadable gives no
// information, and is never an error. docs/headers.md lists the formats. Read
// reuses the storage of r.Windows.
func (r *Report) Read(status int, header http.Header, now time.Time) {
	p := parsers.Get().(*Parser)
	p.Read(r, status, header, now)
	parsers.Put(p)
}

// Read is [Report.Read] with a parser of the caller's own.
func (p *Parser) Read(r *Report, status int, h http.Header, now time.Time) {
	*r = Report{Windows: r.Windows[:0]}
	l := p.index.load(h)
	p.clock.now, p.clock.date = now, l.date
	p.policies = nil
	for i, f := range l.policies {
		if own := f.policy.parse(f.lines); i == 0 {
			p.policies = own
		} else {
			p.policies = slices.Concat(p.policies, own)
		}
	}
	if len(l.signals) > 0 {
		p.readSignals(r, l.signals, status)
	}
	if !r.Cached && !p.readTrios(r, l.trios) {
		p.drafts = p.drafts[:0]
		p.readGroups(l.fields)
		p.partition.name(r)
		p.settle(r, status)
	}
	switch {
	case status == http.StatusTooManyRequests:
		r.Outcome = Refused
	case r.NoRetry:
		r.Outcome = Served
	case status == statusOverloaded:
		r.Outcome = Overloaded
	}
	l.unload()
}

// readSignals fills in what the fields say apart from windows.
func (p *Parser) readSignals(r *Report, fields []*field, status int) {
	var cache cacheSigns
	var fine Delay
	failed := status >= http.StatusBadRequest
	for _, f := range fields {
		switch f.role {
		case roleAge, roleCacheStatus, roleFromCache:
			cache.read(f)
		case roleCounter:
			if r.Counter == "" {
				r.Counter = CleanName(f.lines[0])
			}
		case roleShouldRetry:
			for item := range items(f.lines) {
				r.NoRetry = r.NoRetry || strings.EqualFold(item, "false")
				if failed && strings.EqualFold(item, "true") {
					r.Outcome = Overloaded
				}
			}
		case roleRetryAfter:
			for item := range items(f.lines) {
				if d := p.clock.read(item, f.millis); d.Step < time.Second {
					fine = longer(fine, d)
				} else {
					r.asked = longer(r.asked, d)
				}
			}
		}
	}
	r.Cached = cache.served() && status != http.StatusTooManyRequests

	// Parts of a second refine a wait that was rounded up, but never cut one short.
	if fine.Known && fine.In >= r.asked.In-r.asked.Step {
		r.asked = fine
	}
	if failed {
		r.RetryAfter = r.asked
	}
}

func longer(a, b Delay) Delay {
	if b.Known && (!a.Known || b.In > a.In) {
		return b
	}
	return a
}
