package gate

import (
	"context"
	"slices"
	"time"

	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// Revise says that policies have changed, on one host or with "" on all. Each
// call that waits there gets [ErrRevised], and keeps its place in line.
func (g *Gate) Revise(hostName string) {
	g.version.Add(1)
	g.eachKey(func(_ uint64, k *key, grp *group) {
		h, now := k.account.host, g.clock.now()
		if k.waiting == 0 || hostName != "" && h.name != hostName {
			return
		}
		var all []*waiter
		barriers := (&Attempt{key: k}).barriers(grp)
		for _, r := range append(barriers[:], h.tenantBarriers(grp)...) {
			for i := 0; r != nil && i < len(r.lines); i++ {
				all = append(all, r.lines[i].Values()...)
				grp.visit(r.lines[i])
			}
		}
		slices.SortFunc(all, compareTurns)
		var last chan struct{}
		for _, w := range slices.Compact(all) { // A barrier can serve two scopes.
			w.relay = &relay{after: last, done: make(chan struct{})}
			last = w.relay.done
			w.fail(ErrRevised, now)
		}
		grp.sleep(now)
	})
}

// A relay brings revised attempts back to the gate in their order.
type relay struct{ after, done chan struct{} }

// await returns when the attempt before has come back. It may have been cancelled,
// so that is not waited for long.
func (r *relay) await(ctx context.Context, most time.Duration) {
	const patience = 100 * time.Millisecond
	if r.after != nil && most > 0 {
		select {
		case <-r.after:
		case <-ctx.Done():
		case <-time.After(min(patience, most)):
		}
	}
}

func (h *host) tenantBarriers(grp *group) (all []*barrier) {
	if grp == &h.group && h.tenants != nil && h.tenants.active > 0 {
		for _, t := range h.tenants.byName {
			all = append(all, t.budget)
		}
	}
	return all
}

// Forget drops what servers have said of the named key.
func (g *Gate) Forget(name string) {
	g.eachKey(func(_ uint64, k *key, grp *group) {
		if k.name == name {
			k.guard = ledger.Guard{}
			k.account.host.submit(grp, &Attempt{key: k, Policy: &Policy{}}, func(_ *Attempt, books *ledger.Books) {
				books.Ledgers[ledger.Account].Forget()
			})
		}
	})
}

// Flush returns once the store has heard of every reply so far, or has failed to.
func (g *Gate) Flush() {
	if g.store == nil {
		return
	}
	written := map[*host]<-chan struct{}{}
	g.eachKey(func(_ uint64, k *key, grp *group) {
		if h := k.account.host; written[h] == nil && (len(h.changes) > 0 || h.link.IsBusy()) {
			written[h] = h.hasten(h.submit(grp, &Attempt{key: k, Policy: &Policy{}}, func(*Attempt, *ledger.Books) {}))
		}
	})
	for _, done := range written {
		awaitChange(context.Background(), done)
	}
}

// A Status is where a key, a tenant or with neither a whole host stands.
type Status struct {
	Host, Key, Tenant string
	Listed            bool
	InFlight, Waiting int
	// Server has the server's windows, and Budget our own.
	Server, Budget []ledger.Balance
}

// Status lists each key, each tenant, and each host that has a budget. policyOf
// returns the policy on a host, and the budget of a key there.
func (g *Gate) Status(policyOf func(host, key string, listed bool) (*Policy, *quota.Budget)) (all []Status) {
	type hostTenant struct {
		host *host
		name string
	}
	totals, seen := map[hostTenant]int{}, map[*tenants]bool{nil: true}
	add := func(h *host, tenant string, r *barrier, budget *quota.Budget, flying, waiting int32) {
		i, ok := totals[hostTenant{h, tenant}]
		if !ok {
			i, all = len(all), append(all, Status{Host: h.name, Tenant: tenant, Budget: h.budgetBalances(r, budget)})
			totals[hostTenant{h, tenant}] = i
		}
		all[i].InFlight, all[i].Waiting = all[i].InFlight+int(flying), all[i].Waiting+int(waiting)
	}
	g.eachKey(func(_ uint64, k *key, grp *group) {
		h := k.account.host
		policy, budget := policyOf(h.name, k.name, k.listed)
		all = append(all, Status{
			Host: h.name, Key: k.name, Listed: k.listed, InFlight: int(k.flying), Waiting: int(k.waiting),
			Server: h.localize(k.account.Balances(g.clock.now() + h.skew())), Budget: h.budgetBalances(k.budget, budget),
		})
		groups := []*tenants{k.account.tenants}
		if grp == &h.group {
			groups = append(groups, h.tenants)
			if policy.Host != nil {
				add(h, "", &h.barrier, policy.Host, k.flying, k.waiting)
			}
		}
		for _, ts := range groups {
			if seen[ts] {
				continue
			}
			seen[ts] = true
			for name, t := range ts.byName {
				if name != "" {
					add(h, name, t.budget, policy.Tenant, t.flying, t.waiting)
				}
			}
		}
	})
	return all
}

func (h *host) budgetBalances(r *barrier, budget *quota.Budget) []ledger.Balance {
	if r == nil || budget == nil {
		return nil
	}
	return h.localize(r.BudgetBalances(h.gate.clock.now()+h.skew(), budget))
}

func (h *host) localize(balances []ledger.Balance) []ledger.Balance {
	for i := range balances {
		if balances[i].Reset != 0 {
			balances[i].Reset -= h.skew()
		}
	}
	return balances
}
