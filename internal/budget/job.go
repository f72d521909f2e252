package budget

import "sync/atomic"

// A Job is what is left of the cap on one job's requests. It is safe for concurrent use.
type Job struct {
	left  atomic.Int64
	outer *Job
}

// NewJob returns a cap of n requests, within outer unless that is nil.
func NewJob(n int, outer *Job) *Job {
	j := &Job{outer: outer}
	j.left.Store(int64(n))
	return j
}

// Take spends one request, and reports whether there was one.
func (j *Job) Take() bool {
	for left := j.left.Load(); left > 0; left = j.left.Load() {
		if j.left.CompareAndSwap(left, left-1) {
			if j.outer == nil || j.outer.Take() {
				return true
			}
			j.left.Add(1)
			break
		}
	}
	return false
}

// Refund gives back one that was not sent.
func (j *Job) Refund() {
	for ; j != nil; j = j.outer {
		j.left.Add(1)
	}
}

// IsSpent reports whether none is left. A nil Job has no end.
func (j *Job) IsSpent() bool { return j != nil && (j.left.Load() <= 0 || j.outer.IsSpent()) }
