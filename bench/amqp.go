package main

import (
	"context"
	"errors"
	"net"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

var errNotConfirmed = errors.New("a message was not confirmed")

// rabbitBroker uses a quorum queue, the only kind that is synced to disk before a confirm.
// It publishes straight to the queue, which spares RabbitMQ the matching of topics.
type rabbitBroker struct {
	site  site
	conns []*amqp.Connection
	turn  atomic.Int64
}

var queueName = groupName(0)

func dialRabbit(ctx context.Context, at site) (broker, error) {
	r := &rabbitBroker{site: at}
	for range at.connections() {
		conn, err := connectAMQP(ctx, at)
		if err != nil {
			return nil, err
		}
		r.conns = append(r.conns, conn)
	}
	_, err := r.backlog(0) // Declares the queue.
	return r, err
}

func connectAMQP(ctx context.Context, at site) (*amqp.Connection, error) {
	return amqp.DialConfig("amqp://"+at.Listen, amqp.Config{Dial: func(_, addr string) (net.Conn, error) {
		conn, err := dialUntil(ctx, addr)
		if err == nil && at.Coalesced {
			conn = &coalescer{Conn: conn}
		}
		return conn, err
	}})
}

// channel uses the connections in turn.
func (r *rabbitBroker) channel() (*amqp.Channel, error) {
	return r.conns[int(r.turn.Add(1))%len(r.conns)].Channel()
}

func (r *rabbitBroker) confirmingChannel() (*amqp.Channel, error) {
	ch, err := r.channel()
	if err != nil {
		return nil, err
	}
	return ch, ch.Confirm(false)
}

func send(ch *amqp.Channel, body []byte) (*amqp.DeferredConfirmation, error) {
	return ch.PublishWithDeferredConfirm("", queueName, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
}

func confirmed(c *amqp.DeferredConfirmation) error {
	if c != nil && !c.Wait() {
		return errNotConfirmed
	}
	return nil
}

// stream's window slides: each confirm makes room for the next message.
func (r *rabbitBroker) stream(from *source, window int) error {
	ch, err := r.confirmingChannel()
	if err != nil {
		return err
	}
	defer ch.Close()
	ring := make([]*amqp.DeferredConfirmation, window)
	var body []byte
	for i := 0; ; i = (i + 1) % window {
		seq, end := from.take(1)
		if seq == end {
			break
		}
		if err := confirmed(ring[i]); err != nil {
			return err
		}
		body = from.appendBody(body[:0], seq)
		if ring[i], err = send(ch, body); err != nil {
			return err
		}
	}
	for _, c := range ring {
		if err := confirmed(c); err != nil {
			return err
		}
	}
	return nil
}

func (r *rabbitBroker) publisher(from *source) (func(seq int) error, error) {
	ch, err := r.confirmingChannel()
	return func(seq int) error {
		c, err := send(ch, from.body(seq))
		if err != nil {
			return err
		}
		return confirmed(c)
	}, err
}

func (r *rabbitBroker) consume(ctx context.Context, _, window int, into *tally) error {
	s, err := r.subscribe(window)
	if err != nil {
		return err
	}
	err = s.each(ctx, func(d amqp.Delivery) error {
		into.add(d.Body)
		return s.advance()
	})
	return errors.Join(err, s.close())
}

// backlog counts unacknowledged messages too, since they return to the queue when their consumer closes.
func (r *rabbitBroker) backlog(int) (int, error) {
	ch, err := r.channel()
	if err != nil {
		return 0, err
	}
	defer ch.Close()
	q, err := ch.QueueDeclare(queueName, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
	return q.Messages, err
}
