package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/topic"
)

const (
	maxListeners = 4096
	// maxUnread is how far a listener may fall behind. They share the messages, and so this memory.
	maxUnread = 8 << 20
)

// The audience is all who listen to the live broadcast.
type audience struct {
	mu        sync.Mutex
	listeners map[*Listener]bool
	route     func(topic string) []*Listener // nil after a change
	cut       uint64
	// remote is the engine, if it has other publishers. It is overheard while anybody listens.
	remote Remote
}

// A Listener is told of messages as they are published. Nothing is stored for it.
type Listener struct {
	audience *audience
	topics   topic.Patterns
	arrivals chan struct{}
	// Ended is done when the listener is closed or the bus stops, or with another cause when it is cut off.
	Ended context.Context
	end   context.CancelCauseFunc

	unread []*message.Message
	bytes  int
}

// Listen returns a listener, which must be closed.
func (b *Bus) Listen(topics topic.Patterns) (*Listener, error) {
	a := &b.audience
	await := func() {}
	defer func() { await() }() // which runs after the unlock
	a.mu.Lock()
	defer a.mu.Unlock()
	if b.duty.Taking.Err() != nil {
		return nil, problem.ErrStopping
	}
	if len(a.listeners) >= maxListeners {
		return nil, problem.Unavailable(fmt.Errorf("the broadcast has its %d listeners", maxListeners))
	}
	l := &Listener{audience: a, topics: topics, arrivals: make(chan struct{}, 1)}
	l.Ended, l.end = context.WithCancelCause(b.duty.Taking)
	a.listeners[l], a.route = true, nil
	if a.remote != nil {
		await = a.remote.Overhear(func(m *message.Message) { a.broadcast([]*message.Message{m}) })
	}
	return l, nil
}

// Arrivals is signalled when Take may have more.
func (l *Listener) Arrivals() <-chan struct{} { return l.arrivals }

// Take returns the messages that have been published since its last call.
func (l *Listener) Take() (messages []*message.Message) {
	l.audience.mu.Lock()
	defer l.audience.mu.Unlock()
	messages, l.unread, l.bytes = l.unread, nil, 0
	return messages
}

// Close ends the listening.
func (l *Listener) Close() {
	l.audience.mu.Lock()
	defer l.audience.mu.Unlock()
	l.leave(nil)
}

func (l *Listener) leave(cause error) {
	delete(l.audience.listeners, l)
	l.audience.route, l.unread = nil, nil
	l.end(cause)
	if len(l.audience.listeners) == 0 && l.audience.remote != nil {
		l.audience.remote.Overhear(nil)
	}
}

// broadcast never waits. A listener who has not taken enough of the earlier messages is cut off.
func (a *audience) broadcast(messages []*message.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for l := range a.listeners {
		if l.bytes > maxUnread {
			l.leave(errors.New("the listener has fallen too far behind"))
			a.cut++
		}
	}
	if len(a.listeners) == 0 {
		return
	}
	if a.route == nil {
		a.route = topic.Remember(a.listenersOf)
	}
	for _, m := range messages {
		if m.To != "" || m.For != nil { // a retry, a replay or a restore
			continue
		}
		size := m.Size() + pendingCost
		for _, l := range a.route(m.Topic) {
			l.unread = append(l.unread, m)
			l.bytes += size
			if len(l.unread) == 1 {
				clock.Nudge(l.arrivals)
			}
		}
	}
}

func (a *audience) listenersOf(name string) (some []*Listener) {
	for l := range a.listeners {
		if l.topics.Matches(name) {
			some = append(some, l)
		}
	}
	return some
}

func (a *audience) counts() (listeners int, cut uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.listeners), a.cut
}
