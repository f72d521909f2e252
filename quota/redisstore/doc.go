// Package redisstore keeps quota state in Redis or Valkey, so that a fleet of
// processes behaves like one client. It works with a single server, Sentinel
// and Cluster, and there is nothing to close but the client that you gave it.
//
// # Layout
//
//	headroom:{@HOST}:NAME         a string: the record's data, as it was given
//	headroom:{@HOST}:NAME/turn    a string: set briefly, under contention
//
// "headroom:" is [Config.Prefix]. HOST and NAME are escaped as by
// [net/url.PathEscape]. The braces keep a host's records in one Cluster slot,
// and the "@" makes that hold for an empty host too. Every key expires. The
// store writes nothing else, and the transport gives it no secrets.
//
// # Updates
//
// An update runs on a guess: the records as this Store last saw them, and the
// server's TIME as it last saw it plus what has passed since. One Lua script
// checks the guess and writes the result, so an update of records that nobody
// else has changed takes one round trip. If the guess was wrong, the script
// returns the current records and time, and the update runs again. A guessed
// time is accepted if it is not ahead of the server's and at most 50 ms behind.
// A Store remembers the 10,000 records that it used last.
//
// An update that loses twice claims the next turn on its records. Other writers
// then pause, unless they have waited longer, so that a slow or distant process
// is not starved by quick ones. The turn of a process that dies lapses after
// 20 ms plus twice the time that its last try took, and a second at most.
//
// # Faults
//
// When an update fails because its context ended or its connection broke, it
// may still have been written. It is never written twice: the client's own
// retries are turned off for the script. An update gives up on a silent server
// when its context ends, except that one that is cancelled within a second of
// its deadline may wait for the deadline.
//
// On a Cluster, a host's updates may fail while its slot is being migrated.
// Redis replicates asynchronously, so a failover can lose the latest updates.
// A server that evicts keys under memory pressure can drop records early; give
// it room, or the noeviction policy.
package redisstore
