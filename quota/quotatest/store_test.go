package quotatest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/quotatest"
)

type storeChange = func(time.Time, []quota.Record) error

// mapStore is about the least that keeps the contract.
type mapStore struct {
	mu      sync.Mutex
	data    map[[2]string][]byte
	expires map[[2]string]time.Time
}

func newMapStore() *mapStore {
	return &mapStore{data: map[[2]string][]byte{}, expires: map[[2]string]time.Time{}}
}

func (s *mapStore) Update(ctx context.Context, host string, names []string, change storeChange) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now, records := time.Now(), make([]quota.Record, len(names))
	for i, name := range names {
		if key := [2]string{host, name}; now.Before(s.expires[key]) {
			records[i].Data = s.data[key]
		}
	}
	if err := change(now, records); err != nil {
		return err
	}
	for i, record := range records {
		if key := [2]string{host, names[i]}; record.TTL > 0 {
			s.data[key], s.expires[key] = record.Data, now.Add(record.TTL)
		}
	}
	return nil
}

func ExampleTestStore() {
	store := newMapStore()
	err := quotatest.TestStore(context.Background(), func() (quota.Store, error) {
		return store, nil // For a database, connect anew each time.
	})
	fmt.Println(err)
	// Output: <nil>
}

// storeCall is the arguments of an Update, for a faultyStore to tamper with.
type storeCall struct {
	ctx    context.Context
	store  quota.Store
	host   string
	names  []string
	change storeChange
}

type faultyStore struct {
	quota.Store
	fault func(*storeCall)
}

func (s faultyStore) Update(ctx context.Context, host string, names []string, change storeChange) error {
	call := storeCall{ctx, s.Store, host, slices.Clone(names), change}
	s.fault(&call)
	return s.Store.Update(call.ctx, call.host, call.names, call.change)
}

// afterChange returns a fault that alters each record before it is written.
func afterChange(alter func(*quota.Record)) func(*storeCall) {
	return func(c *storeCall) {
		change := c.change
		c.change = func(now time.Time, records []quota.Record) error {
			err := change(now, records)
			for i := range records {
				alter(&records[i])
			}
			return err
		}
	}
}

// readThenWrite leaves a gap between an update's reads and its writes.
func readThenWrite(c *storeCall) {
	var read []quota.Record
	_ = c.store.Update(c.ctx, c.host, c.names, func(_ time.Time, records []quota.Record) error {
		read = records
		return nil
	})
	time.Sleep(time.Millisecond)
	change := c.change
	c.change = func(now time.Time, records []quota.Record) error {
		copy(records, read)
		return change(now, records)
	}
}

func TestStoreNamesTheBrokenRule(t *testing.T) {
	for _, test := range []struct {
		rule  string
		fault func(*storeCall)
	}{
		{"absent and empty", afterChange(func(r *quota.Record) { r.Data = append([]byte(nil), r.Data...) })},
		{"any bytes", afterChange(func(r *quota.Record) { r.Data = r.Data[:min(len(r.Data), 1<<16)] })},
		{"order of names", func(c *storeCall) { slices.Sort(c.names) }},
		{"only records with a TTL", afterChange(func(r *quota.Record) { r.TTL = max(r.TTL, time.Second) })},
		{"an error writes nothing", func(c *storeCall) {
			change := c.change
			c.change = func(now time.Time, records []quota.Record) error { _ = change(now, records); return nil }
		}},
		{"names stay distinct", func(c *storeCall) {
			for i, name := range c.names {
				c.names[i] = strings.ToLower(name)
			}
		}},
		{"hosts stay distinct", func(c *storeCall) { c.host = strings.TrimSpace(c.host) }},
		{"atomic", readThenWrite},
		{"was gone after", afterChange(func(r *quota.Record) { r.TTL /= 10 })},
		{"is still there", afterChange(func(r *quota.Record) { r.TTL *= 100 })},
		{"one running clock", func(c *storeCall) {
			change := c.change
			c.change = func(_ time.Time, records []quota.Record) error { return change(time.Time{}, records) }
		}},
		{"ended context", func(c *storeCall) { c.ctx = context.WithoutCancel(c.ctx) }},
	} {
		t.Run(test.rule, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := faultyStore{newMapStore(), test.fault}
				err := quotatest.TestStore(t.Context(), func() (quota.Store, error) { return store, nil })
				if err == nil || !strings.Contains(err.Error(), test.rule) {
					t.Errorf("got %v, want an error about %q", err, test.rule)
				}
			})
		})
	}
}
