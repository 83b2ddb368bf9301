package client

import (
	"cmp"
	"errors"
	"time"
)

// These are why a handler's context ends, as [context.Cause] gives it. At a job's timeout that is
// [context.DeadlineExceeded].
var (
	ErrCancelled = errors.New("the job was cancelled")
	// ErrLeaseLost means that the attempt has ended for weir, and that another may have begun.
	ErrLeaseLost = errors.New("the lease was lost")
	// ErrStopped means that the handler has outlasted [WithGrace].
	ErrStopped = errors.New("the consumer has stopped")
)

// Reject returns an error with which a handler gives up for good: the message becomes a dead letter, or the job
// fails. Any other error has it tried again after the backoff.
func Reject(reason error) error {
	return &verdict{reason: cmp.Or(reason, errors.New("rejected")), final: true}
}

// RetryAfter returns an error with which a handler has the next attempt made after a delay, in place of the backoff.
// The attempt counts as any other.
func RetryAfter(delay time.Duration, reason error) error {
	return &verdict{reason: cmp.Or(reason, errors.New("requeued")), delay: durationOf(delay)}
}

type verdict struct {
	reason error
	final  bool
	delay  Duration
}

func (v *verdict) Error() string { return v.reason.Error() }
func (v *verdict) Unwrap() error { return v.reason }

// A failure is what weir is told of an error. Attempts with the same share a nack.
type failure struct {
	reason         string
	final, untried bool
	delay          Duration
}

// maxReason is what weir keeps.
const maxReason = 2 << 10

func failureOf(err error) *failure {
	reason := err.Error()
	f := &failure{reason: reason[:min(len(reason), maxReason)]}
	if v, ok := errors.AsType[*verdict](err); ok {
		f.final, f.delay = v.final, v.delay
	}
	return f
}

func (f failure) nack(receipts ...string) Nack {
	return Nack{Receipts: Receipts{receipts}, Requeue: new(!f.final), Delay: f.delay, Error: f.reason, Untried: f.untried}
}
