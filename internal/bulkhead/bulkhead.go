// Package bulkhead bounds the requests that a backend has under way, and queues the excess. The bound
// is a number, or is learned from the backend's latency.
package bulkhead

import (
	"container/list"
	"errors"
	"sync"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// The reasons for which a request gets no slot, beside [exchange.ErrClientGone].
var (
	ErrFull     = errors.New("the pool and its queue are full")
	ErrExpired  = errors.New("the request waited for too long")
	ErrOverload = errors.New("more requests arrive than the backend can serve")
)

// A Bulkhead needs [Bulkhead.Resize] before use.
type Bulkhead struct {
	mu      sync.Mutex
	config  config.Pool
	active  int
	waiters list.List // of *waiter, the oldest first
	auto    *auto     // nil while the bound is a number
}

// A Slot is a request's place in the pool.
type Slot struct {
	// Waited says that the request was queued.
	Waited bool

	round  *round // that the request is a sample of, if any
	active int    // when it was admitted, with itself
}

type waiter struct {
	place   *list.Element // nil once it has been answered
	since   time.Time
	slot    Slot
	verdict chan error
}

// Resize applies settings at once. Requests under way and in the queue stay there.
func (b *Bulkhead) Resize(cfg config.Pool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.config = cfg
	if cfg.Max != client.Auto {
		b.auto = nil
	} else if b.auto == nil {
		b.auto = newAuto(b.active)
	}
	b.advance()
}

// Status returns a snapshot.
func (b *Bulkhead) Status() client.PoolStatus {
	b.mu.Lock()
	defer b.mu.Unlock()
	return client.PoolStatus{
		Max: b.limit(), Auto: b.auto != nil, Queue: b.config.Queue, Idle: b.config.Idle,
		Active: b.active, Queued: b.waiters.Len(),
	}
}

func (b *Bulkhead) limit() int {
	if b.auto != nil {
		return b.auto.limit
	}
	return int(b.config.Max)
}

// Acquire returns a slot, for which it waits at most for patience, and while the client stays. The
// client may be nil.
func (b *Bulkhead) Acquire(client exchange.Client, patience time.Duration) (Slot, error) {
	slot, w, err := b.enter()
	if w == nil {
		return slot, err
	}
	expiry := time.AfterFunc(patience, func() { b.dismiss(w, ErrExpired) })
	defer expiry.Stop()
	verdict, err := exchange.Await(client, w.verdict)
	if err != nil {
		b.dismiss(w, err)
		verdict = <-w.verdict
	}
	if verdict == nil && (err != nil || client != nil && client.Gone()) {
		b.Release(w.slot, 0)
		verdict = exchange.ErrClientGone
	}
	w.slot.Waited = true
	return w.slot, verdict
}

// enter returns a slot, a place in the queue, or why there is neither.
func (b *Bulkhead) enter() (Slot, *waiter, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.active < b.limit() {
		return b.take(), nil, nil
	}
	if b.auto != nil {
		b.auto.round.pressed = true
	}
	if b.waiters.Len() >= b.config.Queue {
		switch {
		case b.auto != nil && b.auto.stretch(b.config.Queue):
			b.advance()
			if b.active < b.limit() {
				return b.take(), nil, nil
			}
		case b.waiters.Len() > 0 && b.newestFirst():
			b.answer(b.oldest(), ErrFull)
		default:
			return Slot{}, nil, ErrFull
		}
	}
	w := &waiter{since: time.Now(), verdict: make(chan error, 1)}
	w.place = b.waiters.PushBack(w)
	if b.auto != nil && b.waiters.Len() == 1 {
		b.auto.quietSince, b.auto.quietWith = w.since, b.active
	}
	b.watch()
	return Slot{}, w, nil
}

func (b *Bulkhead) take() Slot {
	b.active++
	if b.auto == nil {
		return Slot{}
	}
	b.auto.served++
	return Slot{round: b.auto.round.join(), active: b.active}
}

// Release gives a slot back. The latency is how long the backend took, or zero if that is not known.
func (b *Bulkhead) Release(slot Slot, latency time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.active--
	if b.auto != nil {
		b.auto.observe(slot, latency, b.active, time.Now())
	}
	b.advance()
}

// advance hands the free slots to waiters.
func (b *Bulkhead) advance() {
	for b.waiters.Len() > 0 && b.active < b.limit()-b.reserved() {
		w := b.oldest()
		if b.newestFirst() {
			w = b.waiters.Back().Value.(*waiter)
		}
		w.slot = b.take()
		b.answer(w, nil)
	}
	b.watch()
}

func (b *Bulkhead) oldest() *waiter { return b.waiters.Front().Value.(*waiter) }

func (b *Bulkhead) dismiss(w *waiter, why error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if w.place != nil {
		b.answer(w, why)
	}
}

func (b *Bulkhead) answer(w *waiter, verdict error) {
	b.waiters.Remove(w.place)
	w.place = nil
	w.verdict <- verdict
}
