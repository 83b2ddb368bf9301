package sock

import (
	"errors"
	"os"
	"time"
)

// ErrAbandoned is returned by a Read whose result is no longer wanted.
var ErrAbandoned = errors.New("read abandoned")

// watchEvery is how often a blocked Read asks whether it is still wanted.
const watchEvery = 500 * time.Millisecond

// A Watcher says when a read is no longer wanted.
type Watcher interface {
	Gone() bool
}

// SetReadDeadline sets the time at which reads fail. A later deadline leaves the socket's timer
// alone: when that fires early, Read sets it again.
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pause.Store(0)
	c.due = t
	return c.armBy(t)
}

// SetReadPause makes each read fail if it waits this long, until the next SetReadDeadline.
func (c *Conn) SetReadPause(d time.Duration) { c.pause.Store(int64(d)) }

func (c *Conn) startPause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if pause := c.pause.Load(); pause != 0 {
		c.due = time.Now().Add(time.Duration(pause))
		_ = c.armBy(c.due) // fails only on a closed socket, as the read then does
	}
}

// Watch makes blocked reads fail with ErrAbandoned once w is gone. A nil w ends the watch.
func (c *Conn) Watch(w Watcher, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w != nil {
		_ = c.armBy(now.Add(watchEvery)) // fails only on a closed socket, as the read then does
	}
	c.watcher = w
}

func (c *Conn) armBy(t time.Time) error {
	if t.IsZero() || !c.armed.IsZero() && !t.Before(c.armed) {
		return nil
	}
	c.armed = t
	return c.Conn.SetReadDeadline(t)
}

// rearm is called when the socket's timer has fired. It returns why the read must end, if it must.
func (c *Conn) rearm() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if !c.due.IsZero() && !now.Before(c.due) {
		return os.ErrDeadlineExceeded
	}
	c.armed = c.due
	if c.watcher != nil {
		if c.watcher.Gone() {
			return ErrAbandoned
		}
		if next := now.Add(watchEvery); c.due.IsZero() || next.Before(c.due) {
			c.armed = next
		}
	}
	return c.Conn.SetReadDeadline(c.armed)
}

// whenReadable calls step now, and again whenever there is input, until it is done.
func (c *Conn) whenReadable(step func(fd uintptr) (done bool)) error {
	for {
		err := c.raw.Read(step)
		if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if err := c.rearm(); err != nil {
			return err
		}
	}
}
