package httpcache

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/exchange"
)

// An overflow ends the filling of a spool whose body does not fit.
type overflow reason

func (o overflow) Error() string { return string(o) }

// A spool reads a body into memory at the origin's pace, while one client may read it at its own. If
// the body outgrows the limit, the client reads the rest straight from the origin.
type spool struct {
	store  *Store
	origin exchange.Stream
	length int64

	mu      sync.Mutex
	changed sync.Cond
	buf     []byte
	held    int64 // of the store's budget
	end     error // why filling has ended: io.EOF, an overflow or a failure
	closed  bool
	givenUp bool // the body may never end, so it is only for the client now
	client  exchange.Client
	read    int
}

func (s *Store) newSpool(body exchange.Body) *spool {
	sp := &spool{store: s, origin: body.Stream, length: body.Length}
	sp.changed.L = &sp.mu
	return sp
}

// fill returns the whole body, or why it could not.
func (s *spool) fill() ([]byte, error) {
	s.origin.Watch(s)
	buf, err := []byte(nil), io.ErrUnexpectedEOF
	defer func() { s.stop(err) }()
	for err = nil; err == nil; {
		if len(buf) == cap(buf) {
			if buf, err = s.grow(buf); err != nil {
				return nil, err
			}
		}
		var n int
		n, err = s.origin.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		s.mu.Lock()
		s.buf = buf
		if s.givenUp && err == nil {
			err = overflow(tooSlow)
		}
		s.mu.Unlock()
		s.changed.Signal()
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	if s.length == exchange.Unknown {
		return bytes.Clone(buf), nil // without the spare room
	}
	return buf, nil
}

func (s *spool) grow(buf []byte) ([]byte, error) {
	limit, size := s.store.maxObject.Load(), s.length
	if size == exchange.Unknown {
		size = min(max(4<<10, 2*int64(len(buf))), limit+1)
	}
	size = max(size, 1)
	if size <= int64(len(buf)) || s.length > limit {
		return nil, overflow(tooLarge)
	}
	if !s.store.spooling.take(size - s.held) {
		return nil, overflow(noRoom)
	}
	s.held = size
	grown := slices.Grow([]byte(nil), int(size)) // its capacity is what the allocator really gives
	return append(grown, buf...), nil
}

// stop ends the filling. After an overflow, the origin is the reader's to close.
func (s *spool) stop(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end = why
	if !s.overflowed() || s.closed {
		s.origin.Close()
		s.release()
	}
	s.changed.Signal()
}

func (s *spool) overflowed() bool { return errors.As(s.end, new(overflow)) }

func (s *spool) release() {
	s.store.spooling.give(s.held)
	s.held = 0
}

func (s *spool) Read(p []byte) (int, error) {
	s.mu.Lock()
	for s.read == len(s.buf) && s.end == nil {
		s.changed.Wait()
	}
	if s.read < len(s.buf) {
		defer s.mu.Unlock()
		n := copy(p, s.buf[s.read:])
		s.read += n
		return n, nil
	}
	if !s.overflowed() {
		defer s.mu.Unlock()
		return 0, s.end
	}
	s.buf, s.read = nil, 0
	s.release()
	s.mu.Unlock()
	s.origin.Watch(s.client)
	return s.origin.Read(p)
}

func (s *spool) Watch(client exchange.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.client = client
}

func (s *spool) giveUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.givenUp = true
}

// Gone reports whether nobody wants the rest of the body. The spool is its origin's client while it fills.
func (s *spool) Gone() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store.open.Err() != nil || s.givenUp && (s.closed || s.client != nil && s.client.Gone())
}

func (s *spool) Inform(int, exchange.Header) {}

func (s *spool) Trailer() exchange.Header { return s.origin.Trailer() }

func (s *spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.overflowed() {
		s.origin.Close()
		s.release()
	}
	return nil
}
