// Package rabbitmq is the bus's engine on RabbitMQ, 3.10 or later with no plugins.
//
// Each group has a quorum queue, at a [site], and one goroutine that builds it, consumes from it and in the end
// deletes it. Declare and Delete only say what is wanted, so they work while the broker is down. Publishing has a
// connection of its own, since an alarm blocks that.
package rabbitmq

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/stream"
	"github.com/weirproxy/weir/internal/topic"
)

type timing struct {
	// patience is how long a caller waits for a broker that shows no progress.
	patience time.Duration
	// infancy is how long after making a quorum queue the broker may still forget it in a crash, with all that it
	// has confirmed.
	infancy time.Duration
}

var usualTiming = timing{patience: 2500 * time.Millisecond, infancy: 1200 * time.Millisecond}

const buildsAtOnce = 8

var errClosed = errors.New("weir is stopping")

// An Engine is a [bus.Remote].
type Engine struct {
	cfg config.RabbitMQ
	timing
	keys    *dedupe.Table
	ledger  ledger
	tallies tallies
	mark    mark
	stored  atomic.Int64 // in all queues

	started time.Time
	// lingered is when the last of the start's waits has ended, and lastMade when a queue was last made.
	lingered, lastMade atomic.Pointer[time.Time]

	reading, writing link
	building         chan struct{}
	publisher
	ear

	// Work ends with running, and sockets are cut with connected.
	running, connected context.Context
	stop               context.CancelCauseFunc
	cut                context.CancelFunc
	workers, links     sync.WaitGroup

	mu      sync.Mutex
	queues  map[string]*queue
	leaving map[string]*queue // those of deleted groups, while their goroutines run
	route   func(topic string) (groups []string)
}

// Opener returns how to start an engine on a broker, which need not be up.
func Opener(cfg config.RabbitMQ) bus.Opener { return opener(cfg, usualTiming) }

func opener(cfg config.RabbitMQ, t timing) bus.Opener {
	return func(store *stream.Engine, keys *dedupe.Table) (bus.Engine, error) {
		e := &Engine{
			cfg: cfg, timing: t, keys: keys, reading: link{purpose: "consuming"}, writing: link{purpose: "publishing"},
			ear: ear{earReady: &watched[bool]{}}, building: make(chan struct{}, buildsAtOnce), queues: map[string]*queue{}, leaving: map[string]*queue{},
		}
		if err := e.load(store); err != nil {
			return nil, err
		}
		unfinished, err := e.outbox.open(store, keys)
		if err != nil {
			return nil, err
		}
		if err := e.start(); err != nil {
			e.Close()
			return nil, fmt.Errorf("bus.rabbitmq: %w", err)
		}
		if len(unfinished) > 0 {
			e.finish(unfinished)
		}
		return e, nil
	}
}

func (e *Engine) load(store *stream.Engine) (err error) {
	if e.ledger.table, e.ledger.records, err = stream.LoadTable[record](store, "bindings"); err != nil {
		return err
	}
	e.mark, e.serial.epoch = mark("~"+rand.Text()[:10]), time.Now().UnixNano()
	for _, r := range e.ledger.records {
		e.mark = r.Mark
	}
	e.reroute()
	return e.tallies.load(store)
}

func (e *Engine) start() error {
	e.running, e.stop = context.WithCancelCause(context.Background())
	e.connected, e.cut = context.WithCancel(context.Background())
	e.links.Go(func() { e.keep(&e.reading) })
	e.links.Go(func() { e.keep(&e.writing) })
	ctx, cancel := context.WithTimeout(e.running, e.patience/2) // to learn of a mistake, and yet not hold up reads
	defer cancel()
	if state, _ := e.reading.await(ctx, linkState.isKnown); isMistake(state.fault) {
		return state.fault
	}
	e.started = time.Now()
	e.lingered.Store(&e.started)
	e.workers.Go(e.keepTallies)
	e.workers.Go(func() { e.outbox.keepTrim(e.running) })
	e.mu.Lock()
	defer e.mu.Unlock()
	for group, r := range e.ledger.all() {
		if r.Doomed {
			e.dismiss(group)
		}
	}
	return nil
}

// Close sends the last acks, unless the broker keeps it waiting.
func (e *Engine) Close() {
	e.stop(errClosed)
	defer time.AfterFunc(e.patience/3, e.cut).Stop()
	e.workers.Wait()
	e.reading.close()
	e.writing.close()
	e.cut()
	e.links.Wait()
	e.saveTallies()
}

// Declare implements [bus.Engine]. What the broker has not done when it returns is done before the next publish.
func (e *Engine) Declare(group string, topics topic.Patterns) (bus.Queue, error) {
	e.mu.Lock()
	q := e.queues[group]
	if q == nil {
		q = e.newQueue(group, plan{topics: topics, wanted: 1})
		e.queues[group] = q
	}
	q.retarget(topics)
	e.reroute()
	e.mu.Unlock()
	e.linger(q.awaitPlan)
	return q, nil
}

// Delete implements [bus.Engine]. If the broker is down, it is done when that is back.
func (e *Engine) Delete(group string) error {
	e.mu.Lock()
	q := e.dismiss(group)
	e.mu.Unlock()
	err := e.ledger.update(group, func(r *record) { r.Doomed = r.Site != "" })
	e.linger(func(ctx context.Context) error {
		select {
		case <-q.ended:
		case <-ctx.Done():
		}
		return nil
	})
	return err
}

// dismiss has a group's goroutine delete its queue.
func (e *Engine) dismiss(group string) *queue {
	q := e.queues[group]
	if q == nil {
		q = e.newQueue(group, plan{doomed: true})
	}
	q.doom()
	delete(e.queues, group)
	e.leaving[group] = q
	e.reroute()
	return q
}

// linger waits for the broker to do something, if it is up. The calls that follow closely on the start share one
// deadline, so that many groups hold up reads no longer than one.
func (e *Engine) linger(wait func(context.Context) error) {
	const closely = 200 * time.Millisecond
	if state, _ := e.reading.get(); !state.isUp() {
		return
	}
	end, last := time.Now().Add(e.patience), e.lingered.Load()
	if time.Since(*last) < closely {
		end = e.started.Add(e.patience)
		defer func() { e.lingered.Store(new(time.Now())) }()
	}
	ctx, cancel := context.WithDeadline(e.running, end)
	defer cancel()
	_ = wait(ctx) // the work goes on, and its faults are logged
}

func (e *Engine) reroute() {
	e.route = topic.Remember(func(name string) (groups []string) {
		for _, q := range e.queues {
			if p, _ := q.plan.get(); p.topics.Matches(name) {
				groups = append(groups, q.group)
			}
		}
		return groups
	})
}

func (e *Engine) allQueues() map[string]*queue {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.queues)
}

func (e *Engine) groups() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.queues)
}

// Stored implements [bus.Remote].
func (e *Engine) Stored() int64 { return e.stored.Load() }

// Trouble implements [bus.Remote].
func (e *Engine) Trouble(group string) error {
	if group == "" {
		return e.publishingTrouble()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if q := e.queues[group]; q != nil {
		p, _ := q.plan.get()
		return cmp.Or(p.fault, p.stalled)
	}
	return nil
}

// Stall implements [bus.Remote]. The broker does not count what it has leased to the node that had the bus before.
func (e *Engine) Stall(group string) error {
	e.mu.Lock()
	q := e.queues[group]
	e.mu.Unlock()
	if q == nil {
		return nil
	}
	if acks, _ := q.sent.get(); acks.fault != nil || q.counted.Load() {
		return acks.fault
	}
	return errors.New("weir does not yet consume from its queue")
}
