package client

import (
	"context"
	"log/slog"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/quota"
)

// An EventKind says what happened.
type EventKind string

// The kinds of event.
const (
	// EventWait comes before a call waits, and again if the cause changes.
	EventWait EventKind = "wait"
	// EventWaited comes when that wait is over, however it ended.
	EventWaited EventKind = "waited"
	// EventRetry says that a call will be sent again.
	EventRetry EventKind = "retry"
	// EventRefused says that the server refused a request for a rate limit.
	EventRefused EventKind = "refused"
	// EventRejected says that a limit stopped a request from being sent.
	EventRejected EventKind = "rejected"
	// EventStoreDown says that the store is away, until EventStoreUp.
	EventStoreDown EventKind = "store-down"
	// EventStoreUp says that the store answers again.
	EventStoreUp EventKind = "store-up"
)

// An Event is something that the transport did. It holds no URL and no secret.
// Fields that do not apply to its kind are zero.
type Event struct {
	Kind EventKind
	Host string
	// Key is the key's name, and Listed is set if it is one of [Config.Keys].
	// Other keys can be any in number, which matters for metrics.
	Key    string
	Listed bool
	// Tenant is whom the call is for, and Context is the call's own, or
	// [context.Background] for an event about the store.
	Tenant  string
	Context context.Context
	// Background is set for a call marked by [Background].
	Background bool

	// Reason and Window say what the call waits for, and Until when that ends.
	// Until is zero if only the end of another call can tell.
	Reason quota.Reason
	Window string
	Until  time.Time
	// Waited is how long the wait took.
	Waited time.Duration

	// Attempt is how many times the call has been sent.
	Attempt int
	// StatusCode or Err is what led to the event.
	StatusCode int
	Err        error
}

func (c *Config) listens() bool { return c.OnEvent != nil || c.Logger != nil }

// emit completes and emits an event about the call and a wait.
func (c *call) emit(e Event, wait ledger.Wait) {
	if !c.listens() {
		return
	}
	e.Host, e.Key, e.Listed, e.Tenant = c.site.name, c.keyName(), c.who.Listed != nil, c.options.tenant
	e.Context, e.Background, e.Attempt = c.ctx, c.options.background, c.attempts
	e.Reason, e.Window, e.Until = wait.Reason, c.provider.windowName(wait), wait.Until.Std()
	c.publish(e)
}

// storeChanged says that the store is away, or with nil that it is back.
func (t *Transport) storeChanged(host string, away error) {
	e := Event{Kind: EventStoreDown, Host: host, Context: context.Background(), Err: away}
	if away == nil {
		e.Kind = EventStoreUp
	}
	t.settings.Load().publish(e)
}

func (c *Config) publish(e Event) {
	if level := e.level(); c.Logger != nil && c.Logger.Enabled(e.Context, level) {
		c.Logger.LogAttrs(e.Context, level, "headroom: "+string(e.Kind), e.attrs()...)
	}
	if c.OnEvent != nil {
		c.OnEvent(e)
	}
}

// level keeps the short waits of a busy job out of a log at the default level.
func (e *Event) level() slog.Level {
	switch {
	case e.Kind == EventStoreDown:
		return slog.LevelError
	case e.Kind == EventRefused, e.Kind == EventRejected:
		return slog.LevelWarn
	case e.Kind == EventWaited, e.Kind == EventWait && e.isRoutine():
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

func (e *Event) isRoutine() bool {
	return e.Reason == quota.ReasonProbe || e.Reason == quota.ReasonPace || e.Window == traffic.PerSecond || e.Window == traffic.Concurrent
}

func (e *Event) attrs() []slog.Attr {
	attrs := make([]slog.Attr, 0, 8)
	add := func(set bool, attr slog.Attr) {
		if set {
			attrs = append(attrs, attr)
		}
	}
	add(true, slog.String("host", e.Host))
	add(e.Key != "", slog.String("key", e.Key))
	add(e.Tenant != "", slog.String("tenant", e.Tenant))
	add(e.Background, slog.Bool("background", true))
	add(e.Reason != "", slog.String("reason", string(e.Reason)))
	add(e.Window != "", slog.String("window", e.Window))
	add(!e.Until.IsZero(), slog.Time("until", e.Until))
	add(e.Kind == EventWaited, slog.Duration("waited", e.Waited))
	add(e.Attempt > 0, slog.Int("attempt", e.Attempt))
	add(e.StatusCode != 0, slog.Int("status", e.StatusCode))
	add(e.Err != nil, slog.Any("error", e.Err))
	return attrs
}
