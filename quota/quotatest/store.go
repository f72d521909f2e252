package quotatest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// storeHandles is how many users of the store the checks play.
	storeHandles = 4
	// storeTTL outlasts any check, and then clears away what it wrote.
	storeTTL = 5 * time.Minute
	// storeCheckTimeout turns a store that hangs into a failed check.
	storeCheckTimeout = time.Minute
)

// TestStore checks that an implementation keeps the contract of [quota.Store],
// and returns an error that names each rule that it breaks.
//
// It calls open several times. Each call should return a new handle on the
// same storage, as a separate process would have. The storage need not be
// empty: the checks write under random hosts, and what they write expires
// within five minutes. They run in real time and take about a second.
func TestStore(ctx context.Context, open func() (quota.Store, error)) error {
	handles := make([]quota.Store, storeHandles)
	for i := range handles {
		var err error
		if handles[i], err = open(); err != nil {
			return fmt.Errorf("opening the store: %w", err)
		}
	}
	var broken []error
	for _, rule := range storeRules {
		trial := storeTrial{handles: handles, host: strings.ToLower(rand.Text()) + ".test"}
		ctx, cancel := context.WithTimeout(ctx, storeCheckTimeout)
		if err := rule.check(trial, ctx); err != nil {
			broken = append(broken, fmt.Errorf("%s: %w", rule.name, err))
		}
		cancel()
	}
	return errors.Join(broken...)
}

var storeRules = []struct {
	name  string
	check func(storeTrial, context.Context) error
}{
	{"absent and empty records differ", storeTrial.absentAndEmpty},
	{"any bytes are kept", storeTrial.anyBytes},
	{"records come in the order of names", storeTrial.order},
	{"only records with a TTL are written", storeTrial.onlyWithTTL},
	{"an error writes nothing", storeTrial.errorWritesNothing},
	{"an error rests on current records", storeTrial.errorIsCurrent},
	{"names stay distinct", storeTrial.distinctNames},
	{"hosts stay distinct", storeTrial.distinctHosts},
	{"updates are atomic", storeTrial.atomic},
	{"records last for their TTL", storeTrial.expiry},
	{"there is one running clock", storeTrial.clock},
	{"an ended context stops an update", storeTrial.endedContext},
}

// A storeTrial is the setting of one check: a host that nothing has used.
type storeTrial struct {
	handles []quota.Store
	host    string
}

// write stores one value for each name, through the first handle.
func (s storeTrial) write(ctx context.Context, ttl time.Duration, names []string, values ...[]byte) error {
	return s.handles[0].Update(ctx, s.host, names, func(_ time.Time, records []quota.Record) error {
		for i := range records {
			records[i] = quota.Record{Data: values[i], TTL: ttl}
		}
		return nil
	})
}

// read returns what the last call of change was given.
func (s storeTrial) read(ctx context.Context, store quota.Store, names ...string) (now time.Time, found []quota.Record, err error) {
	err = store.Update(ctx, s.host, names, func(at time.Time, records []quota.Record) error {
		now, found = at, slices.Clone(records)
		for i := range found {
			found[i].Data = slices.Clone(found[i].Data)
		}
		return nil
	})
	if err == nil && len(found) != len(names) {
		err = fmt.Errorf("change got %d records for %d names", len(found), len(names))
	}
	return now, found, err
}

// expect checks that every handle reads the given values, nil meaning absent.
func (s storeTrial) expect(ctx context.Context, names []string, values ...[]byte) error {
	for _, store := range s.handles {
		_, found, err := s.read(ctx, store, names...)
		if err != nil {
			return err
		}
		for i, record := range found {
			if (record.Data == nil) != (values[i] == nil) || !slices.Equal(record.Data, values[i]) {
				return fmt.Errorf("record %.40q of host %.60q is %s, want %s",
					names[i], s.host, describeRecord(record.Data), describeRecord(values[i]))
			}
			if record.TTL != 0 {
				return fmt.Errorf("record %.40q was read with TTL %v, want 0", names[i], record.TTL)
			}
		}
	}
	return nil
}

// roundTrip writes values and expects to read them back.
func (s storeTrial) roundTrip(ctx context.Context, names []string, values ...[]byte) error {
	if err := s.write(ctx, storeTTL, names, values...); err != nil {
		return err
	}
	return s.expect(ctx, names, values...)
}

func describeRecord(data []byte) string {
	if data == nil {
		return "absent"
	}
	return fmt.Sprintf("%.40q (%d bytes)", data, len(data))
}
