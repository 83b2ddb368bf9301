package rabbitmq

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/internal/clock"
)

const (
	// lockedFor is how many heartbeats the broker may take to drop a node that has fallen silent.
	lockedFor = 4
	// aloneWithin is how long the broker may take to give back what a closed connection has held.
	aloneWithin = 3 * time.Second
	lookEvery   = 15 * time.Millisecond
)

// run is a group's goroutine.
func (q *queue) run() {
	said, suspect := "", false
	for e := q.engine; ; {
		conn, err := q.awaitConnection()
		if err == nil {
			err = q.build(conn)
		}
		if err == nil {
			err = q.lock(conn)
		}
		if err == nil && suspect {
			err = q.probe(conn)
		}
		if err == nil {
			q.sent.update(func(s *ackState) { s.fault = nil })
			err = q.consume(conn)
			suspect = codeOf(err) == amqp.InternalError
		}
		if errors.Is(err, errRazed) || e.running.Err() != nil {
			q.sent.update(func(s *ackState) { s.fault = err })
			return
		}
		if conn.IsClosed() || errors.Is(err, errReopen) { // the link reports the former
			continue
		}
		q.sent.update(func(s *ackState) { s.fault = err })
		if err.Error() != said {
			said = err.Error()
			slog.Warn("cannot consume from RabbitMQ; trying again", "group", q.group, "error", err)
		}
		if _, changed := q.plan.get(); !errors.Is(err, errCancelled) {
			clock.Sleep(e.running, 2*retryEvery, changed)
		}
	}
}

func (q *queue) awaitConnection() (*connection, error) {
	state, err := q.engine.reading.await(q.engine.running, func(s linkState) bool {
		q.sent.update(func(acks *ackState) { acks.fault = s.fault })
		return s.isUp()
	})
	return state.conn, err
}

// probe tries the queue on another connection. The broker closes one that consumes from a queue without a leader,
// which would stop the other groups again and again.
func (q *queue) probe(beside *connection) error {
	conn, err := dial(q.engine.connected, q.engine.cfg, beside.address, "probing")
	if err != nil {
		return err
	}
	defer conn.Close()
	err = conn.briefly(func(ch *amqp.Channel) error {
		err := ch.Qos(1, 0, false)
		if err == nil {
			_, err = ch.Consume(q.site.queue(), "", false, false, false, false, nil)
		}
		return err
	})
	if codeOf(err) == amqp.InternalError {
		q.setStalled(fmt.Errorf("RabbitMQ's queue %s is out of order, as when it has no leader", q.site))
	}
	return err
}

// lock waits until no other connection consumes for the group. The node that had the bus before may still hold a
// key's earlier messages, and the broker gives those back as it drops that node's connection, and with it the lock.
func (q *queue) lock(conn *connection) error {
	e := q.engine
	for since, warned := time.Now(), false; ; {
		err := conn.briefly(func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(q.site.lock(), false, false, true, false, amqp.Table{"x-queue-type": "classic"})
			return err
		})
		if codeOf(err) != amqp.ResourceLocked {
			if warned && err == nil {
				slog.Info("the other weir has let go of a group's queue", "group", q.group)
			}
			return err
		}
		q.sent.update(func(s *ackState) { s.fault = fmt.Errorf("another weir consumes from the queue %s", q.site) })
		if !warned && time.Since(since) > lockedFor*e.cfg.Heartbeat {
			warned = true
			slog.Error("another weir consumes from a group's queue, so this one delivers nothing for it; "+
				"join them with bus.cluster or bus.nats, or give each its own bus.rabbitmq.queue_prefix", "group", q.group, "queue", q.site)
		} else if time.Since(since) < retryEvery {
			slog.Warn("waiting for another weir, or an earlier connection, to let go of a group's queue", "group", q.group, "queue", q.site)
		}
		if err := q.standBy(conn); err != nil {
			return err
		}
	}
}

// standBy keeps the site and the backlog's count for publishers, while a moment passes.
func (q *queue) standBy(conn *connection) error {
	p, changed := q.plan.get()
	if p.isPending() {
		return q.build(conn)
	}
	if !clock.Sleep(q.engine.running, 2*retryEvery, changed) {
		return errClosed
	}
	return conn.briefly(func(ch *amqp.Channel) error {
		state, err := q.site.inspect(ch)
		if err == nil && state.Consumers > 0 {
			q.recount(state.Messages)
			q.setStalled(nil)
		}
		return err
	})
}

// recount takes the broker's count while nothing is leased, unless that includes messages which are in hand.
func (q *queue) recount(ready int) {
	q.mu.Lock()
	defer q.unlock()
	q.tally.count(max(0, ready-q.tally.near.Count))
	q.stirredAt = time.Now()
}

// awaitAlone waits until the consumers of closed channels are gone, and returns the queue's state then.
func (q *queue) awaitAlone(ch *amqp.Channel, mine int) (amqp.Queue, error) {
	for since := time.Now(); ; {
		state, err := q.site.inspect(ch)
		if err != nil || state.Consumers == mine {
			return state, err
		}
		if time.Since(since) > aloneWithin {
			if mine == 0 {
				slog.Warn("another client consumes from a group's queue, and takes a share of its messages", "group", q.group, "queue", q.site)
			}
			return state, nil
		}
		if !clock.Sleep(q.engine.running, lookEvery, nil) {
			return state, errClosed
		}
	}
}
