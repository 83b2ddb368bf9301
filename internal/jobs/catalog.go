package jobs

import (
	"log/slog"
	"maps"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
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
