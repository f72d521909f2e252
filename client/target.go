package client

import (
	"cmp"
	"hash/maphash"
	"net/http"

	"github.com/headroom/headroom/internal/ledger"
)

// A target is what follows from where a request goes.
type target struct {
	route ledger.Route
	// host is a hash of the host, and covered is set when Config.Hosts includes it.
	host    uint64
	covered bool
}

// A lastTarget is a target and what it was worked out from. The next request is
// nearly always for the same host, and in a batch job for the same path.
type lastTarget struct {
	target
	method, scheme, hostName, path string
}

func (t *Transport) targetOf(req *http.Request) target {
	last := t.targets.Get().(*lastTarget)
	u, method := req.URL, cmp.Or(req.Method, http.MethodGet)
	if last.method == "" || u.Host != last.hostName || u.Scheme != last.scheme {
		last.scheme, last.hostName = u.Scheme, u.Host
		last.host, last.covered = maphash.String(t.directory.seed, hostOf(u)), t.config.covers(u)
	}
	if u.Path != last.path || method != last.method {
		last.method, last.path, last.route = method, u.Path, ledger.NewRoute(method, u.Path)
	}
	found := last.target
	t.targets.Put(last)
	return found
}
