package header

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// maxMembers bounds the members read from one list: four times the windows kept.
const maxMembers = 4 * maxWindows

// columns holds the values of one group of Limit, Remaining, Used and Reset
// headers. Each may be a list, whose members line up by position.
type columns struct {
	limits, remaining, used []amount
	resets                  []Delay
}

// readGroups drafts the windows that fields describe.
func (p *Parser) readGroups(fields []*field) {
	c := &p.columns
	for i, f := range fields {
		switch f.role {
		case roleLimit:
			c.limits = appendAmounts(c.limits, f)
		case roleRemaining:
			c.remaining = appendAmounts(c.remaining, f)
		case roleUsed:
			c.used = appendAmounts(c.used, f)
		case roleReset:
			for item := range items(f.lines) {
				if len(c.resets) < maxMembers {
					c.resets = append(c.resets, p.clock.read(item, f.millis))
				}
			}
		case roleState:
			if line := strings.TrimSpace(f.lines[0]); line != "" && (isDigit(line[0]) || line[0] == '-') {
				c.limits = appendAmounts(c.limits, f)
			} else {
				p.readState(f)
			}
		default:
			continue
		}
		if i+1 == len(fields) || fields[i+1].group != f.group {
			p.draftRows(f)
			c.limits, c.remaining, c.used, c.resets = c.limits[:0], c.remaining[:0], c.used[:0], c.resets[:0]
		}
	}
}

func appendAmounts(column []amount, f *field) []amount {
	for item := range items(f.lines) {
		if len(column) < maxMembers {
			column = append(column, parseAmount(item))
		}
	}
	return column
}

// draftRows drafts a window for each count in the group that f belongs to.
func (p *Parser) draftRows(f *field) {
	c := &p.columns
	if len(c.limits)+len(c.remaining)+len(c.used)+len(c.resets) == 0 {
		return
	}
	rows := len(c.remaining)
	if rows == 0 {
		rows = max(len(c.used), 1)
	}
	// With a limit for each count, these are several windows. Otherwise they are
	// one, and any further limits are its policies.
	parallel := rows > 1 && len(c.limits) == rows
	for row := range rows {
		d := p.draft(f)
		if parallel {
			d.limit = c.limits[row]
		} else if len(c.limits) > 0 {
			d.limit = c.limits[0]
		}
		d.remaining = c.left(row, d.limit)
		d.reset = c.resetOf(row, rows, parallel)
		if f.midnight && !d.reset.Known {
			d.reset = p.clock.midnight()
		}
		if parallel && len(p.policies) == rows && p.policies[row].quota.Count == d.limit.Count {
			d.length = cmp.Or(d.length, p.policies[row].length)
		}
		d.length = cmp.Or(d.length, d.limit.length, d.remaining.length, p.lengthOf(d.limit))
		if parallel && d.name == "" {
			d.name = periodNames[d.length]
		}
	}
}

// resetOf returns the reset of one row. Resets that do not line up with the rows
// serve only where all rows have one limit: a month's must not hold a second's.
func (c *columns) resetOf(row, rows int, parallel bool) Delay {
	if len(c.resets) == rows {
		return c.resets[row]
	}
	var best Delay
	if parallel && slices.ContainsFunc(c.limits, func(a amount) bool { return a != c.limits[0] }) {
		return best
	}
	for _, r := range c.resets {
		best = best.better(r)
	}
	return best
}

// left returns what remains in one row, as stated or as the limit less the use.
func (c *columns) left(row int, limit amount) amount {
	switch {
	case row < len(c.remaining):
		return c.remaining[row]
	case row < len(c.used) && c.used[row].Known && limit.Known:
		return amount{N: max(limit.N-c.used[row].N, 0), Known: true, sent: true}
	}
	return amount{}
}

// lengthOf returns the length that the policies give for the window with this
// limit, or zero if they give none or disagree.
func (p *Parser) lengthOf(limit amount) time.Duration {
	var length time.Duration
	agree := true
	consider := func(quota Count, l time.Duration) {
		if limit.Known && quota == limit.Count && l != 0 {
			agree = agree && (length == 0 || length == l)
			length = l
		}
	}
	for i := range p.policies {
		consider(p.policies[i].quota.Count, p.policies[i].length)
	}
	for _, other := range p.columns.limits {
		consider(other.Count, other.length)
	}
	if !agree {
		return 0
	}
	return length
}
