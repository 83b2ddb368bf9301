package rabbitmq

import (
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/internal/delivery"
)

const (
	firstWindow, leastWindow = 16, 4
	// windowBytes is about how much one window is to hold.
	windowBytes = 2 << 20
)

// A window is a consumer, which the broker keeps supplied with up to size unacked messages.
//
// The bus may hold any number of those, for retries or behind their keys, and a consumer's prefetch cannot change.
// So a window that is full gives way to a new one, and its messages keep their leases. Only a full one may be
// cancelled: messages on their way to any other would be returned, or lost from sight.
type window struct {
	tag        string
	size       int
	deliveries <-chan amqp.Delivery
	// first is its first lease, and open how many of its leases are not acked.
	first    uint64
	open     int
	received delivery.Load
}

func (w *window) isFull() bool { return w.open >= w.size }

// nextSize grows while messages are small: those that it has had, and the latest new ones, which may lie behind them.
func (w *window) nextSize(most, typical int) int {
	most = min(most, max(windowBytes/(typical+1), firstWindow))
	if w.received.Count == 0 {
		return min(firstWindow, most)
	}
	return min(max(windowBytes/(w.received.Bytes/w.received.Count+1), leastWindow), 4*w.size, most)
}

// leases are the broker's tags on one channel. They count up from one.
type leases struct {
	last    uint64
	through uint64          // all up to this one are acked
	above   map[uint64]bool // and these
}

// shift opens the next window.
func (c *consumer) shift() error {
	if c.windows > 0 {
		if err := c.ch.Cancel(c.window.tag, false); err != nil {
			return err
		}
	}
	c.windows++
	c.mu.Lock()
	size := c.window.nextSize(c.engine.cfg.Prefetch, c.tally.typical)
	c.mu.Unlock()
	// The broker returns the messages of a channel's consumers in the order of their names.
	w := window{tag: fmt.Sprintf("weir-%012d", c.windows), size: size, first: c.leases.last + 1}
	err := c.ch.Qos(w.size, 0, false)
	if err == nil {
		w.deliveries, err = c.ch.Consume(c.site.queue(), w.tag, false, false, false, false, nil)
	}
	c.window = w
	return err
}

// ack sends acks, and one for all that are next in line.
func (c *consumer) ack(tags []uint64) error {
	slices.Sort(tags)
	l, last := &c.leases, uint64(0)
	for _, tag := range tags {
		l.above[tag] = true
		if tag >= c.window.first {
			c.window.open--
		}
	}
	for ; l.above[l.through+1]; l.through++ {
		delete(l.above, l.through+1)
	}
	for ; len(tags) > 0 && tags[0] <= l.through; tags = tags[1:] {
		last = tags[0]
	}
	if last > 0 {
		if err := c.ch.Ack(last, true); err != nil {
			return err
		}
	}
	for _, tag := range tags {
		if err := c.ch.Ack(tag, false); err != nil {
			return err
		}
	}
	return nil
}
