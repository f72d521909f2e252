package quota

import (
	"context"
	"time"
)

// A Store keeps quota state where other processes, and later runs, find it.
// It holds opaque records and a clock, and knows nothing of what they mean.
// Check an implementation with quotatest.TestStore.
type Store interface {
	// Update reads the named records of one host, passes them to change in the
	// order of names, and writes back those that change gave a TTL. The reads
	// and writes are one atomic step for all users of the store. Names are
	// distinct, and both they and host may be any text.
	//
	// A store that finds its reads outdated may call change again with fresh
	// records; only the last call takes effect. If change returns an error,
	// Update writes nothing and returns that error. The time given to change
	// comes from one clock for all users of the store.
	//
	// Update is called from many goroutines, and gives up when ctx ends.
	Update(ctx context.Context, host string, names []string, change func(now time.Time, records []Record) error) error
}

// A Record is one stored value.
type Record struct {
	// Data is nil when there is no such record. To write, replace the slice:
	// the bytes that it points to belong to the store.
	Data []byte
	// TTL is zero when read. Set it to have Data written and kept for at least
	// that long, after which the store drops the record.
	TTL time.Duration
}
