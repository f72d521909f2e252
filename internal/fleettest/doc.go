// Package fleettest tests several transports that share a store: in virtual
// time on the [Memory] of this package, and as real processes on Redis and on
// files.
//
// To print how cost grows with the number of replicas:
//
//	go test ./internal/fleettest -run Growth -v -replicas 1,10,100,1000 -seconds 60
package fleettest
