package quota

import "net/http"

// readTrio is a shortcut for the commonest response of all: a success with one
// Limit, one Remaining and one Reset, each a bare number, and nothing else about
// limits. Such a response has nothing to reconcile. It reports whether this was one.
func (p *parser) readTrio(r *Report, fields []*field, status int) bool {
	var values [roleReset + 1]decimal
	var seen [roleReset + 1]*field
	for _, f := range fields {
		if f.role == roleDate {
			continue
		}
		if f.role > roleReset || seen[f.role] != nil || len(f.lines) > 1 || f.group != fields[len(fields)-1].group {
			return false
		}
		d, params, ok := cutDecimal(f.lines[0])
		if !ok || params != "" {
			return false
		}
		values[f.role], seen[f.role] = d, f
	}
	limit, left, reset := values[roleLimit].whole, values[roleRemaining].whole, seen[roleReset]
	if status >= http.StatusBadRequest || reset == nil || seen[roleRemaining] == nil || limit == 0 || limit > maxCount || left > limit {
		return false
	}
	delay := p.clock.readNumber(values[roleReset], reset.millis)
	if !delay.Known {
		return false
	}
	r.Windows = append(r.Windows, Window{
		Name: reset.name, Unit: reset.unit, Length: reset.length, Reset: delay,
		Limit: Count{N: int(limit), Known: true}, Remaining: Count{N: int(left), Known: true},
	})
	return true
}
