package simulation_test

import (
	"log"
	"runtime"
	"time"
)

const (
	// No scenario comes near either of these unless something spins.
	mostGoroutines = 20_000
	mostRealTime   = time.Minute
)

// watch ends the process if a run spins. Virtual time stands still then, so
// nothing in the bubble can notice, and a panic would print every goroutine.
func watch(name string) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		ticks := time.Tick(20 * ms)
		for began := time.Now(); runtime.NumGoroutine() < mostGoroutines && time.Since(began) < mostRealTime; {
			select {
			case <-stopped:
				return
			case <-ticks:
			}
		}
		log.Fatalf("FAIL: %s spins while virtual time stands still, with %d goroutines", name, runtime.NumGoroutine())
	}()
	return func() { close(stopped) }
}
