// Package ledger decides what may be sent.
//
// A [Ledger] is plain data: what a server has said about its limits, what we
// have spent of a budget, and what is in flight. Its methods take the time and
// return decisions; they never sleep, lock or do I/O, so one implementation
// serves memory and every store. The JSON names of its fields are the stored
// format.
//
// A request draws on up to three ledgers, together called [Books]: its
// account's, its key's and its host's. An account has one or more counters, a
// counter has windows, and each thing that has to be estimated about them (when
// a window resets, how it refills, who else draws on it, a pace where the
// headers show no limit) is a small type in a file of its own.
//
// While there is quota to spare, the books hand their work to a [Pass].
package ledger
