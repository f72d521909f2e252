package redisstore

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// nearDeadline is how late a cancellation may be noticed when the server has
// gone silent. It covers the transport's deadline for the store.
const nearDeadline = time.Second

// send runs the script, and waits for its reply until ctx ends. go-redis by
// itself would wait for a silent server until its own read timeout.
func (s swap) send(ctx context.Context, client redis.UniversalClient) (reply, error) {
	deadline, ok := ctx.Deadline()
	if single, isSingle := client.(*redis.Client); isSingle && ok && time.Until(deadline) <= nearDeadline {
		return s.sendWithTimeout(ctx, single, deadline)
	}
	finished := make(chan *redis.Cmd, 1)
	go func() { finished <- s.run(ctx, client) }()
	select {
	case cmd := <-finished:
		return s.parse(cmd)
	case <-ctx.Done():
		return reply{}, ctx.Err()
	}
}

// sendWithTimeout leaves the waiting to the socket. Handing it to a goroutine
// costs more than half as much again as a round trip to a nearby server.
func (s swap) sendWithTimeout(ctx context.Context, client *redis.Client, deadline time.Time) (reply, error) {
	// go-redis takes a timeout of zero or less for none.
	timeout := max(time.Until(deadline), time.Nanosecond)
	if own := client.Options().ReadTimeout; own <= 0 || own > timeout {
		client = client.WithTimeout(timeout)
	}
	cmd := s.run(ctx, client)
	if cmd.Err() != nil && !time.Now().Before(deadline) {
		return reply{}, context.DeadlineExceeded
	}
	return s.parse(cmd)
}

func (s swap) run(ctx context.Context, client redis.UniversalClient) *redis.Cmd {
	cmd := runOnce(ctx, client, s.args("evalsha", swapHash))
	if redis.HasErrorPrefix(cmd.Err(), "NOSCRIPT") {
		cmd = runOnce(ctx, client, s.args("eval", swapSource))
	}
	// A Cluster client looks for a dead master's successor only as part of a
	// retry, or once a minute.
	if cluster, ok := client.(*redis.ClusterClient); ok && cmd.Err() != nil {
		cluster.ReloadState(ctx)
	}
	return cmd
}

// unrepeatable is a command that go-redis must not resend when its reply is
// lost. The second run would take the first one's write for a conflict, and the
// update would be applied again on top of it.
type unrepeatable struct{ *redis.Cmd }

func (unrepeatable) NoRetry() bool { return true }

func runOnce(ctx context.Context, client redis.UniversalClient, args []any) *redis.Cmd {
	cmd := redis.NewCmd(ctx, args...)
	cmd.SetErr(client.Process(ctx, unrepeatable{cmd}))
	return cmd
}
