package jobs

import (
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"math"
	"slices"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/problem"
)

// PutQueue makes a queue or replaces its keys. It keeps its jobs.
func (j *Jobs) PutQueue(name string, keys json.RawMessage) (client.Queue, error) {
	j.changing.Lock()
	defer j.changing.Unlock()
	s, err := j.catalog.Propose(j.config.Load(), name, keys)
	if err != nil {
		return client.Queue{}, err
	}
	return j.reconfigure(name, *s)
}

// Pause stops or resumes a queue's deliveries. It goes on taking jobs, and stays so through restarts.
func (j *Jobs) Pause(name string, paused bool) (client.Queue, error) {
	j.changing.Lock()
	defer j.changing.Unlock()
	q, err := j.queue(name)
	if err != nil {
		return client.Queue{}, err
	}
	s := *q.settings.Load()
	s.Entry.Paused = paused
	return j.reconfigure(name, s)
}

func (j *Jobs) reconfigure(name string, s settings) (client.Queue, error) {
	if j.duty.Taking.Err() != nil {
		return client.Queue{}, problem.ErrStopping
	}
	if err := j.catalog.Store(name, s.Entry); err != nil {
		return client.Queue{}, problem.Unavailable(err)
	}
	j.configure(name, &s)
	return j.Queue(name)
}

const beingDeleted = "it is being deleted"

// DeleteQueue cancels a queue's jobs, drops it, and returns it as it was. One that is in the file stays.
func (j *Jobs) DeleteQueue(name, by string) (client.Queue, error) {
	j.changing.Lock()
	defer j.changing.Unlock()
	q, err := j.queue(name)
	if err != nil {
		return client.Queue{}, err
	}
	was := q.describe()
	before := *q.settings.Load()
	inFile := j.config.Load().Queues[name] != nil
	cutoff := micros()
	if !inFile {
		cutoff = math.MaxInt64
		closing := before
		closing.Detached = beingDeleted
		j.configure(name, &closing)
		err = j.change(func(*commit) error { return nil }) // which waits for the commit that may be adding its last jobs
	}
	for err == nil {
		ids := j.oldest(q.lane, cutoff, func(slot) bool { return true }, scheduled, queued, running, retrying)
		if len(ids) == 0 {
			break
		}
		err = j.endAll(ids, func(*Job) event { return event{state: cancelled, by: by, error: "its queue was deleted"} })
	}
	slog.Info("deleted", "queue", name, "backlog", was.Backlog)
	if inFile {
		return was, err
	}
	if err == nil {
		err = j.catalog.Delete(name)
	}
	if err != nil {
		j.configure(name, &before)
		return was, problem.Unavailable(errors.Join(errors.New("the queue is not deleted, though some of its jobs may be cancelled"), err))
	}
	j.retire(q)
	q.close()
	return was, nil
}

func (j *Jobs) queue(name string) (*queue, error) {
	if q := (*j.queues.Load())[name]; q != nil {
		return q, nil
	}
	return nil, queueKind.Unknown(name)
}

func (j *Jobs) attached(name string) (*queue, error) {
	q, err := j.queue(name)
	if err == nil {
		err = queueKind.CheckAttached(name, q.settings.Load())
	}
	return q, err
}

// Queue describes a queue.
func (j *Jobs) Queue(name string) (client.Queue, error) {
	q, err := j.queue(name)
	if err != nil {
		return client.Queue{}, err
	}
	return q.describe(), nil
}

// Queues describes all queues, in the order of their names.
func (j *Jobs) Queues() client.Queues {
	list, queues := []client.Queue{}, *j.queues.Load()
	for _, name := range slices.Sorted(maps.Keys(queues)) {
		list = append(list, queues[name].describe())
	}
	return client.Queues{Queues: list}
}
