package h2

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/weirproxy/weir/internal/clock"
)

// The ways in which a stream can fail, beside a timeout.
var (
	ErrGone     = errors.New("the client has left the stream")
	ErrUnwanted = errors.New("the request body is no longer wanted")
)

func (s *Stream) takeData(f *http2.DataFrame) error {
	switch {
	case s.requestEnded:
		return fault(http2.ErrCodeStreamClosed)
	case s.body.Len()+s.owed+int(f.Length) > streamWindow:
		return fault(http2.ErrCodeFlowControl)
	}
	kept := 0
	if !s.unwanted {
		kept, _ = s.body.Write(f.Data()) // it cannot fail
	}
	s.requestEnded = f.StreamEnded()
	s.giveBack(int(f.Length) - kept)
	s.closeIfDone()
	s.moved.Broadcast()
	return nil
}

func (s *Stream) takeTrailer(f *http2.MetaHeadersFrame) error {
	switch {
	case s.requestEnded:
		return fault(http2.ErrCodeStreamClosed)
	case !f.StreamEnded() || f.Truncated || len(f.PseudoFields()) > 0:
		return fault(http2.ErrCodeProtocol)
	}
	s.trailer, s.requestEnded = f.Fields, true
	s.closeIfDone()
	s.moved.Broadcast()
	return nil
}

// giveBack lets the client send so much more.
func (s *Stream) giveBack(n int) {
	s.owed += n
	if s.owed >= streamWindow/4 && !s.requestEnded && !s.Gone() {
		_ = s.conn.frames.WriteWindowUpdate(s.id, uint32(s.owed))
		s.owed = 0
	}
}

// Read reads the request's body. With an empty p it waits until there is some, or there will be none.
func (s *Stream) Read(p []byte) (n int, err error) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	due := clock.Now().Add(c.host.Limits().BodyTimeout)
	switch {
	case !await(&s.moved, due, func() bool { return s.body.Len() > 0 || s.requestEnded || s.unwanted || s.Gone() }):
		return 0, os.ErrDeadlineExceeded
	case s.unwanted:
		return 0, ErrUnwanted
	case s.Gone():
		return 0, ErrGone
	}
	n, _ = s.body.Read(p) // its end is not the request's
	s.giveBack(n)
	if s.requestEnded && s.body.Len() == 0 {
		err = io.EOF
	}
	return n, err
}

// Trailer returns the fields after the body, once Read has found its end.
func (s *Stream) Trailer() []hpack.HeaderField { return s.trailer }

// CloseRead drops the rest of the body, and interrupts a Read that waits for it.
func (s *Stream) CloseRead() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.discardBody()
}

func (s *Stream) discardBody() {
	s.giveBack(s.body.Len())
	s.body, s.unwanted = bytes.Buffer{}, true
	s.moved.Broadcast()
}
