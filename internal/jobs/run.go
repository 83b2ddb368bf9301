package jobs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/problem"
)

type task = delivery.Task[*run]

// A run is a job's stay with its queue's dispatcher. It holds what has happened to the job and is not yet stored,
// and is guarded by Jobs.mu.
type run struct {
	task  task
	queue *queue
	slot  slot
	id    ID
	// loaded is a stored copy, once an attempt has needed it.
	loaded *Job

	// version is that of the stored copy, and events are those since.
	version uint32
	events  []event
	// attempt is the event for the one under way, which joins the others when that ends.
	attempt  event
	state    state
	attempts int
	due      int64
	status
	abort context.CancelFunc // of a push

	dirty    bool // it is among those that the next commit stores
	released bool // the dispatcher has let go of it
	over     bool // the index has too
}

func micros() int64 { return clock.Now().UnixMicro() }

// overlay brings a stored copy up to date. Unless all is set, it stops short of an end, which is not to be seen
// before it is on disk.
func (r *run) overlay(j *Job, all bool) {
	for i, e := range r.events {
		if r.version+uint32(i) < j.version {
			continue
		}
		if e.state.hasEnded() && !all {
			j.attempts, j.progress = int32(r.attempts), r.progress
			return
		}
		j.record(e)
		if e.state == retrying {
			j.due = r.due
		}
	}
	if r.progress != nil {
		j.progress = r.progress
	}
	j.attempts = int32(r.attempts)
	if len(r.events) > 0 {
		j.result, j.failure = r.result, r.failure
		if j.Route != "" {
			j.result = j.result.asReply()
		}
	}
}

// stored is told of a new stored copy. It returns the run if the job has ended behind the dispatcher's back.
func (r *run) stored(e *entry) (void *run) {
	if n := min(int(e.version)-int(r.version), len(r.events)); n > 0 {
		r.version, r.events = r.version+uint32(n), slices.Clone(r.events[n:])
	}
	r.over = e.stored.ended || r.released && len(r.events) == 0
	if r.over && !r.released {
		return r
	}
	return nil
}

// Next implements [delivery.Source].
func (q *queue) Next() *task {
	j := q.jobs
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failing {
		return nil // what is done now might be done again
	}
	first, found := q.lane.ready.DeleteMin()
	if !found {
		return nil
	}
	e := j.at(first.slot)
	r := &run{queue: q, slot: first.slot, id: e.id, version: e.version, state: e.state, attempts: int(e.attempts), due: e.due}
	r.task = task{
		Item: r, Size: int(e.stored.size), Since: time.UnixMicro(e.since), Attempts: int(e.attempts), Forgiven: int(e.forgiven),
		Rank: first.rank,
	}
	if e.line != (dedupe.Hash{}) {
		r.task.Key, r.task.Due = string(e.line[:]), time.UnixMicro(e.due)
	}
	j.runs[first.slot] = r
	return &r.task
}

// Outranks implements [delivery.Witness].
func (q *queue) Outranks(t *task) bool {
	q.jobs.mu.Lock()
	defer q.jobs.mu.Unlock()
	first, found := q.lane.ready.Min()
	return found && first.rank < t.Rank
}

// Began implements [delivery.Witness].
func (q *queue) Began(t *task) {
	j, r := q.jobs, t.Item
	j.mu.Lock()
	defer j.mu.Unlock()
	if r.over {
		return
	}
	t.Timeout = cmp.Or(j.at(r.slot).timeout, q.settings.Load().Config.Timeout)
	r.attempt, r.attempts = event{at: micros(), state: running}, t.Attempts
	r.setState(running)
}

func (r *run) setState(s state) {
	r.state = s
	r.queue.jobs.restate(r.slot, s)
}

// Lingers implements [delivery.Witness].
func (q *queue) Lingers(t *task, verdict delivery.Verdict) {
	j, r := q.jobs, t.Item
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case r.over:
	case verdict == delivery.Untried:
		r.attempt, r.attempts = (event{}), t.Attempts
		if r.attempts > int(j.at(r.slot).forgiven) || len(r.events) > 0 {
			r.setState(retrying)
		} else {
			r.setState(queued)
		}
	default:
		r.conclude(retrying)
		r.setState(retrying)
		j.intake.Wake()
	}
}

// conclude notes how an attempt has ended, for the next commit.
func (r *run) conclude(to state) {
	t, end := &r.task, event{at: micros(), state: to, by: r.attempt.by}
	if r.attempt.at != 0 {
		r.events = append(r.events, r.attempt)
	}
	if to != succeeded {
		end.error = t.Error
	}
	r.result, _ = t.Result.(*Result)
	r.events = append(r.events, end)
	r.attempt = event{}
	r.attempts = t.Attempts
	r.due = t.Due.UnixMicro()
	r.failure = end.error
	r.abort = nil
	if j := r.queue.jobs; !r.dirty {
		r.dirty = true
		j.dirty = append(j.dirty, r)
	}
}

// Holds implements [delivery.Tenant]. While ends cannot be stored another node may take over, who knows nothing of them.
func (q *queue) Holds() bool {
	if !q.jobs.engine.IsShared() {
		return true
	}
	q.jobs.mu.Lock()
	defer q.jobs.mu.Unlock()
	return q.jobs.engine.Holds() && !q.jobs.failing
}

// Finish implements [delivery.Source].
func (q *queue) Finish(tasks []*task) error { return q.release(tasks, succeeded) }

// Fail implements [delivery.Source]. What cannot be stored now stays in memory until it can.
func (q *queue) Fail(tasks []*task) error {
	_ = q.release(tasks, failed)
	return nil
}

// Postpone implements [delivery.Source]. As with Fail, what cannot be stored stays in memory.
func (q *queue) Postpone(tasks []*task) error {
	_ = q.release(tasks, retrying)
	return nil
}

// release takes tasks back from the dispatcher, and returns when their new state is on disk.
func (q *queue) release(tasks []*task, to state) error {
	q.jobs.mu.Lock()
	for _, t := range tasks {
		if r := t.Item; !r.over {
			r.conclude(to)
			r.released = true
		}
	}
	q.jobs.mu.Unlock()
	return q.jobs.change(func(c *commit) error {
		if c.partial {
			return problem.Unconfirmed(errors.New("it is catching up after a fault"))
		}
		return nil
	})
}
