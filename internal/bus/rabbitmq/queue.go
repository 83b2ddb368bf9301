package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/delivery"
)

// dueWithin is how long after the broker's last sign of life Fetch waits for messages that it has confirmed.
const dueWithin = 300 * time.Millisecond

var fetchAtOnce = delivery.Load{Count: 256, Bytes: 1 << 20}

var errSilent = errors.New("RabbitMQ does not answer")

// A queue is a [bus.Queue]. Its goroutine alone speaks to the broker.
type queue struct {
	engine *Engine
	group  string
	site   site
	plan   watched[plan]
	sent   watched[ackState]
	// counted says that it has had the queue to itself, and so knows the whole backlog.
	counted atomic.Bool

	arrivals, landed, work chan struct{} // for the bus, for Fetch, and for the goroutine
	ended                  chan struct{}

	mu    sync.Mutex
	hand  hand
	tally tally
	// gathered wait until all returned messages are there, and ready wait for Fetch.
	gathered, ready []*entry
	readyBytes      int
	unsent          []*entry // acked
	syncs           int      // that have been asked for
	stirredAt       time.Time
	reported        int // to the engine, in bytes
	dropped         bool
}

// An ackState says through which call of Sync the broker has the acks, or why it can get none.
type ackState struct {
	through int
	fault   error
}

// newQueue starts a group's goroutine, which follows that of a deleted group of the same name. It needs the lock.
func (e *Engine) newQueue(group string, p plan) *queue {
	q := &queue{
		engine: e, group: group, site: site(e.cfg.Prefix() + group), hand: newHand(), tally: tally{typical: firstGuess}, stirredAt: time.Now(),
		arrivals: make(chan struct{}, 1), landed: make(chan struct{}, 1), work: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	q.plan.set(p)
	q.mu.Lock()
	if found := e.tallies.found[group]; found.Count > 0 && !e.ledger.get(group).Doomed {
		q.tally.away, q.tally.typical = found, found.Bytes/found.Count
	}
	q.unlock()
	delete(e.tallies.found, group)
	before := e.leaving[group]
	e.workers.Go(func() {
		if before != nil {
			<-before.ended
		}
		q.run()
		close(q.ended)
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.leaving[group] == q {
			delete(e.leaving, group)
		}
	})
	return q
}

// unlock also keeps the engine's sum of the backlogs.
func (q *queue) unlock() {
	bytes := q.tally.total().Bytes
	if q.dropped {
		bytes = 0
	}
	q.engine.stored.Add(int64(bytes - q.reported))
	q.reported = bytes
	q.mu.Unlock()
}

// Fetch implements [bus.Queue]. It waits a moment for messages that are on their way, so that a pull which follows
// a confirm finds the message.
func (q *queue) Fetch() ([]bus.Delivery, error) {
	for {
		deliveries, wait := q.takeReady()
		if len(deliveries) > 0 || wait <= 0 || !clock.Sleep(q.engine.running, wait, q.landed) {
			return deliveries, nil
		}
	}
}

func (q *queue) takeReady() (deliveries []bus.Delivery, wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var taken delivery.Load
	for _, e := range q.ready {
		if taken.Reaches(fetchAtOnce) {
			break
		}
		deliveries = append(deliveries, e.Delivery)
		taken.Add(1, e.size)
		e.Message = nil // the bus has it from here on
	}
	if taken.Count > 0 {
		clear(q.ready[:taken.Count])
		q.ready = q.ready[taken.Count:]
		q.readyBytes -= taken.Bytes
		q.stirredAt = time.Now()
		clock.Nudge(q.work)
	}
	if state, _ := q.sent.get(); state.fault == nil && (q.tally.away.Count > q.tally.flying || len(q.gathered) > 0) {
		wait = dueWithin - time.Since(q.stirredAt)
	}
	return deliveries, wait
}

// release offers entries to the bus. It needs the lock.
func (q *queue) release(entries ...*entry) {
	for _, e := range entries {
		q.ready = append(q.ready, e)
		q.readyBytes += e.size
	}
	clock.Nudge(q.arrivals)
	clock.Nudge(q.landed)
}

// Arrivals implements [bus.Queue].
func (q *queue) Arrivals() <-chan struct{} { return q.arrivals }

// Ack implements [bus.Queue]. A message that has lost its lease is acked when it comes again.
func (q *queue) Ack(tags ...uint64) {
	q.mu.Lock()
	defer q.unlock()
	q.unsent = slices.Grow(q.unsent, len(tags))
	for _, tag := range tags {
		if e := q.hand.ack(tag); e != nil {
			q.tally.near.Add(-1, e.size)
			if e.lease != 0 {
				q.unsent = append(q.unsent, e)
			}
		}
	}
	clock.Nudge(q.work)
}

// Sync implements [bus.Queue]. AMQP confirms no ack, so it returns when the queue has answered a later question.
func (q *queue) Sync() error {
	q.mu.Lock()
	q.syncs++
	mine := q.syncs
	q.mu.Unlock()
	clock.Nudge(q.work)
	ctx, cancel := context.WithTimeoutCause(q.engine.running, q.engine.patience, errSilent)
	defer cancel()
	state, err := q.sent.await(ctx, func(s ackState) bool { return s.through >= mine || s.fault != nil })
	if err == nil && state.through < mine {
		err = state.fault
	}
	if err != nil {
		return fmt.Errorf("the ack has not reached RabbitMQ: %w", err)
	}
	return nil
}

// Backlog implements [bus.Queue].
func (q *queue) Backlog() (messages int, bytes int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	total := q.tally.total()
	return total.Count, int64(total.Bytes)
}
