// Package sock is a stream socket tuned for many short exchanges. Moving its read deadline costs no
// timer operation, its write timeout counts from the last progress, and it can tell whether the
// peer has hung up without consuming anything.
package sock

import (
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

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
	pause   atomic.Int64 // if not zero, each Read moves due to this far ahead

	in, out   transfer
	aborted   bool
	expecting bool
	attending bool
	drained   bool
	spared    bool
	fd        uintptr // valid while attending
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

// Gone reports whether the peer has hung up, and left nothing to read.
func (c *Conn) Gone() bool {
	_, closed := c.Probe()
	return closed
}

// CloseWrite tells the peer that nothing more will be written, unless the connection is to be aborted.
func (c *Conn) CloseWrite() error {
	if c.aborted {
		return net.ErrClosed
	}
	return c.Conn.(interface{ CloseWrite() error }).CloseWrite()
}

// Abort makes Close reset the connection, so that the peer cannot take a cut body for a whole one.
func (c *Conn) Abort() {
	c.aborted = true
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if already closed
	}
}

// KeepAlive has the kernel find out if the peer vanishes, for a connection that no timeout covers.
func (c *Conn) KeepAlive() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true}) // fails only if already closed
	}
}
