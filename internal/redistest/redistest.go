// Package redistest starts Redis servers on loopback for tests, and stops them
// when the test ends.
//
// It runs the redis-server on PATH. Without one, [Start] uses miniredis, and a
// test that needs the real server is skipped with the reason. Set
// HEADROOM_REQUIRE_REDIS=1 to make a missing redis-server a failure instead.
package redistest

import (
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
)

const (
	program  = "redis-server"
	loopback = "127.0.0.1"
	// patience is how long a server may take to get ready on a busy machine.
	patience = 30 * time.Second
	// tick is the pace of polling, and of miniredis's expiry.
	tick = 10 * time.Millisecond
)

// A Server is one Redis server that keeps nothing on disk. Its methods are for
// the test's own goroutine.
type Server struct {
	// Addr is the server's host and port, which a restart does not change.
	Addr string

	tb     testing.TB
	launch func() (stop func())
	stop   func() // nil while stopped
}

// Start starts a real server if there is one, and miniredis otherwise.
func Start(tb testing.TB) *Server {
	tb.Helper()
	if !haveReal(tb) {
		tb.Log(program + " is not on PATH: using miniredis")
		return StartMini(tb)
	}
	return StartReal(tb)
}

// StartMini starts miniredis, with keys that expire in real time.
func StartMini(tb testing.TB) *Server {
	tb.Helper()
	port := freePort(tb)
	return newServer(tb, port, func() func() {
		mini := miniredis.NewMiniRedis()
		if err := mini.StartAddr(net.JoinHostPort(loopback, port)); err != nil {
			tb.Fatalf("starting miniredis: %v", err)
		}
		stopped := make(chan struct{})
		go func() {
			for {
				select {
				case <-time.After(tick):
					mini.FastForward(tick)
				case <-stopped:
					return
				}
			}
		}()
		return func() { close(stopped); mini.Close() }
	})
}

func newServer(tb testing.TB, port string, launch func() (stop func())) *Server {
	s := &Server{Addr: net.JoinHostPort(loopback, port), tb: tb, launch: launch}
	s.Restart()
	tb.Cleanup(s.Stop)
	return s
}

// URL returns the server's address in the form that [redis.ParseURL] reads.
func (s *Server) URL() string { return "redis://" + s.Addr }

// Client returns a new client with default options, closed when the test ends.
func (s *Server) Client() redis.UniversalClient {
	return closeLater(s.tb, redis.NewClient(&redis.Options{Addr: s.Addr}))
}

// Stop kills the server, if it is running.
func (s *Server) Stop() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

// Restart stops the server and starts it again, empty, on the same port.
func (s *Server) Restart() {
	s.Stop()
	s.stop = s.launch()
}

func haveReal(tb testing.TB) bool {
	tb.Helper()
	_, err := exec.LookPath(program)
	if err != nil && os.Getenv("HEADROOM_REQUIRE_REDIS") == "1" {
		tb.Fatalf("HEADROOM_REQUIRE_REDIS=1 needs the real server: %v", err)
	}
	return err == nil
}

// freePort picks one below the range that the system hands out, where any connection
// could take it before the server starts, or during a restart.
func freePort(tb testing.TB) (port string) {
	tb.Helper()
	const first, count = 10_000, 22_000
	await(tb, "a free port", func() (bool, string) {
		port = strconv.Itoa(first + rand.N(count))
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, port))
		if err != nil {
			return false, err.Error()
		}
		return listener.Close() == nil, ""
	})
	return port
}

func closeLater(tb testing.TB, client redis.UniversalClient) redis.UniversalClient {
	tb.Cleanup(func() { _ = client.Close() })
	return client
}

// await polls until ready says so. Its text explains a failure.
func await(tb testing.TB, what string, ready func() (ok bool, text string)) {
	tb.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(tick) {
		ok, text := ready()
		if ok {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("waited %v for %s:\n%s", patience, what, text)
		}
	}
}
