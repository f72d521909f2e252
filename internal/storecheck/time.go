package storecheck

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	// So many writers, with so many updates each, are enough for any store that
	// loses updates to lose one.
	writers, rounds = 2 * users, 20
	// shortTTL is below a second to catch a TTL that is rounded down.
	shortTTL = 400 * time.Millisecond
	// clockSlack allows for coarse clocks and for time spent in transit.
	clockSlack = 100 * time.Millisecond
	// dropWithin is how long a store may go on showing an expired record.
	dropWithin = 5 * time.Second
)

// atomic has all handles count up in two records, named in either order.
func (t trial) atomic(ctx context.Context) error {
	orders := [][]string{{"a", "b"}, {"b", "a"}}
	errs := make([]error, writers)
	var workers sync.WaitGroup
	for w := range writers {
		workers.Go(func() {
			store := t.handles[w/len(orders)]
			for round := 0; round < rounds && errs[w] == nil; round++ {
				errs[w] = store.Update(ctx, t.host, orders[w%len(orders)], countInBoth)
			}
		})
	}
	workers.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	total := []byte(strconv.Itoa(writers * rounds))
	return t.expect(ctx, orders[0], total, total)
}

func countInBoth(_ time.Time, records []quota.Record) error {
	first, second := string(records[0].Data), string(records[1].Data)
	if first != second {
		return fmt.Errorf("records that were written together read as %q and %q", first, second)
	}
	count, _ := strconv.Atoi(first) // An absent record counts as zero.
	runtime.Gosched()               // Invite another update in between.
	for i := range records {
		records[i] = quota.Record{Data: []byte(strconv.Itoa(count + 1)), TTL: longTTL}
	}
	return nil
}

// expiry also shows that reading leaves a TTL alone, and writing replaces it.
func (t trial) expiry(ctx context.Context) error {
	names, value := []string{"renewed", "brief"}, []byte("value")
	start := time.Now()
	if err := t.write(ctx, shortTTL, names, value, value); err != nil {
		return err
	}
	if err := t.write(ctx, longTTL, names[:1], value); err != nil {
		return err
	}
	for written := time.Now(); ; time.Sleep(shortTTL / 10) {
		overdue := time.Since(written) > shortTTL+dropWithin
		_, found, err := t.read(ctx, t.handles[0], "brief")
		switch age := time.Since(start); {
		case err != nil:
			return err
		case found[0].Data == nil && age < shortTTL-clockSlack:
			return fmt.Errorf("a record with TTL %v was gone after %v", shortTTL, age)
		case found[0].Data == nil:
			return t.expect(ctx, names, value, nil)
		case overdue:
			return fmt.Errorf("a record with TTL %v is still there after %v", shortTTL, age)
		}
	}
}

// clock compares the time that passes in the store with the time that passes
// here. The two clocks may be set differently.
func (t trial) clock(ctx context.Context) error {
	start := time.Now()
	first, _, err := t.read(ctx, t.handles[0], "a")
	if err != nil {
		return err
	}
	const pause = 2 * clockSlack
	time.Sleep(pause)
	for _, store := range t.handles {
		now, _, err := t.read(ctx, store, "a")
		if err != nil {
			return err
		}
		passed, most := now.Sub(first), time.Since(start)
		if passed < pause-clockSlack || passed > most+clockSlack {
			return fmt.Errorf("the store's time moved by %v, want %v to %v", passed, pause, most)
		}
	}
	return nil
}

func (t trial) endedContext(ctx context.Context) error {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	names := []string{"a"}
	if err := t.write(ended, longTTL, names, []byte("value")); !errors.Is(err, context.Canceled) {
		return errors.Join(errors.New("context.Canceled was not returned"), err)
	}
	return t.expect(ctx, names, nil)
}
