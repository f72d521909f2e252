package client

import (
	"context"
	"time"

	"github.com/headroom/headroom/internal/budget"
	"github.com/headroom/headroom/internal/gate"
)

// options are what a context says about its calls. They travel as one value,
// so that a call looks through its context once.
type options struct {
	background bool
	idempotent bool
	key        string
	lane       string
	maxWait    *time.Duration
	tenant     string
	cost       *int
	job        *budget.Job
	slot       *gate.Slot
}

type optionsKey struct{}

var noOptions options

func optionsOf(ctx context.Context) *options {
	if o, ok := ctx.Value(optionsKey{}).(*options); ok {
		return o
	}
	return &noOptions
}

func with(ctx context.Context, set func(*options)) context.Context {
	o := *optionsOf(ctx)
	set(&o)
	return context.WithValue(ctx, optionsKey{}, &o)
}

// Background marks calls as batch work. They queue behind other calls, and
// leave them a reserve in each window, which shrinks as the reset nears.
func Background(ctx context.Context) context.Context {
	return with(ctx, func(o *options) { o.background = true })
}

// WithTenant says whom calls are for. Busy tenants share each window equally, by
// cost, and quiet ones do not wait for them. It never splits the server's count.
// The name is shown in logs and errors.
func WithTenant(ctx context.Context, name string) context.Context {
	return with(ctx, func(o *options) { o.tenant = name })
}

// WithCost states what each call draws, in the server's unit: tokens or points
// where it counts those, and otherwise requests. A budget's Cost counts it too.
// A negative cost fails the call.
func WithCost(ctx context.Context, n int) context.Context {
	return with(ctx, func(o *options) { o.cost = &n })
}

// WithLane puts calls in one of the provider's lanes. A call fails if there is
// no lane of that name.
func WithLane(ctx context.Context, name string) context.Context {
	return with(ctx, func(o *options) { o.lane = name })
}

// WithKey counts calls under the named key, for tokens that rotate. The name is
// shown in logs and errors. It need not be one of [Config.Keys], but if it is
// not, a call that carries a listed secret still counts under that key.
// Names that carry one credential share its count, and each has its own budget.
// To say whom a call is for, use [WithTenant].
func WithKey(ctx context.Context, name string) context.Context {
	return with(ctx, func(o *options) { o.key = name })
}

// WithMaxWait sets the most that each call waits in all, in place of
// [Config.MaxWait]. With zero or less, calls never wait.
func WithMaxWait(ctx context.Context, d time.Duration) context.Context {
	return with(ctx, func(o *options) { o.maxWait = &d })
}

// Idempotent says that calls can safely take effect twice, so that a POST or
// PATCH is retried as a GET is.
func Idempotent(ctx context.Context) context.Context {
	return with(ctx, func(o *options) { o.idempotent = true })
}

// WithMaxRequests caps a job: all calls under the returned context together send
// at most n requests, retries included. Further calls fail with a
// *quota.LimitError. Caps can be nested.
func WithMaxRequests(ctx context.Context, n int) context.Context {
	return with(ctx, func(o *options) { o.job = budget.NewJob(n, o.job) })
}
