// Package speed holds the benchmarks of what a call costs.
//
// Each prints a table. Its rows take turns in short rounds, so that a busy
// machine slows them alike, and each figure is given for the best round and for
// the median one. The best is steadier, but can miss garbage collection and
// contention between cores: on a quiet machine, trust the median. To repeat a
// table, add -benchtime 3x. To profile one row:
//
//	go test ./speed -bench Profile/GET/headroom -cpuprofile cpu.out
package speed
