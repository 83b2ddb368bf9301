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
	outbox outbox
}

// A flight is the copies of one commit. It may outlast its Publish, for the sake of idempotency keys: what a
// broker has not confirmed it may yet store, so a retry is safe only once that is known.
type flight struct {
	messages []routed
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

func newFlight(messages []routed) *flight {
	f := &flight{messages: messages, queues: map[*queue]int{}, done: make(chan struct{})}
	f.stir()
	return f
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
	f := e.flight.Load()
	if f == nil || !f.abandoned.Load() {
		return nil
	}
	// One that a crash has cut off is worth a short wait, just after the start.
	clock.Sleep(e.running, time.Until(e.started.Add(e.patience/4)), f.done)
	if !f.isOver() {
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
	f := newFlight(e.address(messages))
	e.pack(f)
	e.flight.Store(f)
	wanted, cancel := context.WithCancel(e.running)
	defer cancel()
	e.workers.Go(func() { e.land(f, e.launch(wanted, f)) })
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

// address gives each message its serial and its groups.
func (e *Engine) address(messages []*message.Message) []routed {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := make([]routed, len(messages))
	for i, m := range messages {
		e.serial.n++
		all[i] = routed{m, e.serial, m.For}
		if m.To != "" {
			all[i].groups = []string{m.To}
		} else if m.For == nil {
			all[i].groups = e.route(m.Topic)
		}
	}
	return all
}

// pack makes the flight's parcels, for the groups that exist.
func (e *Engine) pack(f *flight) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, m := range f.messages {
		for _, group := range m.groups {
			if q := e.queues[group]; q != nil {
				f.parcels = append(f.parcels, parcel{m.Message, m.serial, q})
				f.queues[q]++
				q.mu.Lock()
				q.tally.send(m.Size())
				q.unlock()
			}
		}
		if m.To == "" && m.For == nil {
			f.parcels = append(f.parcels, parcel{Message: m.Message})
		}
	}
}

// land ends a flight. It leaves it to the next counts to find what has not been stored.
func (e *Engine) land(f *flight, err error) {
	for q, n := range f.queues {
		q.mu.Lock()
		q.tally.flying -= n
		q.tally.stirred += n
		q.stirredAt = time.Now()
		q.mu.Unlock()
	}
	if e.running.Err() == nil { // or else the next start finishes it
		e.outbox.land()
	}
	f.messages = nil
	f.parcels = nil
	f.queues = nil
	f.err = err
	close(f.done)
}

// launch flies a new flight, unless Publish gives up before anything is sent. With keys there is no way back after that.
func (e *Engine) launch(wanted context.Context, f *flight) error {
	if !slices.ContainsFunc(f.messages, func(m routed) bool { return isKeyed(m.Message) }) {
		return e.fly(wanted, f)
	}
	if _, err := e.prepare(wanted, f); err != nil {
		return err
	}
	if err := e.outbox.add(f.messages); err != nil {
		return err
	}
	f.stir()
	return e.fly(e.running, f)
}

// maxTries keeps a message that the broker cannot take from blocking all others.
const maxTries = 4

// fly returns when all copies are confirmed and the keys are saved. Keys come last, so that none stands for a
// message that was never stored. A group knows a copy that is sent twice by its serial.
func (e *Engine) fly(ctx context.Context, f *flight) error {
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
	}
	keyed := false
	for _, m := range f.messages {
		if isKeyed(m.Message) {
			e.keys.Remember(m.Once, m.Published)
			keyed = true
		}
	}
	if !keyed {
		return nil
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
