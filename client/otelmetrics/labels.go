package otelmetrics

import (
	"strings"
	"sync"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
)

const (
	// maxHosts is more APIs than one program calls on purpose. Redirects and
	// addresses from its users can bring any number.
	maxHosts = 32
	// maxWindows, for each host, leaves room for a few windows on each of
	// several counters. A server that names a counter for each route has no end.
	maxWindows = 32
	// maxName fits the longest DNS name with a port.
	maxName = 260

	// The brackets keep these apart from real names.
	other    = "(other)"
	unlisted = "(unlisted)"
)

// An owner is the labels that say whose calls these are.
type owner struct{ host, key string }

func (o owner) attributes(more ...attribute.KeyValue) attribute.Set {
	return attribute.NewSet(append(more, attribute.String("host", o.host), attribute.String("key", o.key))...)
}

// A window is the labels that a server chooses.
type window struct{ counter, name string }

// A labeler maps names from outside to a bounded set of labels. A name that it
// has let through is never dropped: to a metrics store, a series that replaces
// another is one more.
type labeler struct {
	mu sync.Mutex
	// hosts has the windows of each host, so that one server's names cannot
	// crowd out another's.
	hosts map[string]map[window]bool
	room  int
}

func newLabeler(configured []string) *labeler {
	l := &labeler{hosts: map[string]map[window]bool{other: {}}, room: maxHosts}
	for _, host := range configured {
		l.hosts[strings.TrimSuffix(strings.ToLower(host), ":443")] = map[window]bool{}
	}
	return l
}

func (l *labeler) owner(host, key string, listed bool) owner {
	if !listed {
		key = unlisted
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hosts[host] == nil {
		if l.room == 0 || !isLabel(host) {
			return owner{other, key}
		}
		l.room--
		l.hosts[host] = map[window]bool{}
	}
	return owner{host, key}
}

func (l *labeler) window(o owner, w window) window {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.hosts[o.host]; !known[w] {
		if len(known) == maxWindows || !isLabel(w.counter) || !isLabel(w.name) {
			return window{other, other}
		}
		known[w] = true
	}
	return w
}

// isLabel reports whether name is safe to export. One that is not UTF-8 can fail
// a whole scrape.
func isLabel(name string) bool { return len(name) <= maxName && utf8.ValidString(name) }
