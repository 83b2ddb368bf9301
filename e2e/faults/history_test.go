package faults

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A moment is the time since a run began. There is one clock, the test's.
type moment = time.Duration

// A span is when something has happened, at an instant that is not known.
type span struct{ Began, Ended moment }

// precedes reports whether s was surely over before the other began.
func (s span) precedes(other span) bool { return s.Ended < other.Began }

func (s span) overlaps(other span) bool { return !s.precedes(other) && !other.precedes(s) }

func (s span) within(other span) bool { return other.Began <= s.Began && s.Ended <= other.Ended }

func (s span) String() string {
	return fmt.Sprintf("%.3f–%.3fs", s.Began.Seconds(), s.Ended.Seconds())
}

// A call is a request to a node. Its Status is zero if no answer came.
type call struct {
	span
	Node   string
	Status int
	Error  string `json:",omitempty"`
}

func (c call) ok() bool { return c.Status/100 == 2 }

// isOpen reports whether the call may or may not have taken effect, at any time since it began.
func (c call) isOpen() bool { return c.Status == 0 || c.Status == http.StatusServiceUnavailable }

func (c call) String() string { return fmt.Sprintf("%v on %s", c.span, c.Node) }

// A history is all that the clients have seen of a run, which ends when the bus says that no work is left.
type history struct {
	Start time.Time
	Terms terms

	Writes   []write
	Attempts []attempt
	// Finishes are the times that a job was first seen to have succeeded with some result.
	Finishes []record
	// Records are those of all jobs, at the end.
	Records []record
	Purges  []purge
	Reads   []read
	Reports []report

	Faults []fault
	Halts  []halt
	// Surprises are what no fault excuses, such as a 500, or a node that exits by itself.
	Surprises []string
}

// terms are what the configuration promises.
type terms struct {
	Lanes []lane
	Tick  time.Duration
	// RabbitMQ carries the messages. It confirms no acks, and has its own quorum.
	RabbitMQ bool
}

// A lane is a group or a queue.
type lane struct {
	Name string
	// Inlet is the topic of a group, and the name of a queue.
	Inlet           string
	IsQueue, Pushed bool
	// Exact says that a confirmed ack is final.
	Exact             bool
	Rate, Concurrency int
}

func (l lane) path() string {
	if l.IsQueue {
		return "/v1/queues/" + l.Name
	}
	return "/v1/groups/" + l.Name
}

func (t terms) lane(name string) lane {
	return t.Lanes[slices.IndexFunc(t.Lanes, func(l lane) bool { return l.Name == name })]
}

func (t terms) isQueue(inlet string) bool {
	return slices.ContainsFunc(t.Lanes, func(l lane) bool { return l.IsQueue && l.Inlet == inlet })
}

// A write is one try at storing a message or a job. All tries of one have the same Serial and idempotency key. A Key
// has one writer, whose serials rise, and who goes on to the next only when one is confirmed.
type write struct {
	call
	Inlet     string
	Serial    int
	Key       string `json:",omitempty"`
	ID        string `json:",omitempty"`
	Duplicate bool   `json:",omitempty"`
}

// An attempt is a message or job in a consumer's hands. A schedule's job has no Serial.
type attempt struct {
	// Number tells it from all others, and is the result that it gives a job.
	Number int
	Lane   string
	Serial int
	ID     string
	// Published tells apart two stored messages that have one id.
	Published time.Time `json:",omitzero"`
	// Given is the pull, or the instant at which a push arrived.
	Given call
	// Verdict is ack or nack, and Settled is that call. Nothing answers the reply to a push.
	Verdict string `json:",omitempty"`
	Settled call   `json:",omitzero"`
}

const ack, nack = "ack", "nack"

func (a attempt) isAcked() bool { return a.Verdict == ack && a.Settled.ok() }

func (a attempt) mayBeAcked() bool { return a.isAcked() || a.Verdict == ack && a.Settled.isOpen() }

// A record is a job as a listing has shown it.
type record struct {
	call
	ID, Queue, State string
	Created          time.Time
	Result           int
}

// A purge follows the origin's change of a page to Version. One ByEvent is a message to a group that purges.
type purge struct {
	call
	Page, Version int
	ByEvent       bool `json:",omitempty"`
}

type read struct {
	call
	Page, Version int
}

// A report is a node's status.
type report struct {
	call
	Owner    string
	CaughtUp bool
	// EventsDone says that the group that purges has no backlog.
	EventsDone bool
}

// A fault is struck from Struck on, is in full force during its span, and is gone at Healed. By Recovered all works again.
type fault struct {
	span
	Kind                      string
	Struck, Healed, Recovered moment
	Victims                   []string
	// Serving are the nodes that must take writes meanwhile, and Minority those that must refuse them.
	Serving, Minority []string
	// NoBroker says that RabbitMQ takes no messages, so that Serving is of the other writes alone.
	NoBroker bool
}

// A halt is a time in which a process may not have run.
type halt struct {
	span
	Node   string
	Paused bool
}

// A recorder keeps a history while it is made.
type recorder struct {
	mu sync.Mutex
	history
}

func (r *recorder) now() moment { return time.Since(r.Start) }

// note adds an entry to one of the recorder's lists.
func note[T any](r *recorder, list *[]T, entry T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, entry)
}

func (r *recorder) surprise(format string, args ...any) {
	note(r, &r.Surprises, fmt.Sprintf("at %.3fs, ", r.now().Seconds())+fmt.Sprintf(format, args...))
}

// sofar returns the history until now. Entries never change, so it is safe to read.
func (r *recorder) sofar() history {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.history
}

// groupBy keeps the order within each group.
func groupBy[K comparable, T any](list []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, entry := range list {
		groups[key(entry)] = append(groups[key(entry)], entry)
	}
	return groups
}

func filter[T any](list []T, keep func(T) bool) (kept []T) {
	for _, entry := range list {
		if keep(entry) {
			kept = append(kept, entry)
		}
	}
	return kept
}
