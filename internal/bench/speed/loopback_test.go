package speed_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/headroom/headroom/internal/bench"
)

func BenchmarkLoopback(b *testing.B) {
	tables(b, func() {
		loopback(b, 1)
		loopback(b, 2)
	})
}

// loopback compares throughput over HTTP/1.1 in the clear or HTTP/2 with TLS.
// The server shares the process, and so the cores.
func loopback(b *testing.B, version int) {
	var current atomic.Pointer[api]
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.ProtoMajor != version {
			http.Error(w, req.Proto, http.StatusHTTPVersionNotSupported)
			return
		}
		r := current.Load().nextReply()
		defer r.Close()
		maps.Copy(w.Header(), r.header)
		w.Header().Set(trio.counter, r.count[0]) // The reply's own slice is used again.
		_, _ = w.Write(payload)                  // The caller reports a failure.
	}))
	if server.EnableHTTP2 = version == 2; server.EnableHTTP2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	defer server.Close()
	base := server.Client().Transport.(*http.Transport)
	base.MaxIdleConnsPerHost = manyCallers
	current.Store(newAPI(trio, 1))
	run(b, "connecting", load{origin: server.URL}.through(base), 1) // So HTTP/2 dials once.

	var subjects []subject
	for _, c := range everyone {
		subjects = append(subjects, subject{c.Name, func() []caller {
			current.Store(newAPI(trio, 1))
			return load{callers: manyCallers, origin: server.URL}.through(c.Over(base))
		}})
	}
	throughput(b, fmt.Sprintf("HTTP/%d on loopback, 64 callers", version), subjects)
}

// throughput prints each subject's calls a second, and as a multiple of the first's.
func throughput(b *testing.B, title string, subjects []subject) {
	costs := measure(b, longRound, subjects)
	table := bench.NewTable(title, "|best calls/s|ratio|median calls/s|ratio")
	for i, c := range costs {
		table.Row("%s|%.0f|%.3f|%.0f|%.3f", subjects[i].name, 1e9/c.best, costs[0].best/c.best, 1e9/c.median, costs[0].median/c.median)
	}
	table.Print()
}
