// Package delivery hands work from a Source to those who do it, whether they pull it or have it pushed. It
// keeps the leases, the pace and the order of each key, and decides what is tried again and when.
package delivery

import (
	"time"
)

// A Task is one piece of work. Once its source has given it up, only the dispatcher touches it.
type Task[T any] struct {
	Item T
	// Key holds the task back while an earlier one with the same key has not ended. Empty means never.
	Key  string
	Size int
	// Since is when its age began.
	Since time.Time
	// Attempts counts those that have begun, and Error says why the last has failed.
	Attempts int
	Error    string
	// Due is the earliest time for the next attempt.
	Due time.Time
	// Rank puts the tasks of a [Witness] in order, the lowest first.
	Rank int64
	// Forgiven is how many of the Attempts do not count toward the limit.
	Forgiven int
	// Timeout ends an attempt's lease, however that is extended. Zero means never.
	Timeout time.Duration
	// Result is that of the last attempt's outcome.
	Result any

	doubts    int
	withdrawn bool
	began     time.Time // the last attempt
	lease     uint64    // zero unless an attempt is under way
	alarm     time.Time // when its lease or its wait ends
	place     int       // among the alarms, from 1; zero if it has none
}

// A Source supplies tasks, and keeps what has become of them. It calls [Dispatcher.Wake] when it has more.
type Source[T any] interface {
	// Next gives up a task, or nil if none is at hand. It must not wait, nor call the dispatcher.
	Next() *Task[T]
	// Finish forgets tasks that are done.
	Finish([]*Task[T]) error
	// Fail keeps tasks that are not to be tried again. After an error it is called again.
	Fail([]*Task[T]) error
	// Postpone takes tasks back until they are due. After an error they wait in memory.
	Postpone([]*Task[T]) error
}

// A Witness is a source that ranks its tasks and keeps their history. Each task without a key goes back to it after
// a failed attempt. These calls must not wait, nor call the dispatcher.
type Witness[T any] interface {
	// Outranks reports whether the next task is to go before this one.
	Outranks(*Task[T]) bool
	// Began tells of an attempt.
	Began(*Task[T])
	// Lingers tells that one has ended, and the task stays with the dispatcher.
	Lingers(*Task[T], Verdict)
}

// A Tenant is a source that is not always this process's to deliver from.
type Tenant interface {
	// Holds reports whether an attempt may begin now. It must not wait, nor call the dispatcher.
	Holds() bool
}

// A Verdict is how an attempt has ended.
type Verdict uint8

// The verdicts.
const (
	Done     Verdict = iota
	Again            // after the backoff, or Wait if that is longer
	Requeued         // after Wait
	Failed           // for good
	Untried          // it was not begun after all, and no other is to be for Wait
	Excused          // it failed in an outage, which says nothing about the task and is not counted
	Doubted          // likewise, but it may be the cause, so after maxDoubts it is counted
)

func (v Verdict) isOutage() bool { return v == Excused || v == Doubted }

// An Outcome is a verdict with its particulars.
type Outcome struct {
	Verdict Verdict
	Error   string
	Wait    time.Duration
	// Pause, on a failure, makes further attempts go one at a time, and the next only after this long.
	Pause  time.Duration
	Result any
}

const maxDoubts = 20

// A Load is an amount of tasks.
type Load struct{ Count, Bytes int }

// Add counts n tasks of this size, or with a negative n takes them off.
func (l *Load) Add(n, size int) { l.Count, l.Bytes = l.Count+n, l.Bytes+n*size }

// Reaches reports whether there is no room for more under a limit.
func (l Load) Reaches(limit Load) bool { return l.Count >= limit.Count || l.Bytes >= limit.Bytes }
