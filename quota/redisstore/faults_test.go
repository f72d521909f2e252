package redisstore_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/internal/storetest"
	"github.com/headroom/headroom/quota/redisstore"
)

func TestNilClientIsAnError(t *testing.T) {
	err := storetest.Count(t.Context(), redisstore.New(nil, redisstore.Config{}), 0)
	if err == nil || !strings.Contains(err.Error(), "client is nil") {
		t.Errorf("got %v", err)
	}
}

func TestRestartIsNotHiddenByTheCache(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *redistest.Server{
		"miniredis": redistest.StartMini,
		"redis":     redistest.StartReal,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			store := open(server)
			count(t, store)
			server.Stop()
			if err := storetest.Count(t.Context(), store, 0); err == nil {
				t.Error("an update succeeded with the server stopped")
			}
			server.Restart()
			if got := storetest.Get(t, store, "count"); got != nil {
				t.Errorf("read %q from an empty server", got)
			}
		})
	}
}

func TestFollowsASentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartSentinel(t)
	store := open(sentinel)
	count(t, store)
	sentinel.Failover()
	count(t, store)
	storetest.ExpectCount(t, store, 2)
}

// The slots move as when a replica takes over: the old master redirects nobody.
func TestFollowsAClusterFailover(t *testing.T) {
	t.Parallel()
	old, promoted := redistest.Start(t), redistest.Start(t)
	var master atomic.Pointer[redistest.Server]
	master.Store(old)
	client := redis.NewClusterClient(&redis.ClusterOptions{
		ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) {
			return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: master.Load().Addr}}}}, nil
		},
	})
	defer client.Close()
	store := redisstore.New(client, redisstore.Config{})
	count(t, store)

	old.Stop()
	master.Store(promoted)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	for storetest.Count(ctx, store, 0) != nil && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	storetest.ExpectCount(t, open(promoted), 1)
}

// A faultyConn breaks when a reply has arrived, if it finds a fault to run.
type faultyConn struct {
	net.Conn
	fault  *atomic.Pointer[func() error]
	broken error
}

func (c *faultyConn) Read(p []byte) (int, error) {
	if c.broken != nil {
		return 0, c.broken
	}
	n, err := c.Conn.Read(p)
	if fault := c.fault.Swap(nil); fault != nil {
		c.broken = (*fault)()
		return 0, c.broken
	}
	return n, err
}

// countWithFault makes an update whose reply meets fault, and checks that it
// was not applied twice.
func countWithFault(ctx context.Context, t *testing.T, fault func() error) error {
	t.Helper()
	server := redistest.Start(t)
	var next atomic.Pointer[func() error]
	client := redis.NewClient(&redis.Options{
		Addr: server.Addr,
		Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			return &faultyConn{Conn: conn, fault: &next}, err
		},
	})
	defer client.Close()
	store := redisstore.New(client, redisstore.Config{})
	count(t, store)

	next.Store(&fault)
	err := storetest.Count(ctx, store, 0)
	// One means that a stall outdated the guessed time, so that nothing was written.
	if got := string(storetest.Get(t, open(server), "count")); got != "2" && got != "1" {
		t.Errorf("the count is %s after two updates", got)
	}
	return err
}

func TestLostReplyIsNotAppliedTwice(t *testing.T) {
	if err := countWithFault(t.Context(), t, func() error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want the connection's error", err)
	}
}

func TestGivesUpOnASilentServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var timedOut atomic.Bool
	err := countWithFault(ctx, t, func() error {
		cancel()
		select {
		case <-t.Context().Done():
		case <-time.After(10 * time.Second):
			timedOut.Store(true)
		}
		return io.EOF
	})
	if !errors.Is(err, context.Canceled) || timedOut.Load() {
		t.Errorf("got %v, want the context's error without waiting for the reply", err)
	}
}

func TestDeadlineEndsTheWaitForASilentServer(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"connected", "connecting"} {
		server := redistest.StartReal(t)
		// With no timeouts of the client's own, only the deadline can end the wait.
		client := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: -1})
		store := redisstore.New(client, redisstore.Config{})
		if state == "connected" {
			count(t, store)
		}
		server.Client().ClientPause(t.Context(), 20*time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		start := time.Now()
		err := storetest.Count(ctx, store, 0)
		if waited := time.Since(start); !errors.Is(err, context.DeadlineExceeded) || waited > 10*time.Second {
			t.Errorf("%s: got %v after %v, want the context's error at its deadline", state, err, waited)
		}
		cancel()
		client.Close()
	}
}
