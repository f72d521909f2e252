package quotatest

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
	// storeWorkers goroutines make storeRounds updates each: enough for any
	// store that loses updates to lose one.
	storeWorkers, storeRounds = 2 * storeHandles, 20
	// storeShortTTL is below a second to catch a TTL that is rounded down.
	storeShortTTL = 400 * time.Millisecond
	// storeClockSlack allows for coarse clocks and for time spent in transit.
	storeClockSlack = 100 * time.Millisecond
	// storeDropWithin is how long a store may go on showing an expired record.
	storeDropWithin = 5 * time.Second
)

// atomic has all handles count up in two records, named in either order.
func (s storeTrial) atomic(ctx context.Context) error {
	orders := [][]string{{"a", "b"}, {"b", "a"}}
	errs := make([]error, storeWorkers)
	var workers sync.WaitGroup
	for w := range storeWorkers {
		workers.Go(func() {
			store := s.handles[w/len(orders)]
			for round := 0; round < storeRounds && errs[w] == nil; round++ {
				errs[w] = store.Update(ctx, s.host, orders[w%len(orders)], countInBoth)
			}
		})
	}
	workers.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	total := []byte(strconv.Itoa(storeWorkers * storeRounds))
	return s.expect(ctx, orders[0], total, total)
}

func countInBoth(_ time.Time, records []quota.Record) error {
	first, second := string(records[0].Data), string(records[1].Data)
	if first != second {
		return fmt.Errorf("records that were written together read as %q and %q", first, second)
	}
	count, _ := strconv.Atoi(first) // An absent record counts as zero.
	runtime.Gosched()               // Invite another update in between.
	for i := range records {
		records[i] = quota.Record{Data: []byte(strconv.Itoa(count + 1)), TTL: storeTTL}
	}
	return nil
}

// expiry also shows that reading leaves a TTL alone, and writing replaces it.
func (s storeTrial) expiry(ctx context.Context) error {
	names, value := []string{"renewed", "brief"}, []byte("value")
	start := time.Now()
	if err := s.write(ctx, storeShortTTL, names, value, value); err != nil {
		return err
	}
	if err := s.write(ctx, storeTTL, names[:1], value); err != nil {
		return err
	}
	for written := time.Now(); ; time.Sleep(storeShortTTL / 10) {
		overdue := time.Since(written) > storeShortTTL+storeDropWithin
		_, found, err := s.read(ctx, s.handles[0], "brief")
		switch age := time.Since(start); {
		case err != nil:
			return err
		case found[0].Data == nil && age < storeShortTTL-storeClockSlack:
			return fmt.Errorf("a record with TTL %v was gone after %v", storeShortTTL, age)
		case found[0].Data == nil:
			return s.expect(ctx, names, value, nil)
		case overdue:
			return fmt.Errorf("a record with TTL %v is still there after %v", storeShortTTL, age)
		}
	}
}

// clock compares the time that passes in the store with the time that passes
// here. The two clocks may be set differently.
func (s storeTrial) clock(ctx context.Context) error {
	start := time.Now()
	first, _, err := s.read(ctx, s.handles[0], "a")
	if err != nil {
		return err
	}
	const pause = 2 * storeClockSlack
	time.Sleep(pause)
	for _, store := range s.handles {
		now, _, err := s.read(ctx, store, "a")
		if err != nil {
			return err
		}
		passed, most := now.Sub(first), time.Since(start)
		if passed < pause-storeClockSlack || passed > most+storeClockSlack {
			return fmt.Errorf("the store's time moved by %v, want %v to %v", passed, pause, most)
		}
	}
	return nil
}

func (s storeTrial) endedContext(ctx context.Context) error {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	names := []string{"a"}
	if err := s.write(ended, storeTTL, names, []byte("value")); !errors.Is(err, context.Canceled) {
		return errors.Join(errors.New("context.Canceled was not returned"), err)
	}
	return s.expect(ctx, names, nil)
}
