// Package keyring says whose count and budget a request draws on: which credential
// it carries, which of the user's keys that is, and what it is called in logs and stores.
package keyring

import (
	"net/http"

	"github.com/headroom/headroom/internal/credential"
	"github.com/headroom/headroom/quota"
)

// A Key is one that the user has listed. Its Secret is as it is found in requests.
type Key struct {
	Name, Secret, Account string
	// ByName is set if its token rotates.
	ByName bool
	Share
}

// A Share is what a key's budget comes to.
type Share struct {
	// Budget is nil if it has no cap.
	Budget  *quota.Budget
	Reserve float64
}

// A Ring is the listed keys. It never changes, and a nil Ring has none.
type Ring struct{ byName, bySecret map[string]*Key }

// New returns a ring of keys, whose names and secrets all differ.
func New(keys []Key) *Ring {
	if len(keys) == 0 {
		return nil
	}
	r := &Ring{byName: map[string]*Key{}, bySecret: map[string]*Key{}}
	for _, k := range keys {
		if r.byName[k.Name] = &k; k.Secret != "" {
			r.bySecret[k.Secret] = &k
		}
	}
	return r
}

// Named returns the key of that name, or nil.
func (r *Ring) Named(name string) *Key {
	if r == nil || name == "" {
		return nil
	}
	return r.byName[name]
}

// find returns a request's key, or nil. A name that is not listed does not take a
// listed secret out of its budget. Of two secrets the first by name wins, so that
// such a request always gets the same key.
func (r *Ring) find(who *Identity, req *http.Request) *Key {
	found := r.Named(who.Name)
	if found == nil && who.more == nil {
		found = r.bySecret[who.Secret]
	}
	if found != nil || len(r.bySecret) == 0 {
		return found
	}
	for value := range credential.Candidates(req) {
		if k := r.bySecret[value]; k != nil && (found == nil || k.Name < found.Name) {
			found = k
		}
	}
	return found
}
