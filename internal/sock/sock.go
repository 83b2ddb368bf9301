// Package sock is a stream socket tuned for many short exchanges. Moving its read deadline costs no
// timer operation, its write timeout counts from the last progress, and it can tell whether the
// peer has hung up without consuming anything.
package sock

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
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

// Conn wraps a TCP or Unix connection. One goroutine may read while another writes.
type Conn struct {
	net.Conn
	raw syscall.RawConn

	// WriteTimeout is how long a write may make no progress. Zero means no limit.
	WriteTimeout time.Duration

	mu      sync.Mutex
	due     time.Time // the read deadline that the caller wants
	armed   time.Time // the one that the socket has; never later than due
	watcher Watcher

	in, out   transfer
	expecting bool
	ask       func(fd uintptr) (done bool)
}

// A transfer is the state of one Read or Write. It lives in the Conn, with its callback made once,
// so that neither allocates.
type transfer struct {
	buf, more []byte
	n         int
	err       error
	waited    bool
	step      func(fd uintptr) (done bool)
}

// New wraps a *net.TCPConn or *net.UnixConn.
func New(conn net.Conn) (*Conn, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, err
	}
	c := &Conn{Conn: conn, raw: raw}
	c.in.step, c.out.step, c.ask = c.readStep, c.writeStep, c.askStep
	return c, nil
}

// SetReadDeadline sets the time at which reads fail. A later deadline leaves the socket's timer
// alone: when that fires early, Read sets it again.
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due = t
	return c.armBy(t)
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

func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.in.buf = p
	err := c.raw.Read(c.in.step)
	for errors.Is(err, os.ErrDeadlineExceeded) {
		if err = c.rearm(); err != nil {
			break
		}
		err = c.raw.Read(c.in.step)
	}
	c.in.buf = nil
	switch {
	case err != nil:
		return 0, err
	case c.in.err != nil:
		return 0, c.in.err
	case c.in.n == 0:
		return 0, io.EOF
	}
	return c.in.n, nil
}

func (c *Conn) readStep(fd uintptr) bool {
	n, errno := recv(fd, c.in.buf, 0)
	c.in.n, c.in.err = n, failure("read", errno)
	return errno != syscall.EAGAIN
}

func (c *Conn) Write(p []byte) (int, error) { return c.WriteBoth(p, nil) }

// WriteBoth writes a and then b, with one system call if the socket has room.
func (c *Conn) WriteBoth(a, b []byte) (int, error) {
	out := &c.out
	out.buf, out.more, out.n, out.err, out.waited = a, b, 0, nil, false
	var err error
	if c.expecting {
		c.expecting = false
		_ = c.raw.Read(c.ask) // whatever ends the wait, the next Read meets it too
	}
	if len(out.buf)+len(out.more) > 0 && out.err == nil {
		err = c.raw.Write(out.step)
	}
	out.buf, out.more = nil, nil
	if err != nil {
		return out.n, err
	}
	if out.waited {
		_ = c.SetWriteDeadline(time.Time{}) // a closed socket fails the next write
	}
	return out.n, out.err
}

// ExpectAnswer makes the next write also wait until there is something to read, which saves the read
// that would find nothing yet. No other goroutine may be reading.
func (c *Conn) ExpectAnswer() { c.expecting = true }

// askStep writes inside a read, because the runtime forgets readiness whenever a read begins.
func (c *Conn) askStep(fd uintptr) bool {
	if c.out.n > 0 {
		return true
	}
	return !c.writeStep(fd) || c.out.err != nil
}

func (c *Conn) writeStep(fd uintptr) bool {
	out := &c.out
	for len(out.buf)+len(out.more) > 0 {
		if len(out.buf) == 0 {
			out.buf, out.more = out.more, nil
		}
		n, errno := send(fd, out.buf, out.more)
		if errno == syscall.EAGAIN {
			if c.WriteTimeout > 0 {
				out.waited = true
				_ = c.SetWriteDeadline(time.Now().Add(c.WriteTimeout)) // a closed socket fails the wait
			}
			return false
		}
		if errno != 0 {
			out.err = failure("write", errno)
			break
		}
		first := min(n, len(out.buf))
		out.buf, out.more, out.n = out.buf[first:], out.more[n-first:], out.n+n
	}
	return true
}

func failure(call string, errno syscall.Errno) error {
	if errno == 0 || errno == syscall.EAGAIN {
		return nil
	}
	return os.NewSyscallError(call, errno)
}

// Probe looks at the socket without waiting or reading. It may run beside Read and Write.
func (c *Conn) Probe() (pending, closed bool) {
	closed = true
	_ = c.raw.Control(func(fd uintptr) { // not called if this end is closed
		var one [1]byte
		n, errno := recv(fd, one[:], syscall.MSG_PEEK)
		pending = errno == 0 && n > 0
		closed = !pending && errno != syscall.EAGAIN
	})
	return pending, closed
}

// CloseWrite tells the peer that nothing more will be written.
func (c *Conn) CloseWrite() error {
	return c.Conn.(interface{ CloseWrite() error }).CloseWrite()
}

// Abort closes the connection with a reset, so that the peer cannot take a cut body for a whole one.
func (c *Conn) Abort() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if already closed
	}
	c.Close()
}
