package client

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/internal/credential"
	"github.com/headroom/headroom/internal/gate"
	"github.com/headroom/headroom/internal/keyring"
	"github.com/headroom/headroom/internal/ledger"
)

// A Transport is an http.RoundTripper that stays within rate limits. It is safe
// for concurrent use, and there is nothing to close. Share one: separate
// transports see each other only through a [Config.Store].
type Transport struct {
	// settings is a pointer, so that printing a Transport shows no secret.
	settings      atomic.Pointer[settings]
	reconfiguring sync.Mutex

	gate   *gate.Gate
	sites  sites
	finder credential.Finder
	// readers are borrowed for each reply, so a call in flight holds none.
	readers sync.Pool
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
	t := new(Transport)
	t.settings.Store(newSettings(config))
	t.gate = gate.New(config.Store, t.storeChanged)
	t.readers.New = func() any { return new(reader) }
	return t, nil
}

// A call is one request on its way through the transport. It goes through five
// steps, each in the file of its name: identify, admit, send, observe, decide.
// A retry repeats the last four.
type call struct {
	*Transport
	*terms
	req     *http.Request
	ctx     context.Context
	options *options
	who     keyring.Identity

	// The latest attempt. unrecorded is set from when it is let through until its reply is recorded.
	attempt    gate.Attempt
	unrecorded bool
	reply      ledger.Reply
	obstacle   gate.Obstacle
	// told is the wait that it is in, if anyone listens.
	told *toldWait

	// resp and err are what the caller gets if nothing more is sent.
	resp       *http.Response
	err        error
	wasRefusal bool

	attempts, failures int
	// It has waited so long, of which an outage has held it so long beyond its backoffs.
	waited, held time.Duration
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	c := call{Transport: t, req: req}
	defer c.finish()
	if err := c.identify(); err != nil {
		return nil, err
	}
	for c.try() {
	}
	resp := c.resp
	c.resp = nil
	return resp, c.err
}

// try sends the request once, if it is admitted. If it is to be sent again, try
// sits out the pause before that and returns true.
func (c *call) try() (again bool) {
	if err := c.admit(); err != nil {
		c.giveUp(err)
		return false
	}
	c.send()
	reader := c.readers.Get().(*reader)
	c.observe(reader)
	var next decision
	if c.reply.Failed() {
		next = c.decide()
	}
	c.readers.Put(reader)
	return next.again && c.pause(next)
}

// finish frees whatever the call still holds, which after a panic can be anything.
func (c *call) finish() {
	if c.unrecorded {
		c.gate.Abandon(&c.attempt, true)
	}
	if c.attempts == 0 && c.req.Body != nil {
		c.req.Body.Close()
	}
	c.discard()
}

// CloseIdleConnections closes those of the base transport. It first gives
// [Config.Store] up to two seconds to hear of the latest replies, so call it
// before a program exits.
func (t *Transport) CloseIdleConnections() {
	t.gate.Flush()
	if base, ok := t.settings.Load().Base.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}
