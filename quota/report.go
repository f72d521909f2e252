package quota

import "time"

// A Report is what one response says about the server's limits.
// [Report.Read] fills it from the headers.
type Report struct {
	// Windows are the limits that the response describes, sorted by name.
	Windows []Window
	// Counter is the server's own name for the counter that the request drew
	// on, such as a resource or a bucket. It is empty when none is named.
	Counter string
	// RetryAfter is how long the server asks callers to wait. It is read from
	// error responses only.
	RetryAfter Delay
	// Cached is set when the response says that it came from a cache. Its
	// counts are then old, so Windows is empty.
	Cached bool
	// NoRetry is set when the server asks that the request not be sent again.
	NoRetry bool

	parser *parser
}

// A Window is one limit as a response describes it.
type Window struct {
	// Name tells the windows of one response apart: "day", "tokens", "burst".
	// It is empty for the window that the headers do not qualify.
	Name string
	// Unit is what the window counts.
	Unit Unit
	// Limit is the whole allowance and Remaining what is left of it.
	Limit, Remaining Count
	// Reset is the time until quota returns.
	Reset Delay
	// Length is how long the window lasts, or zero if the response does not say.
	Length time.Duration
}

// A Unit is what a window counts.
type Unit uint8

// The kinds of thing that servers count.
const (
	// Requests are counted down by one for each call.
	Requests Unit = iota
	// Weight is tokens, points, bytes or anything else of which a call takes an
	// amount that only the server knows. Such a window holds calls when empty.
	Weight
	// Concurrent is calls in progress. Such a window never holds a call.
	Concurrent
)

// A Count is a number that may be unknown, which is not the same as zero.
type Count struct {
	N     int
	Known bool
}

// A Delay is a time to wait, from the arrival of a response. It may be unknown.
type Delay struct {
	// In is never negative.
	In time.Duration
	// Step is the precision of the header: a second for "17", a millisecond for
	// "2.375". The server may have rounded either way by up to this much.
	Step time.Duration
	// Absolute is set when the header named an instant, and not a length of time.
	Absolute bool
	Known    bool
}
