// Package budget keeps the caps that users set. A [Tally] is what has been spent of
// one budget, and a [Reserve] the part of any window that a request leaves to others.
// A [Job] is a cap on the requests of one job. Nothing here reads the clock, sleeps,
// locks or does I/O.
package budget

import (
	"github.com/headroom/headroom/internal/traffic"
	"github.com/headroom/headroom/internal/window"
)

type (
	// A Time is an instant on the wall clock.
	Time = window.Time
	// A Request asks to be sent.
	Request = traffic.Request
	// A Wait holds a request.
	Wait = traffic.Wait
)
