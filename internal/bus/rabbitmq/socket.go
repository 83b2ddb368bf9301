package rabbitmq

import (
	"net"
	"sync"
	"time"
)

const maxCorked = 256 << 10

// A socket ends when the broker falls silent. The library's own deadlines lapse while a write is blocked.
type socket struct {
	net.Conn
	silence time.Duration
	forget  func() bool

	mu     sync.Mutex
	corked bool
	held   []byte
}

func (s *socket) Read(p []byte) (int, error) {
	_ = s.Conn.SetReadDeadline(time.Now().Add(s.silence)) // the read finds that it is closed
	n, err := s.Conn.Read(p)
	if err != nil {
		s.Close() // which ends a blocked write
	}
	return n, err
}

func (*socket) SetDeadline(time.Time) error     { return nil }
func (*socket) SetReadDeadline(time.Time) error { return nil }

func (s *socket) Close() error {
	s.forget()
	return s.Conn.Close()
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, p...)
	if s.corked && len(s.held) < maxCorked {
		return len(p), nil
	}
	return len(p), s.flush()
}

// cork gathers writes until it is called again with false. The library makes one for each message, so a crash would
// more often leave some groups with a copy and others without.
func (s *socket) cork(corked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = corked
	if len(s.held) > 0 && s.flush() != nil {
		s.Close() // which the reader finds
	}
}

func (s *socket) flush() error {
	_, err := s.Conn.Write(s.held)
	s.held = s.held[:0]
	return err
}
