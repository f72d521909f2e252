// Package storetest holds what the tests and benchmarks of the stores share.
package storetest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom/quota"
)

// Host is the host of every record that these helpers use.
const Host = "api.example.com"

// Put writes one record.
func Put(tb testing.TB, store quota.Store, name, data string, ttl time.Duration) {
	tb.Helper()
	err := store.Update(tb.Context(), Host, []string{name}, func(_ time.Time, records []quota.Record) error {
		records[0] = quota.Record{Data: []byte(data), TTL: ttl}
		return nil
	})
	if err != nil {
		tb.Fatal(err)
	}
}

// Get reads one record, and returns nil if it is absent.
func Get(tb testing.TB, store quota.Store, name string) (data []byte) {
	tb.Helper()
	err := store.Update(tb.Context(), Host, []string{name}, func(_ time.Time, records []quota.Record) error {
		data = records[0].Data
		return nil
	})
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// Count adds one to the record "count", taking at least the given time over it.
func Count(ctx context.Context, store quota.Store, work time.Duration) error {
	return store.Update(ctx, Host, []string{"count"}, func(_ time.Time, records []quota.Record) error {
		time.Sleep(work)
		count, _ := strconv.Atoi(string(records[0].Data)) // An absent record counts as zero.
		records[0] = quota.Record{Data: []byte(strconv.Itoa(count + 1)), TTL: time.Hour}
		return nil
	})
}

// ExpectCount checks the total of the calls of [Count].
func ExpectCount(tb testing.TB, store quota.Store, want int) {
	tb.Helper()
	if got := Get(tb, store, "count"); string(got) != strconv.Itoa(want) {
		tb.Errorf("the count is %q, want %d", got, want)
	}
}

// Benchmark times a lone caller that rewrites small and large records, one and
// several at a time, with a deadline as the transport sets one.
func Benchmark(b *testing.B, store quota.Store) {
	for _, size := range []int{256, 64 << 10} {
		for _, names := range [][]string{{"a"}, {"a", "b", "c"}} {
			b.Run(fmt.Sprintf("bytes=%d/records=%d", size, len(names)), func(b *testing.B) {
				data := make([]byte, size)
				rewrite := func(_ time.Time, records []quota.Record) error {
					data[0]++
					for i := range records {
						records[i] = quota.Record{Data: data, TTL: time.Hour}
					}
					return nil
				}
				b.ReportAllocs()
				for b.Loop() {
					ctx, cancel := context.WithTimeout(context.Background(), time.Second)
					err := store.Update(ctx, Host, names, rewrite)
					cancel()
					if err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// BenchmarkContention has several handles update one record without a break.
// It reports the longest that any one update took.
func BenchmarkContention(b *testing.B, handles int, open func() quota.Store) {
	var begun atomic.Int64
	var workers sync.WaitGroup
	longest := make([]time.Duration, handles)
	for i := range handles {
		store := open()
		workers.Go(func() {
			for begun.Add(1) <= int64(b.N) {
				start := time.Now()
				if err := Count(b.Context(), store, 0); err != nil {
					b.Error(err)
					return
				}
				longest[i] = max(longest[i], time.Since(start))
			}
		})
	}
	workers.Wait()
	b.ReportMetric(slices.Max(longest).Seconds()*1000, "worst-ms")
	ExpectCount(b, open(), b.N)
}
