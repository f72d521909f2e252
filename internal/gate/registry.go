package gate

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/internal/block"
	"github.com/headroom/headroom/internal/fleet"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/quota"
)

// A registry finds keys. Its locks are taken after a group's, never before.
type registry struct {
	shards [64]shard

	// mu guards the rest, and how many keys each account and host has.
	mu    sync.Mutex
	hosts map[string]*host
	// aliases finds the account of a named key by its credential.
	aliases map[uint64]*account
	// sweeping is set while a sweep is due or under way.
	sweeping bool
}

type shard struct {
	mu   sync.Mutex
	keys map[uint64]*key
	// first is a key that is found without the lock. Most shards have no other.
	first atomic.Pointer[entry]
	_     [40]byte // A cache line each.
}

type entry struct {
	id  uint64
	key *key
}

func (r *registry) shard(id uint64) *shard { return &r.shards[id%uint64(len(r.shards))] }

func (r *registry) find(id uint64) *key {
	s := r.shard(id)
	if first := s.first.Load(); first != nil && first.id == id {
		return first.key
	}
	s.mu.Lock()
	k := s.keys[id]
	s.mu.Unlock()
	return k
}

// Names are what a key is called.
type Names struct {
	Host string
	// Shown is for logs. Count and Budget are its records' names in a store.
	Shown, Count, Budget string
	// Shared is set if all keys with the same Count are one account.
	Shared, Listed bool
}

// A key is one credential on one host. Its account's group guards it.
type key struct {
	account *account
	// budget is nil until it has one. It is the account's barrier if that can be.
	budget *barrier
	name   string
	alias  uint64
	guard  ledger.Guard
	usedAt ledger.Time
	// waiting counts the calls that have arrived and are not yet sent, and retries
	// those of them that were refused.
	waiting, retries, flying int32
	// sole is set if the account was made for it, and gone once it is forgotten.
	listed, sole, gone bool
}

// A barrier is a ledger and the lines of calls that it holds up.
type barrier struct {
	fleet.Record
	lines []*line
}

func (r *barrier) hasLines() bool { return r != nil && r.lines != nil }

// An account is the keys that the server counts together.
type account struct {
	barrier
	host *host
	// own is its group until joined is set, and then the host's is.
	own     group
	joined  atomic.Bool
	keys    int32
	tenants *tenants
}

// A host is what all the accounts on one host share. Its group guards it.
type host struct {
	group
	gate *Gate
	name string
	// barrier has the host's budget, and offline what is spent while the store is away.
	barrier, offline barrier
	address          block.Address
	tenants          *tenants
	// joins is set while refusals may be about all accounts. refusedAt and refused
	// are the time and the account of the last that no count explained.
	joins     atomic.Bool
	refusedAt atomic.Int64
	refused   atomic.Uint32
	// link is nil without a store.
	link *fleet.Link
	agenda

	// named has the accounts that are shared or stored, by the name of their count.
	named map[string]*account
	keys  int
}

// lock locks the account's group. That is the host's from the time that anything
// limits the host's accounts together, or the caller asks to join.
func (a *account) lock(join bool) *group {
	if !a.joined.Load() {
		a.own.mu.Lock()
		if !join && !a.joined.Load() && !a.host.joins.Load() {
			return &a.own
		}
		a.joined.Store(true)
		a.own.mu.Unlock()
	}
	a.host.mu.Lock()
	return &a.host.group
}

// mayBeCrowded may lock. It reports whether a refusal may be about all of the host's accounts:
// it says so, or another was refused a moment ago. From then on they all join.
func (h *host) mayBeCrowded(a *Attempt, reply *ledger.Reply) bool {
	const moment = 2 * time.Second
	last, lastAt := h.refused.Swap(a.Account), ledger.Time(h.refusedAt.Swap(int64(reply.At)))
	if reply.Report.Reach == quota.ReachHost || last != a.Account && reply.At.Sub(lastAt) < moment {
		if !h.joins.Swap(true) && last != a.Account {
			h.mu.Lock()
			h.address.NoteRefusal(lastAt)
			h.mu.Unlock()
		}
	}
	return h.joins.Load()
}

// lockKey sets the attempt's key, which it makes if need be, and locks its group.
func (g *Gate) lockKey(a *Attempt, caller *Caller) *group {
	for {
		if a.key = g.find(a.ID); a.key == nil {
			a.key = g.addKey(a, caller.Names())
		}
		grp := a.key.account.lock(a.Policy.joinsAccounts())
		if !a.key.gone {
			return grp
		}
		grp.mu.Unlock()
	}
}

func (g *Gate) addKey(a *Attempt, names Names) *key {
	g.mu.Lock()
	defer g.mu.Unlock()
	if k := g.find(a.ID); k != nil {
		return k
	}
	h := g.host(names.Host)
	k := &key{name: names.Shown, listed: names.Listed, usedAt: g.clock.now()}
	if k.account = g.accountFor(h, a, names); k.account == nil {
		k.account, k.sole = &account{host: h}, !names.Shared
		k.account.joined.Store(h.link != nil)
		h.link.Name(&k.account.Record, names.Count)
		if names.Shared || h.link != nil {
			h.named[names.Count] = k.account
		}
	}
	if !names.Shared && a.Alias != a.ID {
		g.setAlias(k, a.Alias)
	}
	k.account.keys++
	h.keys++

	s := g.shard(a.ID)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys == nil {
		s.keys = map[uint64]*key{}
	}
	s.keys[a.ID] = k
	if s.first.Load() == nil {
		s.first.Store(&entry{a.ID, k})
	}
	if !g.sweeping {
		g.sweeping = true
		time.AfterFunc(sweepInterval, g.sweep)
	}
	return k
}

// accountFor returns the account that a new key shares with another, or nil.
func (r *registry) accountFor(h *host, a *Attempt, names Names) *account {
	var byAlias *account
	if twin := r.find(a.Alias); twin != nil && twin.sole {
		byAlias = twin.account
	}
	for i, found := range [...]*account{h.named[names.Count], byAlias, r.aliases[a.Alias]} {
		if found != nil && found.keys > 0 && (i == 0 || !names.Shared) {
			return found
		}
	}
	return nil
}

// setAlias lets keys that come with a named key's credential find its account.
func (r *registry) setAlias(k *key, alias uint64) {
	if r.aliases[k.alias] == k.account {
		delete(r.aliases, k.alias)
	}
	k.alias = alias
	if alias != 0 {
		r.aliases[alias] = k.account
	}
}

func (g *Gate) host(name string) *host {
	if g.hosts == nil {
		g.hosts, g.aliases = map[string]*host{}, map[uint64]*account{}
	}
	h := g.hosts[name]
	if h == nil {
		h = &host{gate: g, name: name, named: map[string]*account{}}
		g.hosts[name] = h
		h.connect()
	}
	return h
}

// prepare gives the key what an attempt needs of it.
func (k *key) prepare(a *Attempt, caller *Caller) {
	h := k.account.host
	if k.alias != 0 && a.Alias != 0 && a.Alias != k.alias { // Its token has rotated.
		h.gate.mu.Lock()
		h.gate.setAlias(k, a.Alias)
		h.gate.mu.Unlock()
	}
	switch {
	case a.Budget == nil || k.budget != nil:
	case k.sole && h.link == nil:
		k.budget = &k.account.barrier // One barrier is smaller and quicker than two.
	default:
		k.budget = new(barrier)
		if h.link != nil {
			h.link.Name(&k.budget.Record, caller.Names().Budget)
		}
	}
}
