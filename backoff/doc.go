// Package backoff decides whether a failed request is sent again, and how long
// to wait first. It covers server errors and network errors. A refusal (429) is
// not a failure in this sense: the client retries it once, when the server says.
package backoff
