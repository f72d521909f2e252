package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom/client"
)

const (
	// headerTimeout and idleTimeout free the connections of callers that are gone.
	// A call itself has no limit: it can wait an hour, and stream for longer.
	headerTimeout = 30 * time.Second
	idleTimeout   = 10 * time.Minute
	// lastCall is how long calls go on waiting once the proxy is told to stop. It
	// lets a short queue empty, well within the ten seconds that Docker allows.
	lastCall = 3 * time.Second
)

var errStopping = errors.New("the proxy is stopping, and the call was still waiting for its turn")

// Serve answers calls on one listener, and for status and metrics on the other,
// until ctx ends. It returns once the calls that were sent have finished.
func (p *Proxy) Serve(ctx context.Context, calls, status net.Listener) error {
	defer p.transport.CloseIdleConnections()
	group, ctx := errgroup.WithContext(ctx)
	serve := func(listener net.Listener, handler http.Handler) *http.Server {
		server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, ErrorLog: p.errorLog}
		group.Go(func() error {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		return server
	}
	callServer, statusServer := serve(calls, p), serve(status, p.StatusHandler())
	group.Go(func() error {
		<-ctx.Done()
		p.log.Info("stopping once the calls in flight have finished")
		defer time.AfterFunc(lastCall, p.close).Stop()
		return errors.Join(callServer.Shutdown(context.WithoutCancel(ctx)), statusServer.Close())
	})
	return group.Wait()
}

// An interrupter ends a call while it waits, and never once it is on its way to
// the API, where a write may be taking effect. Only the call's goroutine uses it.
type interrupter struct {
	cancel context.CancelCauseFunc
	disarm func() bool
}

type interrupterKey struct{}

func interruptible(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	return context.WithValue(ctx, interrupterKey{}, &interrupter{cancel: cancel}), func() { cancel(nil) }
}

// watchWaits arms a call's interrupter for as long as it waits.
func (p *Proxy) watchWaits(e client.Event) {
	if e.Kind != client.EventWait && e.Kind != client.EventWaited {
		return
	}
	call := e.Context.Value(interrupterKey{}).(*interrupter)
	if call.disarm != nil && !call.disarm() {
		call.cancel(errStopping) // It has gone off, but might take effect only after the send.
	}
	call.disarm = nil
	if e.Kind == client.EventWait {
		call.disarm = context.AfterFunc(p.closed, func() { call.cancel(errStopping) })
	}
}
