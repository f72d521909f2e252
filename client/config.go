package client

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/headroom/headroom/backoff"
	"github.com/headroom/headroom/internal/hostname"
	"github.com/headroom/headroom/quota"
)

const (
	// defaultMaxWait outlasts an hourly window and the queue behind it, and not a daily one.
	defaultMaxWait  = 75 * time.Minute
	defaultMaxQueue = 100_000
	defaultReserve  = 0.25
)

// A Config describes a transport. The zero value learns all it needs from responses.
type Config struct {
	// Base sends the requests. Nil means http.DefaultTransport.
	Base http.RoundTripper
	// Provider adds what the API's headers cannot tell. If it is zero, a known
	// host gets its preset; [NoPreset] turns that off.
	Provider Provider
	// Presets are your own, which are tried before the built-in ones.
	Presets []Provider
	// Hosts are where Provider, Keys and the budgets apply, as "name" or
	// "name:port". Empty means every host. Other hosts still have their limit
	// headers read, and still get their own presets.
	Hosts []string

	// MaxWait is the most that one call waits in all, backoffs included. Zero means
	// 75 minutes, and a negative value that calls never wait.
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
	// EachTenant caps each tenant that [WithTenant] names, whatever its keys.
	EachTenant quota.Budget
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
	// Offline is what this process may spend on each host while the store is away,
	// on calls that a budget covers. If it is zero, they wait for the store. Each
	// process has its own, so a fleet can pass a budget by their sum.
	Offline quota.Budget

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
		if !hostname.IsValid(host) {
			// Not quoted: a URL given by mistake may hold a secret.
			return fmt.Errorf(`Hosts[%d] is not a host: want "name" or "name:port", with no scheme, path or wildcard`, i)
		}
	}
	for i, p := range c.Presets {
		if len(p.Hosts) == 0 && p.Header == "" {
			return fmt.Errorf("Presets[%d] has neither Hosts nor Header, so no host could get it", i)
		}
		if err := p.validate(); err != nil {
			return within(fmt.Sprintf("Presets[%d]", i), err)
		}
	}
	return errors.Join(
		within("Provider", c.Provider.validate()),
		within("Backoff", c.Backoff.Validate()),
		within("Budget", c.Budget.Validate()),
		within("EachKey", c.EachKey.Validate()),
		within("EachTenant", c.EachTenant.Validate()),
		within("Offline", c.Offline.Validate()),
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

// covers reports whether the provider, keys and budgets apply to a host.
func (c *Config) covers(name string) bool {
	return len(c.Hosts) == 0 || hostname.Matches(c.Hosts, name)
}
