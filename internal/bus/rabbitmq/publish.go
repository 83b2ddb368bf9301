package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
)

// A publisher has one flight at a time.
type publisher struct {
	serial serial
	flight atomic.Pointer[flight] // the last
	sender sender
}

// A flight is the copies of one commit. It may outlast its Publish, for the sake of idempotency keys: what a
// broker has not confirmed it may yet store, so a retry is safe only once that is known.
type flight struct {
	messages []*message.Message
	parcels  []parcel // that are not confirmed
	queues   map[*queue]int

	stirred atomic.Int64 // when the broker last took or confirmed a copy
	// abandoned says that Publish has given up.
	abandoned atomic.Bool
	done      chan struct{}
	err       error
}

// A parcel is a message's copy for a group, or with no queue for plain clients.
type parcel struct {
	*message.Message
	serial serial
	queue  *queue
}

func (f *flight) stir() { f.stirred.Store(time.Now().UnixNano()) }

func (f *flight) silence() time.Duration {
	return time.Duration(time.Now().UnixNano() - f.stirred.Load())
}

func (f *flight) isOver() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

func isKeyed(m *message.Message) bool { return m.Once != dedupe.Key{} }

func (e *Engine) publishingTrouble() error {
	if state, _ := e.writing.get(); state.fault != nil {
		return state.fault
	}
	if f := e.flight.Load(); f != nil && f.abandoned.Load() && !f.isOver() {
		return errors.New("RabbitMQ has not confirmed an earlier publish")
	}
	return nil
}

// Publish implements [bus.Engine].
func (e *Engine) Publish(messages []*message.Message) error {
	if err := e.publishingTrouble(); err != nil {
		return err
	}
	if last := e.flight.Load(); last != nil && last.abandoned.Load() && slices.ContainsFunc(messages, e.isStored) {
		return errors.New("an earlier try has only now been confirmed")
	}
	f := e.pack(messages)
	e.flight.Store(f)
	wanted, cancel := context.WithCancel(e.running)
	defer cancel()
	e.workers.Go(func() {
		f.err = e.fly(wanted, f)
		f.land()
		close(f.done)
	})
	for {
		state, changed := e.writing.get()
		err, left := state.fault, e.patience-f.silence()
		if err == nil && left <= 0 {
			err = errSilent
		}
		if err != nil {
			f.abandoned.Store(true)
			return err
		}
		select {
		case <-f.done:
			return f.err
		case <-changed:
		case <-time.After(left):
		}
	}
}

func (e *Engine) isStored(m *message.Message) bool {
	_, found := e.keys.Find(m.Once.Hash, time.Now())
	return found && isKeyed(m)
}

// pack routes the messages.
func (e *Engine) pack(messages []*message.Message) *flight {
	f := &flight{messages: messages, queues: map[*queue]int{}, done: make(chan struct{})}
	f.stir()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, m := range messages {
		e.serial.n++
		for _, q := range e.queuesFor(m) {
			f.parcels = append(f.parcels, parcel{m, e.serial, q})
			f.queues[q]++
			q.mu.Lock()
			q.tally.send(m.Size())
			q.unlock()
		}
		if m.To == "" && m.For == nil {
			f.parcels = append(f.parcels, parcel{Message: m})
		}
	}
	return f
}

func (e *Engine) queuesFor(m *message.Message) (to []*queue) {
	groups := m.For
	if m.To != "" {
		groups = []string{m.To}
	} else if groups == nil {
		return e.route(m.Topic)
	}
	for _, group := range groups {
		if q := e.queues[group]; q != nil && !slices.Contains(to, q) {
			to = append(to, q)
		}
	}
	return to
}

// land leaves it to the next counts to find what has not been stored.
func (f *flight) land() {
	for q, n := range f.queues {
		q.mu.Lock()
		q.tally.flying -= n
		q.tally.stirred += n
		q.stirredAt = time.Now()
		q.mu.Unlock()
	}
	f.messages, f.parcels, f.queues = nil, nil, nil
}

// maxTries keeps a message that the broker cannot take from blocking all others.
const maxTries = 4

// fly returns when all copies are confirmed and the keys are saved. Keys come last, so that none stands for a
// message that was never stored. A group knows a copy that is sent twice by its serial.
func (e *Engine) fly(ctx context.Context, f *flight) error {
	keyed := slices.ContainsFunc(f.messages, isKeyed)
	for try := 1; len(f.parcels) > 0; try++ {
		conn, err := e.prepare(ctx, f)
		if err != nil {
			return err
		}
		if f.abandoned.Load() {
			f.parcels = slices.DeleteFunc(f.parcels, func(p parcel) bool { return !isKeyed(p.Message) })
		}
		if err := e.send(conn, f); errors.Is(err, errRejected) || err != nil && try == maxTries {
			return fmt.Errorf("RabbitMQ has not taken the message: %w", explained(err))
		}
		if keyed { // there is no way back now
			ctx = e.running
		}
	}
	if !keyed {
		return nil
	}
	for _, m := range f.messages {
		if isKeyed(m) {
			e.keys.Remember(m.Once, m.Published)
		}
	}
	return e.keys.Save()
}

// prepare waits for a connection, and for the sites of the flight's groups.
func (e *Engine) prepare(ctx context.Context, f *flight) (*connection, error) {
	for q := range f.queues {
		if err := q.awaitPlan(ctx); err != nil {
			return nil, err
		}
		for ; q.youth() > 0; f.stir() {
			if !clock.Sleep(ctx, q.youth(), nil) {
				return nil, context.Cause(ctx)
			}
		}
		if p, _ := q.plan.get(); p.doomed {
			f.parcels = slices.DeleteFunc(f.parcels, func(p parcel) bool { return p.queue == q })
		}
	}
	return e.writing.connection(ctx)
}
