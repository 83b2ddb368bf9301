package sock

import (
	"io"
	"syscall"
)

// ErrNothingYet is returned by a Read inside [Conn.Attend] that would have had to wait.
// It is a temporary net.Error, so TLS survives it.
var ErrNothingYet error = syscall.EAGAIN

func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if c.spared {
		c.spared = false
		return 0, ErrNothingYet
	}
	if c.pause.Load() != 0 {
		c.startPause()
	}
	var err error
	c.in.buf = p
	if !c.attending {
		err = c.whenReadable(c.in.step)
	} else if !c.readStep(c.fd) {
		err = ErrNothingYet
	}
	c.in.buf, c.drained = nil, c.in.n < len(p)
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

// Attend calls serve now, and again whenever input arrives, until it is done or the read deadline
// passes. Inside serve, reads do not wait. Close waits for serve to return, so serve must not call it.
//
// The runtime forgets readiness whenever a read begins, so an ordinary Read must try the socket before
// it waits, and between requests it finds nothing. Attend is one long read, which saves that system
// call: see [Conn.SpareRead].
func (c *Conn) Attend(serve func() (done bool)) error {
	defer func() { c.attending = false }()
	c.attending, c.drained = true, false
	return c.whenReadable(func(fd uintptr) bool {
		c.fd = fd
		done := serve()
		c.spared = false
		return done
	})
}

// SpareRead makes the next Read inside Attend find nothing without asking, if the last one took all that
// had arrived. An end of stream that came with those bytes is not announced again, and so is missed.
func (c *Conn) SpareRead() { c.spared = c.drained }
