package main

import (
	"cmp"
	"net"
	"sync"
)

// A coalescer sends in one system call whatever was written during the last. RabbitMQ's client
// makes one for each message, and so would lose to a batch for a reason that is not the server's.
// It has no bound of its own, since its writers keep to a window.
type coalescer struct {
	net.Conn

	mu      sync.Mutex
	pending []byte
	spare   []byte
	sending bool
	err     error
	sender  sync.WaitGroup
}

func (c *coalescer) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return 0, c.err
	}
	c.pending = append(c.pending, p...)
	if !c.sending {
		c.sending = true
		c.sender.Go(c.send)
	}
	return len(p), nil
}

func (c *coalescer) send() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.pending) > 0 && c.err == nil {
		out := c.pending
		c.pending = c.spare[:0]
		c.mu.Unlock()
		_, err := c.Conn.Write(out)
		c.mu.Lock()
		c.spare, c.err = out, cmp.Or(c.err, err)
	}
	c.sending = false
}

// Close drops what is not yet sent.
func (c *coalescer) Close() error {
	err := c.Conn.Close()
	c.mu.Lock()
	c.err = net.ErrClosed
	c.mu.Unlock()
	c.sender.Wait()
	return err
}
