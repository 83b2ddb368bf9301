package rabbitmq

import (
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/delivery"
)

const (
	// With many groups, each is counted and built less often.
	countEvery, countEach = 250 * time.Millisecond, 5 * time.Millisecond
	buildEvery, buildEach = 5 * time.Second, 200 * time.Millisecond

	maxMissed = 3

	// An acked message is known again for this long, unless so many follow it.
	goneFor, maxGone = 30 * time.Second, 30_000
	// settleFor is for the broker to pass on acks that it holds back, and would drop with the channel.
	settleFor = 50 * time.Millisecond
)

// maxGathered is above what a weir can have held.
var maxGathered = delivery.Load{Count: 200_000, Bytes: 384 << 20}

var (
	errCancelled = errors.New("RabbitMQ has cancelled the consumer, as it does when a queue is deleted")
	errReopen    = errors.New("the channel is to be opened again")
)

// A consumer is a group's goroutine while it has a channel.
type consumer struct {
	*queue
	conn    *connection
	ch      *amqp.Channel
	window  window
	windows int
	leases  leases
	spent   []uint64 // leases to ack

	// While it is gathering, returned messages may yet come. quiet counts the looks that have found none.
	gathering bool
	quiet     int
	load      delivery.Load

	synced, missed           int
	builtAt, agedAt, ackedAt time.Time
}

// consume returns when the channel has ended, and all leases with it.
func (q *queue) consume(conn *connection) error {
	ch, err := conn.Channel()
	if err != nil {
		return explained(err)
	}
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	c := consumer{queue: q, conn: conn, ch: ch, leases: leases{above: map[uint64]bool{}}, gathering: true, builtAt: time.Now(), agedAt: time.Now()}
	if err = c.begin(); err == nil {
		err = c.serve()
	}
	q.mu.Lock()
	q.hand.loseChannel(q.unsent)
	q.unsent = nil
	q.mu.Unlock()
	ch.Close()
	if cause := <-closed; cause != nil {
		err = cause
	}
	return explained(err)
}

// begin looks twice for other consumers, since a queue that is starting up reports none.
func (c *consumer) begin() error {
	state, err := c.awaitAlone(c.ch, 0)
	if err != nil {
		return err
	}
	c.recount(state.Messages)
	c.counted.Store(true)
	if err := c.shift(); err != nil || state.Consumers > 0 {
		return err
	}
	_, err = c.awaitAlone(c.ch, 1)
	return err
}

func (c *consumer) serve() error {
	look := time.NewTimer(0)
	defer look.Stop()
	for {
		p, changed := c.plan.get()
		err := c.answer()
		if err == nil && p.isPending() {
			err = c.rebuild()
		}
		if err != nil {
			return err
		}
		select {
		case d, open := <-c.window.deliveries:
			if !open {
				return errCancelled
			}
			c.receive(&d)
		case <-look.C:
			if err := c.look(); err != nil {
				return err
			}
			look.Reset(c.nextLook())
		case <-c.work:
		case <-changed:
		case <-c.engine.running.Done():
			return c.leave()
		}
	}
}

// rebuild leaves a channel whose queue has been replaced. 3.10 may move its consumer to the new queue, and then
// never pass on what that is given.
func (c *consumer) rebuild() error {
	before, _ := c.plan.get()
	c.builtAt = time.Now()
	err := c.build(c.conn)
	if after, _ := c.plan.get(); err == nil && !after.made.Equal(before.made) {
		return errReopen
	}
	return err
}

func (c *consumer) receive(d *amqp.Delivery) {
	e := c.site.decode(d)
	c.leases.last, c.quiet = d.DeliveryTag, 0
	c.window.open++
	c.window.received.Add(1, len(d.Body))
	c.mu.Lock()
	defer c.unlock()
	c.stirredAt = time.Now()
	switch c.hand.take(e, d.Redelivered) {
	case spent:
		c.spent = append(c.spent, e.lease)
	case fresh:
		c.tally.receive(e.size)
		if c.gathering {
			c.gathered = append(c.gathered, e)
			c.load.Add(1, e.size)
		} else {
			c.release(e)
		}
	case resumed:
	}
	// Returned messages come first, but those of the first window may have been sent before the last were returned.
	if c.gathering && (!d.Redelivered && c.windows > 1 || c.load.Reaches(maxGathered)) {
		c.endGathering()
	}
}

// endGathering needs the lock.
func (c *consumer) endGathering() {
	restoreOrder(c.gathered)
	c.release(c.gathered...)
	c.gathering, c.gathered = false, nil
	clear(c.hand.strays)
}

// answer does what the bus has asked for: it sends acks, makes room for more messages, and ends waits in Sync.
func (c *consumer) answer() error {
	c.mu.Lock()
	tags, syncs := c.spent, c.syncs
	for _, e := range c.unsent {
		tags = append(tags, e.lease)
	}
	c.spent, c.unsent = nil, nil
	c.tally.stirred += len(tags)
	hungry := c.gathering || len(c.ready) <= c.window.size/2 && c.readyBytes <= windowBytes
	// A wide window that meets large messages can be narrowed only with the channel.
	flooded := !c.gathering && c.window.size > firstWindow && c.readyBytes > 4*windowBytes &&
		(c.window.size-c.window.open)*c.tally.typical > 16*windowBytes
	c.mu.Unlock()
	if len(tags) > 0 {
		c.ackedAt = time.Now()
	}
	err := c.ack(tags)
	switch {
	case err != nil:
	case flooded:
		err = errReopen
	case hungry && c.window.isFull() && c.engine.running.Err() == nil:
		err = c.shift()
	}
	if err == nil && syncs > c.synced && !c.gathering {
		if _, err = c.site.inspect(c.ch); err == nil {
			c.synced = syncs
			c.sent.update(func(s *ackState) { s.through = syncs })
		}
	}
	return err
}

func (c *consumer) nextLook() time.Duration {
	if c.gathering {
		return lookEvery
	}
	return max(countEvery, time.Duration(c.engine.groups())*countEach)
}

// look counts what waits at the broker, and now and then makes again what an operator may have removed.
func (c *consumer) look() error {
	state, err := c.site.inspect(c.ch)
	if err != nil {
		return err
	}
	// A queue that is too busy to count says this too. But 3.10 may not cancel the consumer of one that is replaced.
	if state.Consumers == 0 {
		c.missed++
		if c.missed > maxMissed {
			return errCancelled
		}
		return nil
	}
	c.missed = 0
	c.setStalled(nil)
	c.mu.Lock()
	if c.gathering {
		c.quiet++
		if state.Messages > 0 {
			c.quiet = 0
		} else if c.quiet > 2 {
			c.endGathering()
		}
		c.unlock()
		return nil
	}
	c.tally.count(state.Messages)
	if len(c.hand.gone) > maxGone || time.Since(c.agedAt) > goneFor {
		c.hand.age()
		c.agedAt = time.Now()
	}
	c.unlock()
	if time.Since(c.builtAt) > max(buildEvery, time.Duration(c.engine.groups())*buildEach) {
		return c.rebuild()
	}
	return nil
}

// leave sends the last acks.
func (c *consumer) leave() error {
	if err := c.answer(); err != nil {
		return err
	}
	if time.Since(c.ackedAt) < 10*settleFor {
		_, _ = c.site.inspect(c.ch) // or else some messages are delivered again
		clock.Sleep(c.engine.connected, settleFor, nil)
	}
	return errClosed
}
