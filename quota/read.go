package quota

import (
	"net/http"
	"strings"
	"time"
)

// Read replaces r with what a response says, given its status, its headers and
// the time at which it arrived. A header that is missing or unreadable gives no
// information, and is never an error. docs/headers.md lists the formats.
//
// Read reuses the storage of r.Windows and remembers the header names that it
// has met, so a Report that is used again reads the usual formats without
// allocating. Copies of a Report share that memory, and must not Read at the
// same time.
func (r *Report) Read(status int, header http.Header, now time.Time) {
	p := r.parser
	if p == nil {
		p = new(parser)
	}
	*r = Report{Windows: r.Windows[:0], parser: p}

	l := p.index.load(header)
	p.begin(l.fields, now)
	if l.signals {
		p.readSignals(r, l.fields, status)
	}
	if !r.Cached && !p.readTrios(r, l.trios) {
		p.readGroups(l.fields)
		r.Windows = p.appendWindows(r.Windows, status)
	}
	l.unload()
}

// A parser is the memory that a Report keeps from one Read to the next.
type parser struct {
	index    index
	clock    clock
	policies []policy
	columns  columns
	drafts   []draft
}

// begin gathers what other fields are read against: the date and the policies.
func (p *parser) begin(fields []*field, now time.Time) {
	p.clock.now, p.clock.date = now, ""
	p.policies, p.drafts = p.policies[:0], p.drafts[:0]
	for _, f := range fields {
		switch f.role {
		case roleDate:
			p.clock.date = f.lines[0]
		case rolePolicy:
			p.policies = append(p.policies, f.policy.parse(f.lines)...)
		}
	}
}

// readSignals fills in all of r but its windows.
func (p *parser) readSignals(r *Report, fields []*field, status int) {
	var cache cacheSigns
	var seconds, millis Delay
	for _, f := range fields {
		switch f.role {
		case roleAge, roleCacheStatus, roleFromCache:
			cache.read(f)
		case roleCounter:
			if r.Counter == "" {
				r.Counter = cleanName(f.lines[0])
			}
		case roleShouldRetry:
			for item := range items(f.lines) {
				r.NoRetry = r.NoRetry || strings.EqualFold(item, "false")
			}
		case roleRetryAfter:
			switch {
			case status < http.StatusBadRequest:
				// Some servers send it with every response.
			case f.millis:
				millis = p.longest(millis, f)
			default:
				seconds = p.longest(seconds, f)
			}
		}
	}
	r.Cached = cache.served() && status != http.StatusTooManyRequests

	// Milliseconds refine a wait that was rounded up, but never cut one short.
	r.RetryAfter = seconds
	if millis.Known && millis.In >= seconds.In-seconds.Step {
		r.RetryAfter = millis
	}
}

// longest returns the longest of wait and the delays in f.
func (p *parser) longest(wait Delay, f *field) Delay {
	for item := range items(f.lines) {
		if d := p.clock.read(item, f.millis); d.Known && (!wait.Known || d.In > wait.In) {
			wait = d
		}
	}
	return wait
}
