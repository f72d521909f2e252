// Package record is the stored form of a ledger.
//
// Version 2 is a JSON object with two runs of varints in base64. "facts" is what
// every later release must open whole: spending, leases, counts, blocks and lanes.
// "guesses" is what the estimator has learned besides. It has a revision of its
// own, and a release drops those of any other, so that the estimator can change
// with no new version.
package record

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/headroom/headroom/internal/budget"
	"github.com/headroom/headroom/internal/ledger"
)

const (
	// version numbers the facts. A change to them needs a new one, and a migration in [Decode].
	version = 2
	// revision numbers the guesses. Raise it with any change to them.
	revision = 6
)

type envelope struct {
	Version  int    `json:"version"`
	Facts    []byte `json:"facts"`
	Revision int    `json:"revision"`
	Guesses  []byte `json:"guesses"`
}

// Encode returns a ledger in its stored form.
func Encode(l *ledger.Ledger) []byte {
	c := codec{data: make([]byte, 0, 512)}
	c.facts(l)
	n := len(c.data)
	c.guesses(l)
	data, _ := json.Marshal(&envelope{version, c.data[:n], revision, c.data[n:]}) // It holds only numbers and bytes.
	return data
}

// Decode reads a stored ledger of any version. Nil data is a ledger that was never
// stored; anything else that is not whole is an error, never a fresh start.
func Decode(data []byte) (*ledger.Ledger, error) {
	l := new(ledger.Ledger)
	if data == nil {
		return l, nil
	}
	var e envelope
	err := json.Unmarshal(data, &e)
	switch {
	case e.Version > version:
		return nil, fmt.Errorf("it has format version %d, and this release reads up to %d", e.Version, version)
	case err != nil:
	case e.Version == 1:
		err = decodeV1(data, l)
	case e.Version == version:
		if err = read(e.Facts, (*codec).facts, l); err == nil && e.Revision == revision {
			err = read(e.Guesses, (*codec).guesses, l)
		}
	default:
		err = errNotALedger
	}
	if err == nil && !isSound(l) {
		err = errNotALedger
	}
	if err != nil {
		return nil, fmt.Errorf("it is corrupt: %w", err)
	}
	l.Recount()
	return l, nil
}

var errNotALedger = errors.New("not a quota ledger")

func isSound(l *ledger.Ledger) bool {
	for i := 0; l.Tally != nil && i < len(l.Tally.Periods); i++ {
		if p := l.Tally.Periods[i]; p.Used < 0 || p.Returned < 0 || p.Cap >= budget.Caps {
			return false
		}
	}
	return true
}
