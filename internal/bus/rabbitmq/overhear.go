package rabbitmq

import (
	"context"
	"crypto/rand"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/message"
)

// An ear is a passing queue that takes all of the exchange's messages.
type ear struct {
	hearing  sync.Mutex
	stopEar  context.CancelFunc
	earReady *watched[bool]
}

// Overhear implements [bus.Remote].
func (e *Engine) Overhear(hear func(*message.Message)) (await func()) {
	e.hearing.Lock()
	defer e.hearing.Unlock()
	switch {
	case hear == nil && e.stopEar != nil:
		e.stopEar()
		e.stopEar = nil
	case hear != nil && e.stopEar == nil && e.running.Err() == nil:
		ctx, stop := context.WithCancel(e.running)
		ready := &watched[bool]{}
		e.stopEar, e.earReady = stop, ready
		e.workers.Go(func() {
			for ctx.Err() == nil {
				if conn, err := e.reading.connection(ctx); err == nil {
					_ = conn.briefly(func(ch *amqp.Channel) error { return e.overhear(ctx, ch, ready, hear) }) // nothing is stored for a listener
				}
				ready.set(true)
				clock.Sleep(ctx, 4*retryEvery, nil)
			}
		})
	}
	ready := e.earReady
	return func() {
		e.linger(func(ctx context.Context) error {
			_, err := ready.await(ctx, func(ready bool) bool { return ready })
			return err
		})
	}
}

func (e *Engine) overhear(ctx context.Context, ch *amqp.Channel, ready *watched[bool], hear func(*message.Message)) error {
	name := e.cfg.Prefix() + ":live:" + rand.Text()
	_, err := ch.QueueDeclare(name, false, true, true, false, amqp.Table{"x-queue-type": "classic", "x-max-length-bytes": int32(4 * windowBytes)})
	if err == nil {
		err = ch.Qos(e.cfg.Prefetch, 0, false)
	}
	if err != nil {
		return err
	}
	deliveries, err := ch.Consume(name, "", false, false, false, false, nil)
	if err == nil {
		err = ch.QueueBind(name, "#", e.cfg.Exchange, false, nil)
	}
	for ready.set(true); err == nil; {
		select {
		case d, open := <-deliveries:
			if !open {
				return errCancelled
			}
			if origin, _ := d.Headers[originField].(string); origin != string(e.mark) { // the bus has shown its own
				if plain, _ := readPlain(&d); plain.Fault == "" {
					hear(plain.Message)
				}
			}
			err = d.Ack(false)
		case <-ctx.Done():
			return nil
		}
	}
	return err
}
