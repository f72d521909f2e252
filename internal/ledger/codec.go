package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// version numbers the stored format. A change that an older release would
// misread needs a new version, and a migration in [Decode].
const version = 1

type envelope struct {
	Version int     `json:"version"`
	Ledger  *Ledger `json:"ledger"`
}

// Encode returns the ledger in its stored form.
func (l *Ledger) Encode() []byte {
	data, _ := json.Marshal(envelope{version, l}) // It holds only text and finite numbers.
	return data
}

// Decode reads a stored ledger. Nil data is a ledger that was never stored;
// anything else that is not whole is an error, never a fresh start.
func Decode(data []byte) (*Ledger, error) {
	if data == nil {
		return new(Ledger), nil
	}
	var e envelope
	err := json.Unmarshal(data, &e)
	switch {
	case e.Version > version:
		return nil, fmt.Errorf("it has format version %d, and this release reads up to %d", e.Version, version)
	case err != nil:
		return nil, fmt.Errorf("it is corrupt: %w", err)
	case e.Version < 1 || e.Ledger == nil || !e.Ledger.isSound():
		return nil, errors.New("it is corrupt: not a quota ledger")
	}
	return e.Ledger, nil
}

func (l *Ledger) isSound() bool {
	return !slices.Contains(l.Counters, nil) &&
		!slices.ContainsFunc(l.Flights, func(f Flight) bool { return f.N <= 0 }) &&
		(l.Tally == nil || !slices.ContainsFunc(l.Tally.Periods[:], func(p Period) bool { return p.Used < 0 || p.Owed < 0 }))
}
