package main

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

const acksPerWindow = 4

var errConsumerEnded = errors.New("the consumer was cut off")

// A subscription is a consumer that acknowledges many messages at once, which costs a quorum queue far less.
type subscription struct {
	ch          *amqp.Channel
	deliveries  <-chan amqp.Delivery
	ackEvery    uint64
	done, acked uint64 // Delivery tags.
}

func (r *rabbitBroker) subscribe(prefetch int) (*subscription, error) {
	ch, err := r.channel()
	if err != nil {
		return nil, err
	}
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	deliveries, err := ch.Consume(queueName, "", false, false, false, false, nil)
	return &subscription{ch: ch, deliveries: deliveries, ackEvery: uint64(prefetch / acksPerWindow)}, err
}

// each handles deliveries until ctx ends.
func (s *subscription) each(ctx context.Context, handle func(amqp.Delivery) error) error {
	for {
		select {
		case d, open := <-s.deliveries:
			if !open {
				return errConsumerEnded
			}
			if err := handle(d); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// advance notes that the oldest delivery still under way is done with.
func (s *subscription) advance() error {
	s.done++
	if s.done-s.acked < s.ackEvery {
		return nil
	}
	return s.ack()
}

func (s *subscription) ack() error {
	if s.acked == s.done {
		return nil
	}
	s.acked = s.done
	return s.ch.Ack(s.done, true)
}

func (s *subscription) close() error { return errors.Join(s.ack(), s.ch.Close()) }
