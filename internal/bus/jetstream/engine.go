// Package jetstream is the bus's engine on JetStream.
//
// The messages of one commit that go to the same groups, their audience, are packed into one record of one
// journal, so they cost one fsync and are stored once. A second journal holds each group's position: how far it
// has come, and which messages before that it has yet to ack.
package jetstream

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/stream"
	"github.com/weirproxy/weir/internal/topic"
)

// fullRecord is the size at which a record takes no more messages.
const fullRecord = 768 << 10

// An Engine is a [bus.Engine].
type Engine struct {
	messages, positions *stream.Journal
	keys                *dedupe.Table
	stop                context.CancelFunc
	done                chan struct{}

	// The locks are taken in this order. The journals are never called with mu.
	publishing sync.Mutex // so that the groups do not change between routing a message and storing it
	route      func(topic string) audience

	saving sync.Mutex
	saved  uint64 // through, as the journal of positions has it

	mu         sync.Mutex
	queues     map[string]*queue
	numbered   map[int]*queue
	segments   segments
	freshBytes int
	through    uint64 // the last record that the queues know of
	pinned     span   // what an export has yet to read
}

// Open loads the groups' positions, and the idempotency keys that were stored only with their messages.
func Open(store *stream.Engine, keys *dedupe.Table) (bus.Engine, error) {
	e, err := openJournals(store, stream.Payload)
	if err != nil {
		return nil, err
	}
	e.keys = keys
	e.done = make(chan struct{})
	e.segments = segmentsOf(slices.Collect(maps.Keys(e.messages.Subjects())), e.messages.Last())
	if e.saved != e.through { // the journal has lost its end
		if err := e.save(); err != nil {
			return nil, err
		}
	}
	if err := e.messages.Follow(e.through, e.arrive); err != nil {
		return nil, err
	}
	e.through = e.messages.Last()
	e.reroute()
	var ctx context.Context
	ctx, e.stop = context.WithCancel(context.Background())
	go e.maintain(ctx)
	return e, nil
}

// openJournals returns an engine that knows its groups' positions, and runs nothing.
func openJournals(store *stream.Engine, use stream.Use) (e *Engine, err error) {
	e = &Engine{queues: map[string]*queue{}, numbered: map[int]*queue{}}
	if e.messages, err = stream.OpenJournal(store, "messages", use); err != nil {
		return nil, err
	}
	if e.positions, err = stream.OpenJournal(store, "positions", stream.Latest); err != nil {
		return nil, err
	}
	return e, e.readPositions()
}

// Close stops the work in the background, and saves the positions.
func (e *Engine) Close() {
	e.stop()
	<-e.done
	_ = e.save() // or else some messages are delivered again
}

// Declare implements [bus.Engine].
func (e *Engine) Declare(group string, topics topic.Patterns) (bus.Queue, error) {
	e.publishing.Lock()
	defer e.publishing.Unlock()
	e.mu.Lock()
	q := e.queues[group]
	if q == nil {
		number := 0
		for e.numbered[number] != nil {
			number++
		}
		// An earlier group may have had the number, but nothing before this point is ever read for this one.
		q = e.add(group, position{number: number, through: e.through, touched: e.through})
		q.changed, q.isNew = true, true
	}
	isNew := q.isNew
	e.mu.Unlock()
	if isNew {
		if err := e.save(); err != nil {
			return nil, err
		}
	}
	q.topics = topics
	e.reroute()
	return q, nil
}

func (e *Engine) add(group string, p position) *queue {
	q := newQueue(e, group, p)
	e.queues[group] = q
	e.numbered[p.number] = q
	return q
}

// Delete implements [bus.Engine].
func (e *Engine) Delete(group string) error {
	e.publishing.Lock()
	defer e.publishing.Unlock()
	e.saving.Lock()
	defer e.saving.Unlock()
	// An empty record takes the position's place. Were that dropped, a crash could bring back one that it had replaced.
	if err := e.positions.Append(stream.Record{Subject: positionSubject(group)}); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if q := e.queues[group]; q != nil {
		delete(e.queues, group)
		delete(e.numbered, q.number)
		for _, a := range q.fresh {
			e.hold(a, -1)
		}
		q.fresh = nil
	}
	e.reroute()
	return nil
}

func (e *Engine) reroute() {
	e.route = topic.Remember(func(name string) audience {
		var numbers []int
		for _, q := range e.queues {
			if q.topics.Matches(name) {
				numbers = append(numbers, q.number)
			}
		}
		return audienceOf(numbers...)
	})
}

// Publish implements [bus.Engine].
func (e *Engine) Publish(messages []*message.Message) error {
	e.publishing.Lock()
	defer e.publishing.Unlock()
	var records []stream.Record
	for _, p := range e.pack(messages) {
		data := make([]byte, 0, p.size)
		for _, m := range p.messages {
			data = message.Append(data, m)
		}
		records = append(records, stream.Record{Subject: e.subjectFor(p.audience, len(data)), Data: data})
	}
	return e.messages.Append(records...)
}

// A parcel is the messages for one record.
type parcel struct {
	audience audience
	messages []*message.Message
	size     int
	closed   bool
}

// pack sorts messages into parcels. A group whose topics have several audiences reads their records one after
// the other, so a message joins an earlier parcel only if none of its groups has been given a later one.
func (e *Engine) pack(messages []*message.Message) (parcels []*parcel) {
	open, latest := map[audience]*parcel{}, map[int]*parcel{}
	for _, m := range messages {
		a := e.audienceFor(m)
		if a == nobody {
			if m.Once == (dedupe.Key{}) {
				continue
			}
			m = &message.Message{Once: m.Once, Published: m.Published, Due: m.Published}
		}
		p := open[a]
		if p == nil || p.closed || p.size >= fullRecord {
			p = &parcel{audience: a}
			open[a] = p
			parcels = append(parcels, p)
			for _, number := range a.members() {
				if earlier := latest[number]; earlier != nil {
					earlier.closed = true
				}
				latest[number] = p
			}
		}
		p.messages = append(p.messages, m)
		p.size += m.Size() + len(m.To)
	}
	return parcels
}

func (e *Engine) audienceFor(m *message.Message) audience {
	groups := m.For
	if m.To != "" {
		groups = []string{m.To}
	} else if groups == nil {
		return e.route(m.Topic)
	}
	var numbers []int
	for _, group := range groups {
		if q := e.queues[group]; q != nil {
			numbers = append(numbers, q.number)
		}
	}
	return audienceOf(numbers...)
}

func (e *Engine) subjectFor(a audience, size int) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.segments.subjectFor(a, size, e.through)
}

// arrive is how the queues learn of a record, whether it is new or found at a start.
func (e *Engine) arrive(r stream.Record) {
	count, bytes := 0, 0
	for stored := range message.In(r.Data) {
		count++
		bytes += len(stored)
		stored.RememberKey(e.keys)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.segments.note(r)
	e.through = r.Seq
	if s.audience.isCarried() {
		return
	}
	shared := &arrival{Record: r}
	for _, number := range s.members {
		if q := e.numbered[number]; q != nil && r.Seq > q.through {
			q.arrive(shared, count, bytes)
		}
	}
}
