package delivery

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gammazero/deque"

	"github.com/weirproxy/weir/internal/clock"
)

// maxHeld bounds the tasks that are leased, wait for a retry or wait behind their key. Past it, none is taken
// from the source.
var maxHeld = Load{100_000, 64 << 20}

// A Dispatcher delivers the tasks of one source.
type Dispatcher[T any] struct {
	source  Source[T]
	witness Witness[T]    // or nil
	tenant  Tenant        // or nil
	epoch   string        // in its receipts, so that none from before a restart means anything
	wake    chan struct{} // for one of those who wait, who passes it on
	timer   *time.Timer
	ctx     context.Context
	stop    context.CancelFunc
	done    chan struct{}

	mu     sync.Mutex
	policy Policy
	paused bool
	counts Counts

	// A task that is held is in one of these, or on its way back to the source.
	leases map[uint64]*Task[T]
	ready  deque.Deque[*Task[T]]
	alarms alarms[T]
	lines  map[string][]*Task[T] // by key, behind the one that is out
	doomed []*Task[T]            // for Source.Fail

	held, sleeping Load
	lastLease      uint64
	turn           time.Time // of the next attempt
	timerAt        time.Time
	swept          time.Time
	outage         bool // the last attempt has failed in one
	wary           bool // or one may be beginning
}

// Counts describe a dispatcher. The totals run from its start.
type Counts struct {
	InFlight                             int
	Delivered, Finished, Retried, Failed uint64
}

// New returns a dispatcher, which must be closed.
func New[T any](source Source[T], policy Policy) *Dispatcher[T] {
	d := &Dispatcher[T]{
		source: source, policy: policy, epoch: strings.ToLower(rand.Text()[:12]), wake: make(chan struct{}, 1), done: make(chan struct{}),
		timer: time.NewTimer(0), leases: map[uint64]*Task[T]{}, lines: map[string][]*Task[T]{},
	}
	d.witness, _ = source.(Witness[T])
	d.tenant, _ = source.(Tenant)
	d.ctx, d.stop = context.WithCancel(context.Background())
	go d.keepTime()
	return d
}

// Close ends all waits for tasks. Attempts that are under way can still be settled.
func (d *Dispatcher[T]) Close() {
	d.stop()
	<-d.done
}

// Configure applies a policy to what happens from now on, and stops or resumes the handing out of tasks.
func (d *Dispatcher[T]) Configure(policy Policy, paused bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	old := d.policy
	d.policy, d.paused = policy, paused
	if policy.Rate != old.Rate {
		d.turn = time.Time{}
	}
	if policy.Expires != old.Expires {
		for _, t := range slices.Clone(d.alarms) {
			if t.lease == 0 {
				d.alarms.set(t, d.wakeTime(t))
			}
		}
	}
	d.ringAt(clock.Now())
}

// Wake says that the source may have more tasks.
func (d *Dispatcher[T]) Wake() { clock.Nudge(d.wake) }

// Counts returns a snapshot.
func (d *Dispatcher[T]) Counts() Counts {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.counts.InFlight = len(d.leases)
	return d.counts
}

// Recall gives the source back all tasks that wait, with those of each key in their order.
func (d *Dispatcher[T]) Recall() []*Task[T] {
	d.mu.Lock()
	defer d.mu.Unlock()
	tasks := d.ready.AppendToSlice(nil)
	d.ready.Clear()
	for _, t := range slices.Clone(d.alarms) {
		if t.lease == 0 {
			d.alarms.cancel(t)
			tasks = append(tasks, t)
		}
	}
	heads := tasks
	for key, line := range d.lines {
		tasks = append(tasks, line...)
		d.lines[key] = nil
	}
	for _, t := range heads {
		delete(d.lines, t.Key)
	}
	for _, t := range tasks {
		d.held.Add(-1, t.Size)
	}
	d.sleeping = Load{}
	return tasks
}

// Visit shows each task that is held. The visitor must not keep it, nor call the dispatcher.
func (d *Dispatcher[T]) Visit(visit func(*Task[T])) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.leases {
		visit(t)
	}
	for t := range d.ready.Iter() {
		visit(t)
	}
	for _, t := range d.alarms {
		if t.lease == 0 {
			visit(t)
		}
	}
	for _, line := range d.lines {
		for _, t := range line {
			visit(t)
		}
	}
}
