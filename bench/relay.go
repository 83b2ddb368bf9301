package main

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
)

// push is the relay that a user of RabbitMQ would write. Its prefetch is far above its concurrency,
// so that no worker waits for the queue.
func (r *rabbitBroker) push(ctx context.Context) error {
	s, err := r.subscribe(r.site.inFlight)
	if err != nil {
		return err
	}
	// The receiver counts its last message before it answers, so posts must outlast ctx.
	posting, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	to := newPoster(posting, r.site.Receiver, "")

	posted := make(chan uint64, r.site.inFlight)
	workers, ctx := errgroup.WithContext(ctx)
	for range r.site.Concurrency {
		workers.Go(func() error { return s.relay(ctx, to, posted) })
	}
	var acker errgroup.Group
	acker.Go(func() error { return s.ackInOrder(posted) })
	err = workers.Wait()
	close(posted)
	return errors.Join(err, acker.Wait(), s.close())
}

func (s *subscription) relay(ctx context.Context, to poster, posted chan<- uint64) error {
	return s.each(ctx, func(d amqp.Delivery) error {
		if err := to.do(call{path: pushPath, body: d.Body}); err != nil {
			return err
		}
		posted <- d.DeliveryTag
		return nil
	})
}

// ackInOrder holds back a tag that comes early, since an ack of many covers every earlier tag too.
func (s *subscription) ackInOrder(tags <-chan uint64) error {
	early := map[uint64]bool{}
	for tag := range tags {
		for early[tag] = true; early[s.done+1]; {
			delete(early, s.done+1)
			if err := s.advance(); err != nil {
				return err
			}
		}
	}
	return nil
}
