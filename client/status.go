package client

import (
	"cmp"
	"slices"
	"time"

	"github.com/headroom/headroom/internal/gate"
	"github.com/headroom/headroom/internal/keyring"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// wholeHost is the key name under which Config.Budget is shown.
const wholeHost = "*"

// A Status is where one key, or one tenant, stands on one host.
type Status struct {
	Host string
	// Provider is the name of the host's provider or preset, if it has one.
	Provider string
	// Key is the key's name, or "*" for the host's [Config.Budget]. It is empty
	// for a tenant, whose windows are those of [Config.EachTenant].
	Key, Account, Tenant string
	// Listed is set for "*" and for the keys of [Config.Keys].
	Listed bool
	// InFlight and Waiting count this process's calls. A held slot is in flight.
	InFlight, Waiting int
	Windows           []WindowStatus
}

// A WindowStatus is what is left in one of the server's windows, or of a budget.
type WindowStatus struct {
	// Counter is empty unless the server keeps several.
	Counter string
	Name    string
	// Budget is set if the window is one of a [quota.Budget], and not the server's.
	Budget bool
	// Remaining is the server's last count, which calls in flight may have
	// lowered since. It is unknown once the window is over.
	Limit, Remaining quota.Count
	// Reset is when calls resume if the window is spent; zero if unknown.
	Reset time.Time
}

// Status returns the keys and tenants in use, sorted by host, tenant and key. With
// a store, it shows what this process last read there. It visits every key, so poll
// it and do not call it for each request.
func (t *Transport) Status() []Status {
	byHost := map[string]*terms{}
	termsOn := func(host string) *terms {
		if byHost[host] == nil {
			byHost[host] = t.termsOn(t.siteNamed(host))
		}
		return byHost[host]
	}
	listedAs := func(host, key string, listed bool) *keyring.Key {
		if !listed {
			return nil
		}
		return termsOn(host).keys.Named(key)
	}
	found := t.gate.Status(func(host, key string, listed bool) (*gate.Policy, *quota.Budget) {
		return &termsOn(host).policy, termsOn(host).shareFor(listedAs(host, key, listed)).Budget
	})
	all := make([]Status, len(found))
	for i, s := range found {
		p := termsOn(s.Host).provider
		all[i] = Status{Host: s.Host, Provider: p.Name, Key: s.Key, Tenant: s.Tenant, Listed: s.Listed, InFlight: s.InFlight, Waiting: s.Waiting}
		all[i].Windows = p.appendWindows(p.appendWindows(nil, s.Server, false), s.Budget, true)
		if k := listedAs(s.Host, s.Key, s.Listed); k != nil {
			all[i].Account = k.Account
		} else if s.Key == "" && s.Tenant == "" {
			all[i].Key, all[i].Listed = wholeHost, true
		}
	}
	slices.SortFunc(all, func(a, b Status) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Key, b.Key))
	})
	return all
}

func (p *Provider) appendWindows(all []WindowStatus, balances []ledger.Balance, budget bool) []WindowStatus {
	for _, b := range balances {
		all = append(all, WindowStatus{
			Counter: b.Counter, Name: cmp.Or(b.Window, p.Window), Budget: budget,
			Limit: b.Limit, Remaining: b.Remaining, Reset: b.Reset.Std(),
		})
	}
	return all
}
