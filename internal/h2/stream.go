package h2

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/weirproxy/weir/internal/clock"
)

// A Stream is one request and its response. One goroutine may read while another writes.
type Stream struct {
	// Head has the request's fields, which hold no line end. It is truncated if they are far too many.
	Head    *http2.MetaHeadersFrame
	HasBody bool

	conn *Conn
	id   uint32
	gone atomic.Bool

	// The rest is under the connection's lock.
	moved                       sync.Cond // its own, or each small frame would wake all streams
	window                      int64
	requestEnded, responseEnded bool

	body     bytes.Buffer
	owed     int // has left the body, and is not yet given back to the client's window
	unwanted bool
	trailer  []hpack.HeaderField
}

// Gone reports whether the client has reset the stream or hung up.
func (s *Stream) Gone() bool { return s.gone.Load() }

// run serves the stream, and then any that waits for a handler to end.
func (s *Stream) run() {
	for s != nil {
		s.conn.host.Serve(s)
		s = s.finish()
	}
}

// lingerFor lets a client that is still sending read the response. Some drop one that comes together with its reset.
const lingerFor = 100 * time.Millisecond

func (s *Stream) finish() (next *Stream) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	isClosed := func() bool { return c.streams[s.id] == nil }
	if !isClosed() {
		code := http2.ErrCodeInternal // so that a cut body does not look whole
		s.discardBody()
		if s.responseEnded {
			code = http2.ErrCodeNo
			await(&s.moved, clock.Now().Add(lingerFor), isClosed)
		}
		if !isClosed() {
			_ = c.frames.WriteRSTStream(s.id, code)
			s.abandon()
		}
	}
	if len(c.waiting) > 0 {
		next = c.waiting[0]
		c.waiting = slices.Delete(c.waiting, 0, 1)
	} else if c.running--; c.running == 0 {
		c.idleUntil = clock.Now().Add(c.host.Limits().IdleTimeout)
		c.arm()
		c.moved.Broadcast()
	}
	return next
}

// abandon closes the stream before its time. One that has yet to run never does, so resets cost the client more than weir.
func (s *Stream) abandon() {
	c := s.conn
	s.gone.Store(true)
	s.body = bytes.Buffer{}
	delete(c.streams, s.id)
	c.waiting = slices.DeleteFunc(c.waiting, func(other *Stream) bool { return other == s })
	s.moved.Broadcast()
	c.moved.Broadcast()
}

// closeIfDone is called when either side has ended.
func (s *Stream) closeIfDone() {
	if s.requestEnded && s.responseEnded {
		delete(s.conn.streams, s.id)
	}
}
