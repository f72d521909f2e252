package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// A Transport is an http.RoundTripper that stays within rate limits. It is safe
// for concurrent use, and there is nothing to close. Share one: separate
// transports see each other only through a [Config.Store].
type Transport struct {
	// These are pointers so that printing a Transport shows no secret.
	config    *Config
	directory *directory
	scheduler *scheduler
	// Each step borrows its scratch space, so a call in flight holds none.
	targets, waiters, reports sync.Pool
}

// New returns an HTTP client that uses [NewTransport]. It has no Timeout, since
// that would include the time spent waiting for quota.
func New(config Config) (*http.Client, error) {
	t, err := NewTransport(config)
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: t}, nil
}

// NewTransport returns a transport, or an error that names the invalid field.
func NewTransport(config Config) (*Transport, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("headroom: invalid Config: %w", err)
	}
	if config.Base == nil {
		config.Base = http.DefaultTransport
	}
	config.MaxWait = cmp.Or(config.MaxWait, defaultMaxWait)
	config.MaxQueue = cmp.Or(config.MaxQueue, defaultMaxQueue)
	config.Hosts, config.Keys = slices.Clone(config.Hosts), slices.Clone(config.Keys)
	config.Provider.Lanes = slices.Clone(config.Provider.Lanes)
	config.Backoff.Statuses = slices.Clone(config.Backoff.Statuses)

	t := &Transport{config: &config, directory: newDirectory(config.Keys), scheduler: newScheduler(&config)}
	t.targets.New = func() any { return new(lastTarget) }
	t.waiters.New = func() any { return new(waiter) }
	t.reports.New = func() any { return new(quota.Report) }
	return t, nil
}

// A call is one request on its way through the transport. It goes through five
// steps, each in the file of its name: identify, admit, send, observe, decide.
// A retry repeats the last four.
type call struct {
	*Transport
	req      *http.Request
	ctx      context.Context
	options  *options
	provider *Provider

	// The latest attempt. unsettled is set from when it is let through until its reply is entered.
	attempt
	unsettled bool
	reply     ledger.Reply
	aftermath aftermath

	// resp and err are what the caller gets if nothing more is sent.
	resp *http.Response
	err  error

	attempts, failures int
	waited             time.Duration
	// pause is the wait before the next attempt, if again is set.
	again bool
	pause time.Duration
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	c := call{Transport: t, req: req}
	defer c.finish()
	if err := c.identify(); err != nil {
		return nil, err
	}
	c.try()
	if c.again {
		c.retry()
	}
	resp := c.resp
	c.resp = nil
	return resp, c.err
}

// try sends the request once, if it is admitted.
func (c *call) try() {
	c.again = false
	if err := c.admit(); err != nil {
		c.giveUp(err)
		return
	}
	c.send()
	c.observe()
	c.decide()
	c.reports.Put(c.reply.Report)
}

// finish frees whatever the call still holds, which after a panic can be anything.
func (c *call) finish() {
	if c.unsettled {
		c.scheduler.settleLost(&c.attempt)
	}
	if c.attempts == 0 && c.req.Body != nil {
		c.req.Body.Close()
	}
	c.discard()
}

// CloseIdleConnections closes those of the base transport.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.config.Base.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}
