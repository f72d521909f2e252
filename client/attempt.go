package client

import (
	"github.com/headroom/headroom/internal/ledger"
)

// An attempt is one sending of a call's request, from asking to go until its
// reply is entered.
type attempt struct {
	identity identity
	request  ledger.Request
	admission
}

// An admission is how an attempt was let through. Each has its own, since a key
// can be forgotten in the pause before a retry.
type admission struct {
	// pass is the key's, if it has one. key is nil while that has been enough.
	pass   *pass
	key    *key
	ticket ledger.Ticket
}
