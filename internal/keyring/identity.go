package keyring

import (
	"hash/maphash"
	"net/http"
	"slices"

	"github.com/headroom/headroom/internal/credential"
	"github.com/headroom/headroom/internal/gate"
)

// seed is random, so that nobody can arrange for two keys to have one hash.
var seed = maphash.MakeSeed()

// HashHost returns what stands for a host in [Identity.Hashes].
func HashHost(name string) uint64 {
	const odd = 0x9e3779b97f4a7c15 // keeps host and key from standing in for each other
	return maphash.String(seed, name) * odd
}

// An Identity is who sends a request.
type Identity struct {
	// Name is set when the key goes by a name, and Listed if it is on the ring.
	Name   string
	Listed *Key
	// Secret is the credential, and more holds any others.
	Secret string
	more   []string
}

// Complete fills in what the caller has not, from the request and the ring.
func (who *Identity) Complete(req *http.Request, finder *credential.Finder, ring *Ring) {
	if who.Secret == "" {
		for secret := range finder.All(req) {
			if who.Secret == "" {
				who.Secret = secret
			} else {
				who.more = append(who.more, secret)
			}
		}
	}
	if ring != nil {
		if who.Listed = ring.find(who, req); who.Listed != nil {
			who.Name = who.Listed.Name
		}
	}
}

// Hashes returns the ID, the Alias and the Token of a [gate.Attempt].
func (who *Identity) Hashes(host uint64) (id, alias, token uint64) {
	for _, secret := range who.more {
		token += maphash.String(seed, secret)
	}
	if who.Secret != "" {
		token += maphash.String(seed, who.Secret)
		alias = host + token
	}
	if who.Name != "" {
		return host + ^maphash.String(seed, who.Name), alias, token
	}
	return host + token, alias, token
}

// Names returns what to call a new key in logs and in a store. shared says that the
// host keeps one count for all keys. The count of a fixed secret goes by its
// fingerprint, so that a new secret under an old name starts afresh.
func (who *Identity) Names(host string, shared bool) gate.Names {
	n := gate.Names{Host: host, Shown: who.Name, Listed: who.Listed != nil, Shared: shared}
	id := "named-" + who.Name
	switch {
	case who.Name != "":
	case who.Secret == "":
		n.Shown, id = "anonymous", "anonymous"
	default:
		id = credential.Fingerprint(append(slices.Clone(who.more), who.Secret))
		n.Shown = "key-" + id[:8]
	}
	n.Count, n.Budget = "count-"+id, "budget-"+id
	switch {
	case n.Listed && who.Listed.Account != "":
		n.Count, n.Shared = "account-"+who.Listed.Account, true
	case shared:
		n.Count = "account-"
	case n.Listed && !who.Listed.ByName:
		n.Count = "count-" + credential.Fingerprint([]string{who.Listed.Secret})
	}
	return n
}

// Secrets returns all that must not be shown of a request.
func (who *Identity) Secrets(req *http.Request) []string {
	all := append(credential.Secrets(req), who.Secret)
	if who.Listed != nil {
		all = append(all, who.Listed.Secret)
	}
	return all
}
