package client

import (
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/headroom/headroom/internal/gate"
	"github.com/headroom/headroom/internal/hostname"
	"github.com/headroom/headroom/internal/keyring"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/outage"
	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/quota"
)

// maxSites bounds what redirects can make us remember. Past it, all is learned again.
const maxSites = 4096

// sites are the hosts that have been called.
type sites struct {
	// last is the latest, since the next call is nearly always to the same.
	last   atomic.Pointer[site]
	byName sync.Map
	count  atomic.Int64
}

// A site is what is known of a host, besides its quota.
type site struct {
	name       string
	hash       uint64
	hasOddPort bool
	terms      atomic.Pointer[terms]
	outages    outage.Watch
	// preset is the name of one that its headers have shown. weighs is set once it
	// has reported tokens or points.
	preset atomic.Pointer[string]
	weighs atomic.Bool
	// counts is set once a reply with a count has been looked at for a preset.
	counts atomic.Bool
}

// terms are what follows from the settings on one site.
type terms struct {
	*settings
	site *site
	// version is the gate's when they were worked out.
	version  uint64
	provider *Provider
	policy   gate.Policy
	// ring is nil unless Config.Hosts includes the host. eachKey is for keys that are not on it.
	ring    *keyring.Ring
	eachKey keyring.Share
	// weighs is set if calls' bodies are looked at for their cost.
	weighs bool
}

func (t *Transport) siteOf(u *url.URL) *site {
	s := t.sites.last.Load()
	if s == nil || s.name != u.Host || s.hasOddPort {
		s = t.siteNamed(hostname.Of(u))
		t.sites.last.Store(s)
	}
	return s
}

func (t *Transport) siteNamed(name string) *site {
	s, ok := t.sites.byName.Load(name)
	if !ok {
		if t.sites.count.Add(1)%maxSites == 0 {
			t.sites.byName.Clear()
		}
		s, _ = t.sites.byName.LoadOrStore(name, &site{name: name, hash: keyring.HashHost(name), hasOddPort: hostname.HasOddPort(name)})
	}
	return s.(*site)
}

// termsOn returns the terms in force on a site.
func (t *Transport) termsOn(s *site) *terms {
	version := t.gate.Version()
	if known := s.terms.Load(); known != nil && known.version == version {
		return known
	}
	config := t.settings.Load()
	n := &terms{settings: config, site: s, version: version, eachKey: keyring.Share{Reserve: defaultReserve}}
	n.provider = n.findProvider()
	n.policy = gate.Policy{Rules: n.provider.rules(), MaxQueue: config.MaxQueue}
	if config.covers(s.name) {
		n.ring, n.eachKey = config.keys, config.shareOf(&config.EachKey)
		n.policy.Host, n.policy.Tenant, n.policy.Offline = capped(&config.Budget), capped(&config.EachTenant), capped(&config.Offline)
	}
	n.weighs = n.provider.Models || s.weighs.Load()
	s.terms.Store(n)
	return n
}

func (n *terms) shareFor(listed *keyring.Key) keyring.Share {
	if listed != nil {
		return listed.Share
	}
	return n.eachKey
}

// noProvider stands in where there is none.
var noProvider Provider

func (n *terms) findProvider() *Provider {
	if n.covers(n.site.name) && !reflect.ValueOf(n.Provider).IsZero() {
		return &n.Provider
	}
	shown := n.site.preset.Load()
	for i := range n.presets {
		if p := &n.presets[i]; hostname.Matches(p.Hosts, n.site.name) || shown != nil && p.Header == *shown {
			return p
		}
	}
	return &noProvider
}

// learn looks at a reply for what changes the terms on its site: the headers of a
// preset, or a count of tokens. The calls that wait are then identified afresh.
func (c *call) learn(report *quota.Report) {
	for i := 0; !c.weighs && i < len(report.Windows); i++ {
		if report.Windows[i].Unit == quota.Weight {
			c.learnWeight()
			break
		}
	}
	if c.provider == &noProvider && (c.attempt.Ticket.IsProbe() || len(report.Windows) > 0 && !c.site.counts.Load()) {
		c.site.counts.Store(len(report.Windows) > 0)
		c.learnPreset()
	}
}

func (c *call) learnWeight() {
	if c.attempt.Counter == "" {
		c.attempt.Counter = cleanName(readCost(c.req).Model)
	}
	if !c.site.weighs.Swap(true) {
		c.gate.Revise(c.site.name)
	}
}

func (c *call) learnPreset() {
	i := slices.IndexFunc(c.presets, func(p Provider) bool { return hasHeader(c.resp.Header, p.Header) })
	if i >= 0 && c.site.preset.CompareAndSwap(nil, &c.presets[i].Header) {
		c.gate.Revise(c.site.name)
	}
}

func hasHeader(header http.Header, name string) bool {
	for other := range header {
		if name != "" && strings.EqualFold(other, name) {
			return true
		}
	}
	return false
}

func (p *Provider) rules() ledger.Rules {
	rules := ledger.Rules{
		Fixed: p.FixedWindows, PerSecond: p.PerSecond, Burst: p.Burst, MaxUnauthorized: p.MaxUnauthorized,
		EachAccount: ledger.Rate(p.KeyLimit), EachCounter: ledger.Rate(p.CounterLimit),
	}
	for _, lane := range p.Lanes {
		rules.Lanes = append(rules.Lanes, traffic.LaneSize{Name: lane.Name, Max: lane.Max})
	}
	return rules
}
