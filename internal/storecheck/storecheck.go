// Package storecheck holds the contract of [quota.Store] as a list of rules, each
// with a check. Users reach it through quotatest.TestStore.
package storecheck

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
	// users is how many users of the store the checks play, each with a handle.
	users = 4
	// longTTL outlasts any check, and then clears away what it wrote.
	longTTL = 5 * time.Minute
	// checkTimeout turns a store that hangs into a failed check.
	checkTimeout = time.Minute
)

// Run tries each rule on several handles from open, and returns an error that
// names those that are broken.
func Run(ctx context.Context, open func() (quota.Store, error)) error {
	handles := make([]quota.Store, users)
	for i := range handles {
		var err error
		if handles[i], err = open(); err != nil {
			return fmt.Errorf("opening the store: %w", err)
		}
	}
	var broken []error
	for _, rule := range rules {
		setting := trial{handles: handles, host: strings.ToLower(rand.Text()) + ".test"}
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		if err := rule.check(setting, ctx); err != nil {
			broken = append(broken, fmt.Errorf("%s: %w", rule.name, err))
		}
		cancel()
	}
	return errors.Join(broken...)
}

var rules = []struct {
	name  string
	check func(trial, context.Context) error
}{
	{"absent and empty records differ", trial.absentAndEmpty},
	{"any bytes are kept", trial.anyBytes},
	{"records come in the order of names", trial.order},
	{"only records with a TTL are written", trial.onlyWithTTL},
	{"an error writes nothing", trial.errorWritesNothing},
	{"an error rests on current records", trial.errorIsCurrent},
	{"names stay distinct", trial.distinctNames},
	{"hosts stay distinct", trial.distinctHosts},
	{"updates are atomic", trial.atomic},
	{"records last for their TTL", trial.expiry},
	{"there is one running clock", trial.clock},
	{"an ended context stops an update", trial.endedContext},
}

// A trial is the setting of one check: a host that nothing has used.
type trial struct {
	handles []quota.Store
	host    string
}

// write stores one value for each name, through the first handle.
func (t trial) write(ctx context.Context, ttl time.Duration, names []string, values ...[]byte) error {
	return t.handles[0].Update(ctx, t.host, names, func(_ time.Time, records []quota.Record) error {
		for i := range records {
			records[i] = quota.Record{Data: values[i], TTL: ttl}
		}
		return nil
	})
}

// read returns what the last call of change was given.
func (t trial) read(ctx context.Context, store quota.Store, names ...string) (now time.Time, found []quota.Record, err error) {
	err = store.Update(ctx, t.host, names, func(at time.Time, records []quota.Record) error {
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
func (t trial) expect(ctx context.Context, names []string, values ...[]byte) error {
	for _, store := range t.handles {
		_, found, err := t.read(ctx, store, names...)
		if err != nil {
			return err
		}
		for i, record := range found {
			if (record.Data == nil) != (values[i] == nil) || !slices.Equal(record.Data, values[i]) {
				return fmt.Errorf("record %.40q of host %.60q is %s, want %s",
					names[i], t.host, describe(record.Data), describe(values[i]))
			}
			if record.TTL != 0 {
				return fmt.Errorf("record %.40q was read with TTL %v, want 0", names[i], record.TTL)
			}
		}
	}
	return nil
}

// roundTrip writes values and expects to read them back.
func (t trial) roundTrip(ctx context.Context, names []string, values ...[]byte) error {
	if err := t.write(ctx, longTTL, names, values...); err != nil {
		return err
	}
	return t.expect(ctx, names, values...)
}

func describe(data []byte) string {
	if data == nil {
		return "absent"
	}
	return fmt.Sprintf("%.40q (%d bytes)", data, len(data))
}
