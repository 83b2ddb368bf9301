package rabbitmq

import (
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	sendAtOnce = 2048
	// confirmWithin is how long a broker that has no alarm may keep the one channel waiting.
	confirmWithin = 10 * time.Second
)

var (
	errRejected = errors.New("a queue has rejected it, being full or without a leader")
	errReturned = errors.New("a group's queue is missing")
)

// A sender is a channel with confirms. Only the flight uses it.
type sender struct {
	*amqp.Channel
	conn    *connection
	returns chan amqp.Return // with room for all, since one is known to be there only by the confirm that follows it
	closed  chan *amqp.Error
}

func (s *sender) open(conn *connection) error {
	if s.conn == conn && !s.IsClosed() {
		return nil
	}
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	*s = sender{ch, conn, ch.NotifyReturn(make(chan amqp.Return, sendAtOnce)), ch.NotifyClose(make(chan *amqp.Error, 1))}
	return ch.Confirm(false)
}

// send leaves the flight the parcels that are not confirmed, and has what is missing for them made again.
func (e *Engine) send(conn *connection, f *flight) error {
	err := e.sender.open(conn)
	for err == nil && len(f.parcels) > 0 {
		n := min(len(f.parcels), sendAtOnce)
		var left []parcel
		if left, err = e.sendSome(f, f.parcels[:n]); len(left) == 0 {
			f.parcels = f.parcels[n:]
		} else {
			f.parcels = slices.Concat(left, f.parcels[n:])
		}
	}
	if codeOf(err) == amqp.NotFound { // an exchange, and so perhaps each group's bindings
		for _, q := range e.allQueues() {
			q.mend()
		}
		_ = declareExchange(conn, e.cfg.Exchange) // the next try finds out
	}
	return err
}

func (e *Engine) sendSome(f *flight, parcels []parcel) (left []parcel, err error) {
	s := &e.sender
	confirms := make([]*amqp.DeferredConfirmation, 0, len(parcels))
	s.conn.socket.cork(true)
	for _, p := range parcels {
		var confirm *amqp.DeferredConfirmation
		if p.queue == nil {
			confirm, err = s.PublishWithDeferredConfirm(e.cfg.Exchange, p.Topic, false, false, publicCopy(p.Message, e.mark))
		} else {
			confirm, err = s.PublishWithDeferredConfirm(p.queue.site.door(), p.Topic, true, false, groupCopy(p.Message, p.serial))
		}
		if err != nil {
			if !s.IsClosed() {
				s.conn.socket.Close() // half of a message may have been written
			}
			break
		}
		confirms = append(confirms, confirm)
		f.stir()
	}
	s.conn.socket.cork(false)
	e.awaitConfirms(f, parcels, confirms)
	missing := map[string]bool{}
	for len(s.returns) > 0 {
		missing[(<-s.returns).Exchange] = true
	}
	rejected, mended := false, map[*queue]bool{}
	for i, p := range parcels {
		if len(missing) > 0 && p.queue != nil && missing[p.queue.site.door()] {
			left = append(left, p)
			mended[p.queue] = true
		} else if i >= len(confirms) || !confirms[i].Acked() {
			left = append(left, p)
			rejected = true
		}
	}
	for q := range mended {
		q.mend()
	}
	switch {
	case len(left) == 0:
		return nil, nil
	case err != nil || s.IsClosed():
		if cause := <-s.closed; cause != nil {
			return left, cause
		}
		return left, amqp.ErrClosed
	case rejected:
		return left, errRejected
	}
	return left, errReturned
}

// awaitConfirms returns when each has come or the channel has closed. A queue that keeps it waiting is
// left out from then on, so that other groups go on.
func (e *Engine) awaitConfirms(f *flight, parcels []parcel, confirms []*amqp.DeferredConfirmation) {
	overdue := time.NewTicker(confirmWithin / 4)
	defer overdue.Stop()
	for len(confirms) > 0 {
		select {
		case <-confirms[0].Done():
			parcels, confirms = parcels[1:], confirms[1:]
			f.stir()
		case <-overdue.C:
			if state, _ := e.writing.get(); state.fault == nil && f.silence() > max(confirmWithin, e.patience) {
				if q := parcels[0].queue; q != nil {
					q.setStalled(fmt.Errorf("RabbitMQ's queue %s confirms nothing, as when it has no leader", q.site))
				}
				e.sender.conn.socket.Close()
			}
		}
	}
}
