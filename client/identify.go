package client

import (
	"errors"
	"fmt"
	"hash/maphash"
	"net/http"
	"slices"
)

// An identity says whose count a request draws on.
type identity struct {
	// id is a hash of the host and the key, which is all that finding a known
	// key takes. Its seed is random, so nobody can arrange a collision.
	id uint64
	// token is a hash of the credential itself, which may change under one key.
	token uint64
	// name is set when the key goes by a name, and listed if Config.Keys has it.
	name   string
	listed *Key
	// covered is set when Config.Hosts includes the host.
	covered bool
}

// noProvider stands in on hosts that Config.Hosts leaves out.
var noProvider Provider

var errNoURL = errors.New("headroom: the request has no URL")

// identify works out the call's key, route and lane.
func (c *call) identify() error {
	req, config := c.req, c.config
	if req.URL == nil {
		return errNoURL
	}
	c.ctx = req.Context()
	c.options, c.provider = optionsOf(c.ctx), &noProvider
	to := c.targetOf(req)
	c.request.Owner, c.request.Route, c.request.Background = c.scheduler.owner, to.route, c.options.background
	lane := c.options.lane
	if lane != "" && config.Provider.laneIndex(lane) < 0 {
		return fmt.Errorf("headroom: unknown lane %q: Config.Provider has no lane of that name", lane)
	}
	name := c.options.key
	if name == "" && config.KeyName != nil {
		name = config.KeyName(req)
	}
	if config.Counter != nil {
		c.request.Counter = config.Counter(req)
	}
	if to.covered {
		c.provider = &config.Provider
		if c.request.Lane = lane; lane == "" {
			c.request.Lane = c.provider.laneMatching(req)
		}
	}
	c.identity.name, c.identity.covered = name, to.covered
	c.directory.complete(&c.identity, req, to.host)
	return nil
}

// A directory recognises the keys of Config.Keys.
type directory struct {
	seed     maphash.Seed
	byName   map[string]*Key
	bySecret map[string]*Key
}

func newDirectory(keys []Key) *directory {
	d := &directory{seed: maphash.MakeSeed(), byName: map[string]*Key{}, bySecret: map[string]*Key{}}
	for i, k := range keys {
		d.byName[k.Name] = &keys[i]
		if secret := k.secret(); secret != "" {
			d.bySecret[secret] = &keys[i]
		}
	}
	return d
}

// complete fills in an identity that has only its name, if any, and covered.
func (d *directory) complete(who *identity, req *http.Request, host uint64) {
	if who.covered && who.name != "" {
		who.listed = d.byName[who.name]
	}
	// A name that is not listed does not take a listed secret out of its budget.
	search := who.covered && who.listed == nil && len(d.bySecret) > 0
	for credential := range credentials(req) {
		who.token += maphash.String(d.seed, credential)
		if search {
			who.listed = d.prefer(who.listed, credential)
		}
	}
	if search && who.listed == nil {
		who.listed = d.searchEverywhere(req)
	}
	if who.listed != nil {
		who.name = who.listed.Name
	}
	key := who.token
	if who.name != "" {
		key = ^maphash.String(d.seed, who.name)
	}
	const odd = 0x9e3779b97f4a7c15 // keeps host and key from standing in for each other
	who.id = host*odd + key
}

// prefer returns the key whose secret is value, unless found comes before it by
// name. A request with two secrets thus always gets the same key.
func (d *directory) prefer(found *Key, value string) *Key {
	if k := d.bySecret[value]; k != nil && (found == nil || k.Name < found.Name) {
		return k
	}
	return found
}

// searchEverywhere finds a secret that is not where credentials usually are.
func (d *directory) searchEverywhere(req *http.Request) (found *Key) {
	for _, values := range req.Header {
		for _, value := range values {
			found = d.prefer(found, withoutScheme(value))
		}
	}
	for _, value := range params(req.URL) {
		found = d.prefer(found, value)
	}
	if user, password, ok := req.BasicAuth(); ok {
		found = d.prefer(d.prefer(d.prefer(found, user), password), user+":"+password)
	}
	return found
}

// names returns what to call a new key in logs, and what to call its count in
// a store. The count of a fixed secret goes by its fingerprint, so that a new
// secret under an old name starts afresh.
func (who *identity) names(req *http.Request) (shown, count string) {
	switch {
	case who.listed != nil && !who.listed.ByName:
		return who.name, fingerprint([]string{who.listed.secret()})
	case who.name != "":
		return who.name, "named-" + who.name
	case who.token == 0:
		return "anonymous", "anonymous"
	}
	count = fingerprint(slices.Collect(credentials(req)))
	return "key-" + count[:8], count
}
