package jobs

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/pack"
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
	// These are in microseconds. No two jobs are created in the same.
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

const firstEvents, lastEvents = 10, 190

// record adds an event, and with it changes the state.
func (j *Job) record(e event) {
	if j.state == scheduled && j.version > 0 && j.due <= e.at && e.state != queued { // which is not written when it comes
		j.history = append(slices.Clip(j.history), event{at: j.due, state: queued})
	}
	if j.history = append(j.history, e); len(j.history) > firstEvents+lastEvents {
		j.history = slices.Delete(j.history, firstEvents, len(j.history)-lastEvents)
	}
	j.state, j.version = e.state, j.version+1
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

// fingerprintOf does not depend on the spacing of some JSON.
func fingerprintOf(payload []byte) dedupe.Hash {
	var compact bytes.Buffer
	_ = json.Compact(&compact, payload) // it has been parsed
	return dedupe.HashOf(compact.String())
}

// A record of a journal is jobs, each after its length. One that is only an id and a version is a tombstone.
func (j *Job) appendTo(w *pack.Writer) {
	w.Bytes(j.id[:])
	for _, n := range [...]int64{
		int64(j.version), int64(j.attempts), int64(j.forgiven), int64(j.state), int64(j.priority), j.created, j.since - j.created, j.due - j.created, int64(j.timeout),
	} {
		w.Int(n)
	}
	for _, h := range [...]*dedupe.Hash{&j.line, &j.once, &j.unique, &j.owner, &j.caller, &j.fingerprint} {
		if *h == (dedupe.Hash{}) {
			w.Bytes(nil)
		} else {
			w.Bytes(h[:])
		}
	}
	w.String(j.Queue)
	w.String(j.key)
	w.String(j.Route)
	w.Bytes(j.payload)
	w.Bytes(j.progress)
	j.result.appendTo(w)
	w.String(j.failure)
	w.Int(int64(len(j.history)))
	for _, e := range j.history {
		w.Int(e.at - j.created)
		w.Int(int64(e.state))
		w.String(e.by)
		w.String(e.error)
	}
	if j.trace.Parent != "" {
		w.String(j.trace.Parent)
		w.String(j.trace.State)
	}
}

func tombstoneOf(s *summary) (w pack.Writer) {
	w.Bytes(s.id[:])
	w.Int(int64(s.version))
	return w
}

// readHead reads up to the queue's name, which is empty for a tombstone. The job borrows from the reader.
func (j *Job) readHead(r *pack.Reader) {
	copy(j.id[:], r.Bytes())
	j.version = uint32(r.Int())
	j.attempts = int32(r.Int())
	j.forgiven = int32(r.Int())
	j.state = state(r.Int()) % states
	j.priority = uint8(r.Int())
	j.created = r.Int()
	j.since = j.created + r.Int()
	j.due = j.created + r.Int()
	j.timeout = time.Duration(r.Int())
	for _, h := range [...]*dedupe.Hash{&j.line, &j.once, &j.unique, &j.owner, &j.caller, &j.fingerprint} {
		copy(h[:], r.Bytes())
	}
	j.Queue = r.Borrowed()
}

// MarshalBinary returns the job as it is stored, for another node.
func (j *Job) MarshalBinary() ([]byte, error) {
	var w pack.Writer
	j.appendTo(&w)
	return w, nil
}

// UnmarshalBinary reads what MarshalBinary has written.
func (j *Job) UnmarshalBinary(stored []byte) error {
	*j = *decodeJob(bytes.Clone(stored))
	return nil
}

func decodeJob(stored []byte) *Job {
	j, r := new(Job), &pack.Reader{Rest: stored}
	j.readHead(r)
	j.key = r.Borrowed()
	j.Route = r.Borrowed()
	j.payload = r.Bytes()
	j.progress = r.Bytes()
	j.result = readResult(r)
	j.failure = r.Borrowed()
	n := r.Count()
	j.history = make([]event, n, n+2)
	for i := range j.history {
		j.history[i] = event{j.created + r.Int(), state(r.Int()) % states, r.Borrowed(), r.Borrowed()}
	}
	if len(r.Rest) > 0 {
		j.trace = client.Trace{Parent: r.Borrowed(), State: r.Borrowed()}
	}
	return j
}
