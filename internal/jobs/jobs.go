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
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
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
	pending, history shelf
	engine           *stream.Engine
	outlets          Outlets
	// room returns how many more bytes may be stored, and the error for those who come after that.
	room   func() (bytes int64, why error)
	disk   config.Size // the size of the file system
	config atomic.Pointer[config.Config]

	// mu is taken after a dispatcher's lock, and no journal is called with it.
	mu sync.Mutex
	index
	dirty, voided []*run
	failing       bool // since a commit has, and until all that is dirty is stored

	intake    sync.Mutex
	requests  []request
	closed    bool
	wake      chan struct{}
	committed chan struct{} // closed after the last commit
	stamp     int64         // the last job's creation, for commits alone

	changing  sync.Mutex // one change to the queues or schedules at a time
	catalog   *catalog.Catalog[config.Queue]
	queues    atomic.Pointer[map[string]*queue]
	timetable timetable

	// Deliveries begin while taking lasts, and are aborted when working ends.
	taking, working         context.Context
	stopTaking, stopWorking context.CancelFunc
	background              sync.WaitGroup
}

// Open reads all jobs, and needs [Jobs.Apply] before it takes any. Close it before the store.
func Open(store *stream.Engine, cfg config.Bus, room func() (int64, error), outlets Outlets) (*Jobs, error) {
	j := &Jobs{engine: store, outlets: outlets, room: room, index: newIndex(), wake: make(chan struct{}, 1), committed: make(chan struct{})}
	_, size := store.Disk() // which is zero if unknown
	j.disk = cmp.Or(config.Size(size), 1024*config.TB)
	j.config.Store(&config.Config{Bus: cfg})
	j.queues.Store(&map[string]*queue{})
	var errs [4]error
	j.pending.Journal, errs[0] = stream.OpenJournal(store, "jobs", stream.Payload)
	j.history.Journal, errs[1] = stream.OpenJournal(store, "history", stream.Payload)
	j.catalog, errs[2] = catalog.Open(store, queueKind)
	errs[3] = j.timetable.open(store)
	err := errors.Join(errs[:]...)
	if err == nil { // the ends first, so that the copies from before them are passed over
		err = errors.Join(j.history.Follow(0, j.follow(true)), j.pending.Follow(0, j.follow(false)))
	}
	if err != nil {
		return nil, err
	}
	j.rekey()
	j.stamp = j.latest
	j.working, j.stopWorking = context.WithCancel(context.Background())
	j.taking, j.stopTaking = context.WithCancel(j.working)
	go j.commitAll()
	_ = j.repeat(j.forget) // what a record on disk has brought back with the rest of it; upkeep tries again
	j.background.Go(j.keepTime)
	j.background.Go(j.keepUp)
	return j, nil
}

// Quiesce ends the waits of workers and callers, and begins no more attempts or ticks. It returns when the pushes
// under way have ended, or ctx has. New jobs and acks are served until Close.
func (j *Jobs) Quiesce(ctx context.Context) {
	j.changing.Lock()
	defer j.changing.Unlock()
	j.stopTaking()
	defer context.AfterFunc(ctx, j.stopWorking)()
	for _, q := range *j.queues.Load() {
		q.close()
	}
}

// Close stores what has been accepted, and stops.
func (j *Jobs) Close() {
	j.stopWorking()
	j.Quiesce(j.working)
	j.timetable.stop()
	j.background.Wait()
	j.intake.Lock()
	j.closed = true
	j.intake.Unlock()
	clock.Nudge(j.wake)
	<-j.committed
}

// Traffic returns a number that grows while jobs come or go.
func (j *Jobs) Traffic() uint64 { return j.pending.Last() + j.history.Last() }
