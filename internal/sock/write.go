package sock

import (
	"syscall"
	"time"
)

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
	if c.attending {
		c.writeStep(c.fd)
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
// that would find nothing yet. No other goroutine may be reading. What arrived before the write is
// noticed only when the socket's timer next fires, so use it with a watcher, and on a quiet socket.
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
