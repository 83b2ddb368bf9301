package jobs

import (
	"bytes"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/pack"
)

// A record of a journal is jobs, each after its length. One that is only an id and a version is a tombstone.

func (j *Job) appendTo(w *pack.Writer) {
	w.Bytes(j.id[:])
	w.Int(int64(j.version))
	w.Int(int64(j.attempts))
	w.Int(int64(j.forgiven))
	w.Int(int64(j.state))
	w.Int(int64(j.priority))
	w.Int(j.created)
	w.Int(j.since - j.created)
	w.Int(j.due - j.created)
	w.Int(int64(j.timeout))
	for _, h := range j.hashes() {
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

// hashes returns the job's, in the order in which they are stored.
func (j *Job) hashes() [6]*dedupe.Hash {
	return [...]*dedupe.Hash{&j.line, &j.once, &j.unique, &j.owner, &j.caller, &j.fingerprint}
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
	for _, h := range j.hashes() {
		copy(h[:], r.Bytes())
	}
	j.Queue = r.Borrowed()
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
