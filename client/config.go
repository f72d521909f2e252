package client

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/headroom/headroom/backoff"
	"github.com/headroom/headroom/quota"
)

const (
	// defaultMaxWait outlasts an hourly window, and not a daily one.
	defaultMaxWait  = 65 * time.Minute
	defaultMaxQueue = 100_000
	defaultReserve  = 0.25
)

// A Config describes a transport. The zero value learns all it needs from responses.
type Config struct {
	// Base sends the requests. Nil means http.DefaultTransport.
	Base http.RoundTripper
	// Provider adds what the API's headers cannot tell.
	Provider Provider
	// Hosts are where Provider, Keys and the budgets apply, as "name" or
	// "name:port". Empty means every host. Limit headers are obeyed everywhere.
	Hosts []string

	// MaxWait is the most that one call waits in all. Zero means 65 minutes,
	// and a negative value that calls never wait.
	MaxWait time.Duration
	// MaxQueue is the most calls that wait on one key. Zero means 100,000.
	MaxQueue int
	// AttemptTimeout bounds each attempt until its response headers arrive. It
	// covers neither waiting for quota nor reading the body. Zero means no limit.
	AttemptTimeout time.Duration
	// Backoff says how server errors and network errors are retried.
	Backoff backoff.Policy

	// Budget caps all calls to a host together, whatever their credential.
	Budget quota.Budget
	// EachKey caps each key that Keys does not list.
	EachKey quota.Budget
	// Keys gives credentials their names, accounts and budgets.
	Keys []Key
	// KeyName returns the name of a request's key, for tokens that rotate. If
	// it is nil or returns "", the request's credential identifies the key.
	KeyName func(*http.Request) string
	// Counter names the counter that a request draws on, such as its model,
	// where the server keeps several. If it is nil or returns "", that is learned.
	Counter func(*http.Request) string

	// Store shares counts and budgets with other processes and later runs. Nil
	// keeps them in memory.
	Store quota.Store

	// Logger logs each event. Nil is silent.
	Logger *slog.Logger
	// OnEvent is called with each event, from many goroutines and outside any lock.
	OnEvent func(Event)
}

// validate returns an error that names the first field with an impossible value.
func (c *Config) validate() error {
	switch {
	case c.MaxQueue < 0:
		return fmt.Errorf("MaxQueue is %d: want a positive number, or zero for the default", c.MaxQueue)
	case c.AttemptTimeout < 0:
		return fmt.Errorf("AttemptTimeout is %v: want a positive duration, or zero for no limit", c.AttemptTimeout)
	}
	for i, host := range c.Hosts {
		if u, err := url.Parse("//" + host); err != nil || u.Host != host || u.Hostname() == "" || strings.Contains(host, "*") {
			// Not quoted: a URL given by mistake may hold a secret.
			return fmt.Errorf(`Hosts[%d] is not a host: want "name" or "name:port", with no scheme, path or wildcard`, i)
		}
	}
	return errors.Join(
		within("Provider", c.Provider.validate()),
		within("Backoff", c.Backoff.Validate()),
		within("Budget", c.Budget.Validate()),
		within("EachKey", c.EachKey.Validate()),
		validateKeys(c.Keys),
	)
}

// within puts the name of a field before an error that names one inside it.
func within(field string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s.%w", field, err)
}

// covers reports whether the provider, keys and budgets apply to u's host.
func (c *Config) covers(u *url.URL) bool {
	for _, host := range c.Hosts {
		// Counts are kept without a default port, so it cannot tell hosts apart here.
		bare := strings.TrimSuffix(strings.TrimSuffix(host, ":443"), ":80")
		if strings.EqualFold(host, u.Hostname()) || strings.EqualFold(bare, hostOf(u)) {
			return true
		}
	}
	return len(c.Hosts) == 0
}

// hostOf returns u's host in the one spelling that counts are kept under.
func hostOf(u *url.URL) string {
	defaultPort := ":443"
	if u.Scheme == "http" {
		defaultPort = ":80"
	}
	return strings.ToLower(strings.TrimSuffix(u.Host, defaultPort))
}
