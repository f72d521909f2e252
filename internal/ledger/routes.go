package ledger

import (
	"fmt"
	"strings"

	"github.com/headroom/headroom/quota"
)

// A Route identifies requests that very likely draw on the same counter. It is
// a hash, so that no path is ever stored.
type Route struct {
	// Exact is the method and the path, with ids collapsed.
	Exact uint32
	// Family is the method and the first word of the path.
	Family uint32
}

// NewRoute returns the route of a request. A segment with a digit in it is
// taken for an id or a version.
func NewRoute(method, path string) Route {
	const offset, prime = 2166136261, 16777619 // FNV-1a, which every process agrees on
	hash := uint32(offset)
	for i := range len(method) {
		hash = (hash ^ uint32(method[i])) * prime
	}
	var family uint32
	for start := 0; start < len(path); {
		hash = (hash ^ '/') * prime
		word, isID, end := hash, false, start
		for ; end < len(path) && path[end] != '/'; end++ {
			word, isID = (word^uint32(path[end]))*prime, isID || path[end]-'0' <= 9
		}
		if segment := path[start:end]; !isID {
			hash = word
			if family == 0 && segment != "" && segment != "api" && segment != "rest" {
				family = ^hash
			}
		}
		start = end + 1
	}
	return Route{Exact: hash, Family: family}
}

const (
	// unmapped is the only counter until a host shows that it keeps several.
	// From then on it has no count, so the routes not yet mapped probe on it.
	unmapped = ""
	// uncounted is the counter of routes whose replies carry no count.
	uncounted = "uncounted"

	maxRoutes = 1024
	// Paths hold names as well as ids, so routes never stop being new. After
	// this many new ones in a row agree, a family, or the whole host, is
	// expected to go on agreeing.
	familyRun = 3
	hostRun   = 16
	wholeHost = 1 // its place in the table
)

// Routes says which counter each route, family and the whole host draws on.
type Routes map[uint32]Mapping

// A Mapping is a counter, and how many new routes in a row drew on it.
type Mapping struct {
	Counter string `json:"counter"`
	Run     int    `json:"run,omitzero"`
}

func (rs Routes) lookup(r Route) string {
	if rs == nil {
		return unmapped
	}
	if m, ok := rs[r.Exact]; ok {
		return m.Counter
	}
	family, known := rs[r.Family]
	if family.Run >= familyRun {
		return family.Counter
	}
	if host := rs[wholeHost]; host.Run >= hostRun && (!known || family.Counter == host.Counter) {
		return host.Counter
	}
	return unmapped
}

func (rs Routes) learn(r Route, counter string) {
	if rs.lookup(r) == counter {
		return
	}
	for id := range rs {
		if len(rs) < maxRoutes-2 {
			break
		}
		delete(rs, id) // It costs that route one probe.
	}
	rs[r.Exact] = Mapping{Counter: counter}
	for _, id := range []uint32{r.Family, wholeHost} {
		rs[id] = Mapping{Counter: counter, Run: 1 + rs[id].Run*oneIf(rs[id].Counter == counter)}
	}
}

// attribute returns the counter that a reply describes.
func (l *Ledger) attribute(from *Counter, o *outcome) *Counter {
	split := l.Routes != nil
	switch {
	case o.ticket.stated || o.fixed || !o.answered():
		return from
	case o.Report.Counter != "":
		return l.assign(o.route, o.Report.Counter)
	case len(o.Report.Windows) == 0 || !isCount(&o.Report.Windows[0]):
		if split && from.Name == unmapped {
			return l.assign(o.route, uncounted)
		}
		return from
	case from.resembles(o.Report), !split && (len(from.Windows) == 0 || from.Route == o.route.Exact):
		return from
	}
	var limits []string
	for _, w := range o.Report.Windows {
		if isCount(&w) {
			limits = append(limits, limitName(w.Name, w.Limit.N))
		}
	}
	return l.assign(o.route, strings.Join(limits, ","))
}

// assign maps a route to the named counter. The first time, it also gives the
// counter that we had taken for the only one a name of its own.
func (l *Ledger) assign(r Route, name string) *Counter {
	if l.Routes == nil {
		l.Routes = Routes{}
		if c := l.find(unmapped); c != nil && len(c.Windows) > 0 {
			var limits []string
			for _, w := range c.Windows {
				limits = append(limits, limitName(w.Name, w.Limit))
			}
			c.Name = strings.Join(limits, ",")
			l.Routes[c.Route] = Mapping{Counter: c.Name}
		}
	}
	l.Routes.learn(r, name)
	return l.counter(name)
}

// Counters that the server does not name are named after their limits, or
// after a route if that does not tell them apart.
func limitName(window string, limit int) string {
	return strings.TrimPrefix(fmt.Sprintf("%s-limit-%d", window, limit), "-")
}

func routeName(r Route) string { return fmt.Sprintf("route-%08x", r.Exact) }

// resembles reports whether a reply shares a window with the counter, and
// agrees with it on every limit.
func (c *Counter) resembles(report *quota.Report) (shared bool) {
	for i := range report.Windows {
		said := &report.Windows[i]
		if w := c.window(said.Name); w != nil {
			if said.Limit.Known && said.Limit.N != w.Limit {
				return false
			}
			shared = true
		}
	}
	return shared
}
