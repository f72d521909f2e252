package client

import (
	"cmp"
	"slices"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// wholeHost is the key name under which Config.Budget is shown.
const wholeHost = "*"

// A Status is where one key stands on one host.
type Status struct {
	Host string
	// Key is the key's name, or "*" for the host's [Config.Budget].
	Key     string
	Account string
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
	// Budget is set if the window is our own.
	Budget bool
	// Remaining is the server's last count, which calls in flight may have
	// lowered since. It is unknown once the window is over.
	Limit, Remaining quota.Count
	// Reset is when calls resume if the window is spent; zero if unknown.
	Reset time.Time
}

// Status returns the keys in use, sorted by host and name. With a store, it shows
// what this process last read there.
func (t *Transport) Status() []Status {
	all := t.scheduler.status()
	slices.SortFunc(all, func(a, b Status) int { return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Key, b.Key)) })
	return all
}

// status locks.
func (s *scheduler) status() []Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]Status, 0, len(s.keys))
	totals := map[*host]*Status{}
	s.eachKey(func(_ uint64, k *key, now ledger.Time) {
		status := k.status(now)
		all = append(all, status)
		if h := k.host; h.budget != nil {
			if totals[h] == nil {
				windows := h.windows(nil, h.record.BudgetBalances(now+h.skew, h.budget), true)
				totals[h] = &Status{Host: h.name, Key: wholeHost, Listed: true, Windows: windows}
			}
			totals[h].InFlight += status.InFlight
			totals[h].Waiting += status.Waiting
		}
	})
	for _, total := range totals {
		all = append(all, *total)
	}
	return all
}

func (k *key) status(now ledger.Time) Status {
	h := k.host
	status := Status{Host: h.name, Key: k.name, InFlight: int(k.flying), Waiting: int(k.waiting)}
	if k.listed != nil {
		status.Listed, status.Account = true, k.listed.Account
	}
	status.Windows = h.windows(nil, k.records[ledger.Account].Balances(now+h.skew), false)
	if own := k.records[ledger.Key]; own != nil {
		status.Windows = h.windows(status.Windows, own.BudgetBalances(now+h.skew, k.budget()), true)
	}
	return status
}

func (h *host) windows(all []WindowStatus, balances []ledger.Balance, budget bool) []WindowStatus {
	all = slices.Grow(all, len(balances))
	for _, b := range balances {
		all = append(all, WindowStatus{
			Counter: b.Counter, Name: cmp.Or(b.Window, h.provider.Window), Budget: budget,
			Limit: b.Limit, Remaining: b.Remaining, Reset: h.local(b.Reset).Std(),
		})
	}
	return all
}
