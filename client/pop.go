package client

import (
	"context"
	"fmt"
	"time"
)

// A Popped message is its caller's until it is settled or the group's lease runs out. After that its methods return
// [ErrLeaseLost]. With QoS 0 they do nothing.
type Popped[T any] struct {
	Delivery[T]
	source  source
	receipt string
}

// Pop waits for a group's next message until ctx ends, through any outage. A body that is not a T becomes a dead letter
// with the reason, and the wait goes on. Unlike [Subscribe], it leaves the lease to its caller.
func Pop[T any](ctx context.Context, c *Client, group string) (*Popped[T], error) {
	s := source{c, groupPath(group, "")}
	for {
		reply, err := read(ctx, func() (MessageAttempts, error) { return pullMessages(ctx, s, 1) })
		if err != nil {
			return nil, err
		}
		if len(reply.Messages) == 0 {
			continue
		}
		m := &Popped[T]{source: s, receipt: reply.Messages[0].Receipt}
		if m.Delivery, err = deliveryOf[T](&reply.Messages[0]); err == nil {
			return m, nil
		}
		_ = m.Reject(ctx, err) // if that fails, the message comes again
	}
}

// Ack says that the message is done.
func (m *Popped[T]) Ack(ctx context.Context) error {
	return m.tell(ctx, "/ack", Receipts{[]string{m.receipt}})
}

// Requeue has the message tried again after a delay, if it has attempts left. The reason may be nil.
func (m *Popped[T]) Requeue(ctx context.Context, delay time.Duration, reason error) error {
	return m.tell(ctx, "/nack", failureOf(RetryAfter(delay, reason)).nack(m.receipt))
}

// Reject makes the message a dead letter.
func (m *Popped[T]) Reject(ctx context.Context, reason error) error {
	return m.tell(ctx, "/nack", failureOf(Reject(reason)).nack(m.receipt))
}

// Extend makes the lease last this long from now, or with 0 for the group's lease.
func (m *Popped[T]) Extend(ctx context.Context, lease time.Duration) error {
	return m.tell(ctx, "/extend", Extension{Receipts{[]string{m.receipt}}, durationOf(lease)})
}

func (m *Popped[T]) tell(ctx context.Context, verb string, body any) error {
	if m.receipt == "" {
		return nil
	}
	err := m.source.settle(ctx, verb, body)
	if _, stale := staleIn(err); stale {
		return fmt.Errorf("%w: %w", ErrLeaseLost, err)
	}
	return err
}
