package ledger

import (
	"math"
	"time"
)

const day = 24 * time.Hour

// A Time is an instant on the wall clock, in nanoseconds since 1970. Unlike the
// monotonic clock it means the same to every process, and it runs on while a
// machine is suspended. Zero is "no time".
type Time int64

// never is later than any reset.
const never = Time(math.MaxInt64)

// At converts t.
func At(t time.Time) Time { return Time(t.UnixNano()) }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// Std converts t to UTC, and zero to the zero [time.Time].
func (t Time) Std() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(t)).UTC()
}

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

func ceilSeconds(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }

// doubled returns d doubled n times, up to most.
func doubled(d time.Duration, n int, most time.Duration) time.Duration {
	for ; n > 0 && d < most; n-- {
		d *= 2
	}
	return min(d, most)
}
