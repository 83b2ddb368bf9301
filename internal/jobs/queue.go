package jobs

import (
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/push"
	"github.com/weirproxy/weir/internal/stream"
)

type settings = catalog.Settings[config.Queue]

var queueKind = catalog.Kind[config.Queue]{
	Noun:   "queue",
	InFile: func(cfg *config.Config) map[string]*config.Queue { return cfg.Queues },
	Parse:  (*config.Config).ParseQueue,
	Idle:   func(catalog.Entry) *config.Queue { return &config.Queue{Delivery: config.Idle()} },
}

// A queue is one as it runs. It is the source of its dispatcher's tasks.
type queue struct {
	jobs       *Jobs
	name       string
	lane       *lane
	settings   atomic.Pointer[settings]
	dispatcher *delivery.Dispatcher[*run]
	duty       *delivery.Duty
}

func (q *queue) policy() delivery.Policy {
	return delivery.Policy{Delivery: q.settings.Load().Config.Delivery}
}

// close returns when the pushes under way have ended.
func (q *queue) close() {
	q.duty.StopTaking()
	q.dispatcher.Close()
	q.duty.End()
}

// Check returns an error if a configuration would stop a queue that the API has made.
func (j *Jobs) Check(cfg *config.Config) error {
	j.changing.Lock()
	defer j.changing.Unlock()
	if len(*j.queues.Load()) == 0 { // as at a start, when such a queue is detached
		return nil
	}
	return j.catalog.Check(j.config.Load(), cfg)
}

// CheckStored is [Jobs.Check] on a node that does not run the jobs.
func CheckStored(store *stream.Engine, from, to *config.Config) error {
	return queueKind.CheckStored(store, from, to)
}

// Apply makes the file's queues run beside those of the API, and its schedules tick.
func (j *Jobs) Apply(cfg *config.Config) {
	j.changing.Lock()
	defer j.changing.Unlock()
	j.config.Store(cfg)
	planned := j.catalog.Plan(cfg)
	for name, s := range planned {
		if err := j.catalog.Store(name, s.Entry); err != nil {
			slog.Error("cannot store a queue, which is not listed if it leaves the file before that is done", "queue", name, "error", err)
		}
		j.configure(name, s)
	}
	for name, q := range *j.queues.Load() {
		if planned[name] == nil {
			j.retire(q)
		}
	}
	j.timetable.apply(j, cfg.Schedules)
}

func (j *Jobs) configure(name string, s *settings) {
	queues := maps.Clone(*j.queues.Load())
	q := queues[name]
	if q == nil {
		q = &queue{jobs: j, name: name, duty: j.duty.Part()}
		q.dispatcher = delivery.New[*run](q, delivery.Policy{})
		j.mu.Lock()
		q.lane = j.lane(name)
		q.lane.wake = q.dispatcher.Wake
		j.mu.Unlock()
	}
	old := q.settings.Load()
	s.Replace(q.duty.Taking, old, func() {
		q.settings.Store(s)
		q.dispatcher.Configure(q.policy(), s.Halted())
	})
	if s.Detached != "" && s.Detached != beingDeleted && (old == nil || old.Detached != s.Detached) {
		slog.Warn("a queue is detached: it keeps its jobs and runs none", "queue", name, "why", s.Detached)
	}
	if keys := s.Config; keys.Push != nil {
		target := pusher{j, push.NewSender(name, keys.Delivery, j.config.Load(), j.outlets), "upstream " + keys.Push.Upstream}
		q.duty.Go(func() {
			q.dispatcher.Drive(s.Lasts, q.duty.Working, target, delivery.Crew{Workers: keys.Concurrency, Batch: 1})
		})
	}
	queues[name] = q
	j.queues.Store(&queues)
}

// retire takes a queue off the list, so that it takes no more jobs.
func (j *Jobs) retire(q *queue) {
	queues := maps.Clone(*j.queues.Load())
	delete(queues, q.name)
	j.queues.Store(&queues)
	q.duty.StopTaking()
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
	cutoff, closing := micros(), before
	if !inFile {
		cutoff, closing.Detached = math.MaxInt64, beingDeleted
		j.configure(name, &closing)
		err = j.change(func(*commit) error { return nil }) // in which the last jobs may have been added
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

func (q *queue) describe() client.Queue {
	s := q.settings.Load()
	d := client.Queue{GroupState: s.State(q.name)}
	d.InFlight, d.Totals = q.dispatcher.Counts().Describe()
	if s.Detached == "" {
		d.QueueKeys = s.Config.Keys()
	}
	q.jobs.mu.Lock()
	defer q.jobs.mu.Unlock()
	d.Backlog = q.lane.backlog.count
	d.BacklogBytes = q.lane.backlog.bytes
	d.Dead = q.lane.byState[failed].Len()
	d.States = map[client.State]int{}
	for s, all := range q.lane.byState {
		d.States[stateNames[s]] = all.Len()
		if first, found := all.Min(); found && state(s) != scheduled && !state(s).hasEnded() {
			d.OldestAge = max(d.OldestAge, time.Since(timeOf(q.jobs.at(first.slot).since)).Round(time.Millisecond).Seconds())
		}
	}
	return d
}
