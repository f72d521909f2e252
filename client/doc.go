// Package client calls rate-limited HTTP APIs without being refused.
//
// [New] returns an *http.Client, and [NewTransport] an http.RoundTripper, that
// reads the limit headers of each response, tracks what is left for each host
// and credential, slows down as that nears zero, and waits for the reset. It
// retries a 429 once, after the wait that the server asks for, and backs off on
// 500, 503 and network errors. The zero [Config] suits most APIs.
//
// A wait that cannot fit a call's deadline or [Config.MaxWait] is not begun: the
// call fails at once with a *quota.LimitError that says when to come back. When
// no retry follows a response, the caller gets it whole, and [CheckResponse]
// turns it into an error.
//
// Mark batch work with [Background], and it yields to other calls on the same
// key. Cap spending with a quota.Budget. Share all of it between processes with
// a quota.Store.
package client
