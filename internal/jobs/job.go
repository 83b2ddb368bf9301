package jobs

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
)

// An ID cannot be guessed.
type ID [16]byte

func newID() (id ID) {
	rand.Read(id[:])
	return id
}

func (id ID) String() string { return message.IDCoding.EncodeToString(id[:]) }

// parseID returns the zero ID, which is no job's, for text that is none.
func parseID(text string) ID {
	if b, err := message.IDCoding.DecodeString(text); err == nil && len(b) == len(ID{}) {
		return ID(b)
	}
	return ID{}
}

type state uint8

// The states, as they are stored.
const (
	scheduled state = iota
	queued
	running
	retrying
	succeeded
	failed
	cancelled
	states
)

var stateNames = [states]client.State{client.Scheduled, client.Queued, client.Running, client.Retrying, client.Succeeded, client.Failed, client.Cancelled}

func (s state) hasEnded() bool { return s >= succeeded }

// A summary is what is kept of a job in memory. It has no pointers, so the collector need not look at it.
type summary struct {
	id ID
	// version counts the job's events, and tells the later of two stored copies.
	version            uint32
	attempts, forgiven int32
	state              state
	priority           uint8
	// These are in microseconds. No two jobs have the same created.
	created, since int64
	due            int64 // when it may next run, or when it has ended
	timeout        time.Duration
	// line stands for its key, once for its idempotency key, and unique for its job.unique. Each may be zero.
	line, once, unique dedupe.Hash
}

// A Job is all that is stored of one. Each change stores all of it anew.
type Job struct {
	summary
	Queue, key string
	// Route is that of a queued write, and owner stands for the verified caller who has made it, if there was one.
	Route string
	owner dedupe.Hash
	// caller and fingerprint stand for who has asked for it and for what, to tell a repeat.
	caller, fingerprint dedupe.Hash
	// payload is JSON, or for a queued write the stored request.
	payload []byte
	trace   client.Trace
	status
	history []event
}

// A status is what attempts change.
type status struct {
	progress []byte
	result   *Result
	failure  string
}

type event struct {
	at        int64
	state     state
	by, error string
}

// A long history keeps only its first and last events.
const firstEvents, lastEvents = 10, 190

// record adds an event, and with it changes the state.
func (j *Job) record(e event) {
	// Nothing is stored when a scheduled job comes due, so that event is added with the next.
	if j.state == scheduled && j.version > 0 && j.due <= e.at && e.state != queued {
		j.history = append(slices.Clip(j.history), event{at: j.due, state: queued})
	}
	if j.history = append(j.history, e); len(j.history) > firstEvents+lastEvents {
		j.history = slices.Delete(j.history, firstEvents, len(j.history)-lastEvents)
	}
	j.state = e.state
	j.version++
	if e.state.hasEnded() {
		j.due = e.at
	}
}

// Name returns the job's id.
func (j *Job) Name() string { return j.id.String() }

// View returns the job as the API shows it.
func (j *Job) View() client.Job {
	view := client.Job{
		ID: j.Name(), Queue: j.Queue, State: stateNames[j.state], Priority: int(j.priority), Key: j.key, Created: timeOf(j.created),
		Attempts: int(j.attempts), Payload: j.payload, Result: j.result.shown(), Error: j.failure, Trace: j.trace,
		History: make([]client.Event, len(j.history)),
	}
	if len(j.progress) > 0 {
		view.Progress = j.progress
	}
	if j.Route != "" {
		view.Payload = decodeWrite(j.payload).shown()
	}
	if j.state == scheduled || j.state == retrying {
		view.RunAt = timeOf(j.due)
	}
	for i, e := range j.history {
		view.History[i] = client.Event{At: timeOf(e.at), State: stateNames[e.state], By: e.by, Error: e.error}
	}
	return view
}

// AppendBrief appends the JSON that the client of a queued write sees, which names no backend or worker.
func (j *Job) AppendBrief(b []byte, repeat bool) []byte {
	b = fmt.Appendf(b, `{"id":"%s","state":"%s","attempts":%d`, j.id, stateNames[j.state], j.attempts)
	if len(j.progress) > 0 {
		b = append(append(b, `,"progress":`...), j.progress...)
	}
	if j.result != nil && j.state.hasEnded() {
		b = append(append(b, `,"result":`...), j.result.shown()...)
	}
	if repeat {
		b = append(b, `,"duplicate":true`...)
	}
	return append(b, '}')
}

// IsFor reports whether a verified caller may see the job: its own, or anyone if it has none.
func (j *Job) IsFor(caller string) bool {
	return j.owner == dedupe.Hash{} || j.owner == hashOfCaller(caller)
}

// Reply returns the backend's answer to a queued write that has ended with one, or else nil.
func (j *Job) Reply() *Result {
	if j.state != succeeded && j.state != failed || j.result == nil || j.result.Lost {
		return nil
	}
	return j.result
}

func timeOf(micros int64) time.Time { return time.UnixMicro(micros).UTC() }
