// Package jobs keeps jobs and their records, and runs the queues and schedules that they are in.
//
// Each change stores the whole job anew: in one journal while it is open, and in another once it has ended. An index
// in memory says where each job's latest copy is, and lines up those that wait. A job that its queue's dispatcher
// has taken is a run, which gathers its events for the next commit.
package jobs

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/intake"
	"github.com/weirproxy/weir/internal/push"
	"github.com/weirproxy/weir/internal/stream"
)

// Outlets are what queues deliver to, beside workers who pull.
type Outlets interface {
	push.Outlets
	// Invalidate drops from the cache what a write may have changed.
	Invalidate(*exchange.Request, *exchange.Response)
}

// Jobs are a node's. They outlive reloads, and are safe for concurrent use.
type Jobs struct {
	pending, history cachedJournal
	engine           *stream.Engine
	outlets          Outlets
	duty             *delivery.Duty
	// room returns how many more bytes may be stored, and the error for those who come after that.
	room   func() (bytes int64, why error)
	disk   config.Size // the size of the file system
	config atomic.Pointer[config.Config]

	// mu is taken after a dispatcher's lock, and no journal is called with it.
	mu sync.Mutex
	index
	dirty, voided []*run
	failing       bool // since a commit has, and until all that is dirty is stored

	intake *intake.Line[request]
	stamp  int64 // the last job's creation, for commits alone

	changing  sync.Mutex // one change to the queues or schedules at a time
	catalog   *catalog.Catalog[config.Queue]
	queues    atomic.Pointer[map[string]*queue]
	timetable timetable
}

// Open reads all jobs, and needs [Jobs.Apply] before it takes any. Close it before the store.
func Open(store *stream.Engine, cfg config.Bus, room func() (int64, error), outlets Outlets) (*Jobs, error) {
	j := &Jobs{engine: store, outlets: outlets, room: room, index: newIndex()}
	_, size := store.Disk() // which is zero if unknown
	j.disk = cmp.Or(config.Size(size), 1024*config.TB)
	j.config.Store(&config.Config{Bus: cfg})
	j.queues.Store(&map[string]*queue{})
	if err := j.loadAll(store); err != nil {
		return nil, err
	}
	j.duty = delivery.NewDuty()
	j.intake = intake.Open(j.commit)
	// A record on disk brings back all of its jobs, even those that were forgotten. If this fails, upkeep tries again.
	_ = j.repeat(j.forget)
	j.duty.Go(j.keepTime)
	j.duty.Go(j.keepUp)
	return j, nil
}

func (j *Jobs) loadAll(store *stream.Engine) (err error) {
	if j.pending.Journal, err = stream.OpenJournal(store, "jobs", stream.Payload); err != nil {
		return err
	}
	if j.history.Journal, err = stream.OpenJournal(store, "history", stream.Payload); err != nil {
		return err
	}
	if j.catalog, err = catalog.Open(store, queueKind); err != nil {
		return err
	}
	if err := j.timetable.open(store); err != nil {
		return err
	}
	// The history is read first, so that the open copies of jobs that have ended are passed over.
	if err := errors.Join(j.history.Follow(0, j.follow(true)), j.pending.Follow(0, j.follow(false))); err != nil {
		return err
	}
	j.rekey()
	j.stamp = j.latest
	return nil
}

// Quiesce ends the waits of workers and callers, and begins no more attempts or ticks. It returns when the pushes
// under way have ended, or ctx has. New jobs and acks are served until Close.
func (j *Jobs) Quiesce(ctx context.Context) {
	j.changing.Lock()
	defer j.changing.Unlock()
	j.duty.WindDown(ctx, func() {
		for _, q := range *j.queues.Load() {
			q.close()
		}
	})
}

// Close stores what has been accepted, and stops.
func (j *Jobs) Close() {
	j.duty.Abort()
	j.Quiesce(context.Background())
	j.timetable.stop()
	j.duty.End()
	j.intake.Close()
}

// Traffic returns a number that grows while jobs come or go.
func (j *Jobs) Traffic() uint64 { return j.pending.Last() + j.history.Last() }
