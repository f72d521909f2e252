package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"unicode/utf8"

	"github.com/headroom/headroom/internal/cost"
	"github.com/headroom/headroom/internal/exchange"
	"github.com/headroom/headroom/internal/gate"
	"github.com/headroom/headroom/internal/keyring"
	"github.com/headroom/headroom/internal/ledger"
	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/quota"
)

const (
	// bytesPerToken is on the low side, so that an estimate is on the high side.
	bytesPerToken = 3
	// maxCost keeps sums of costs from overflowing.
	maxCost = 1 << 40
)

var errNoURL = errors.New("headroom: the request has no URL")

// identify works out the call's key, route, lane and cost.
func (c *call) identify() error {
	req, a := c.req, &c.attempt
	if req.URL == nil {
		return errNoURL
	}
	c.ctx = req.Context()
	c.options, c.terms = optionsOf(c.ctx), c.termsOn(c.siteOf(req.URL))
	a.Policy, a.Version = &c.policy, c.version
	a.Background, a.Tenant, a.Slot = c.options.background, c.options.tenant, c.options.slot
	c.identifyKey()

	a.Counter = ""
	if c.Counter != nil {
		a.Counter = c.Counter(req)
	}
	if a.Counter == "" && c.provider.Counter != nil {
		a.Counter = c.provider.Counter(req)
	}
	if err := c.weigh(); err != nil {
		return err
	}
	if a.Counter != "" {
		a.Counter = cleanName(a.Counter)
	}
	a.Route = traffic.NewRoute(req.Method, req.URL.Path, a.Counter)
	if a.Lane = c.options.lane; a.Lane == "" && c.provider.Lanes == nil {
		return nil
	}
	return c.identifyLane()
}

func (c *call) identifyLane() error {
	a := &c.attempt
	switch {
	case a.Lane == "":
		a.Lane = c.provider.laneMatching(c.req)
	case c.provider.laneIndex(a.Lane) >= 0:
	case c.Provider.laneIndex(a.Lane) >= 0:
		a.Lane = "" // It is for other hosts, and a redirect may have led here.
	default:
		return fmt.Errorf("headroom: unknown lane %q: the provider has no lane of that name", a.Lane)
	}
	return nil
}

func (c *call) identifyKey() {
	who, a := &c.who, &c.attempt
	*who = keyring.Identity{Name: c.options.key}
	if who.Name == "" && c.KeyName != nil {
		who.Name = c.KeyName(c.req)
	}
	if c.provider.Credential != nil {
		who.Secret = c.provider.Credential(c.req)
	}
	who.Complete(c.req, &c.finder, c.ring)
	a.ID, a.Alias, a.Token = who.Hashes(c.site.hash)
	share := c.shareFor(who.Listed)
	a.Budget, a.Reserve = share.Budget, share.Reserve
}

func (c *call) names() gate.Names { return c.who.Names(c.site.name, c.provider.SharedCount) }

// weigh sets the call's cost: as stated, or else as its body suggests. The body is
// looked at only where something counts tokens.
func (c *call) weigh() error {
	a := &c.attempt
	a.Cost, a.Stated = ledger.Cost{Calls: 1, Input: 1}, false
	if c.weighs || hasCost(a.Budget) || hasCost(c.policy.Host) || hasCost(c.policy.Tenant) {
		ask := readCost(c.req)
		a.Cost.Input, a.Cost.Output = 1+min(ask.Bytes/bytesPerToken, maxCost), min(ask.MaxOutput, maxCost)
		if c.weighs {
			a.Counter = cmp.Or(a.Counter, ask.Model)
		}
	}
	n := c.options.cost
	if n == nil && c.provider.Cost != nil {
		if own, known := c.provider.Cost(c.req); known {
			n = new(own)
		}
	}
	switch {
	case n == nil:
	case *n < 0:
		return fmt.Errorf("headroom: the call's cost is %d: want zero or more", *n)
	default:
		a.Cost, a.Stated = ledger.Cost{Calls: 1, Exact: min(*n, maxCost)}, true
	}
	return nil
}

func hasCost(b *quota.Budget) bool { return b != nil && b.Cost != quota.Caps{} }

func readCost(req *http.Request) cost.Ask {
	if !exchange.HasBody(req) {
		return cost.Ask{}
	}
	return cost.Read(req)
}

// cleanName makes a counter's name fit to show.
func cleanName(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strconv.Quote(name)
}
