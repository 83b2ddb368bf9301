package upstream

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/sock"
)

const (
	maxIdle     = 1024
	idleTimeout = 30 * time.Second

	// A connection idle for less than this is not worth a system call to probe, if the request can be
	// repeated and the origin has given no cause for caution.
	probeAfter = 5 * time.Millisecond
	// A request that cannot be repeated is lost if it crosses the origin's closing of an idle connection.
	// So it avoids those that have been idle for long, or for half as long as one that the origin closed
	// lately.
	surelyOpenFor = time.Second
	cautionLasts  = 2 * time.Second
)

// A server is one backend and its idle connections.
type server struct {
	url    config.ServerURL
	name   string
	tls    *tls.Config // nil for plain HTTP
	active atomic.Int64

	mu           sync.Mutex
	idle         []*conn // the longest idle first
	reaper       *time.Timer
	trustedFor   time.Duration
	cautionUntil time.Time
}

func newServer(url config.ServerURL, settings config.UpstreamTLS) *server {
	s := &server{url: url, name: url.String()}
	if url.TLS {
		s.tls = settings.Client(url)
	}
	return s
}

func (s *server) dial(timeout time.Duration) (*conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	dialed, err := new(net.Dialer).DialContext(ctx, s.url.Network, s.url.Addr)
	if err != nil {
		return nil, dialError(err)
	}
	socket, err := sock.New(dialed)
	if err != nil {
		dialed.Close()
		return nil, dialError(err)
	}
	c := &conn{server: s, socket: socket, link: socket}
	if s.tls != nil {
		secure := tls.Client(socket, s.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			socket.Close()
			return nil, handshakeError(err)
		}
		c.link = tlsLink{secure}
	}
	c.reader = bufio.NewReaderSize(c.link, 16<<10)
	return c, nil
}

// connect returns a new connection. It counts as active while it is being made.
func (s *server) connect(timeout time.Duration) (*conn, error) {
	s.active.Add(1)
	c, err := s.dial(timeout)
	if err != nil {
		s.active.Add(-1)
	}
	return c, err
}

// takeIdle returns the connection that was used last, or nil if none is fit for the request.
func (s *server) takeIdle(now time.Time, repeatable bool) *conn {
	for {
		c, openFor := s.pop(now)
		if c == nil {
			return nil
		}
		idle := now.Sub(c.idleSince)
		c.hot = repeatable && idle < probeAfter && openFor == surelyOpenFor && !c.mayTrail
		if !c.hot {
			if pending, closed := c.socket.Probe(); pending || closed {
				s.noteIdleClose(now, idle)
				c.socket.Close()
				continue
			}
		}
		if !repeatable && idle >= openFor {
			c.socket.Close() // another takes its place, and an origin may serve one at a time
			return nil
		}
		s.active.Add(1)
		return c
	}
}

// pop also returns for how long an idle connection can be trusted to stay open.
func (s *server) pop(now time.Time) (c *conn, openFor time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.idle) - 1; last >= 0 {
		c, s.idle[last], s.idle = s.idle[last], nil, s.idle[:last]
	}
	return c, s.openFor(now)
}

func (s *server) openFor(now time.Time) time.Duration {
	if now.Before(s.cautionUntil) {
		return s.trustedFor
	}
	return surelyOpenFor
}

// noteIdleClose records that the origin closed a connection within this much idle time.
func (s *server) noteIdleClose(now time.Time, idle time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if idle/2 < surelyOpenFor {
		s.trustedFor, s.cautionUntil = min(s.openFor(now), idle/2), now.Add(cautionLasts)
	}
}

func (s *server) putIdle(c *conn) {
	s.active.Add(-1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == maxIdle {
		s.idle[0].socket.Close()
		s.idle = slices.Delete(s.idle, 0, 1)
	}
	s.idle = append(s.idle, c)
	if s.reaper == nil {
		s.reaper = time.AfterFunc(idleTimeout/4, func() { s.expire(idleTimeout) })
	}
}

// expire closes the connections that have been idle for this long. The reaper stops with the last
// of them, so a server that a reload has dropped cleans up after itself.
func (s *server) expire(age time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = slices.DeleteFunc(s.idle, func(c *conn) bool {
		old := time.Since(c.idleSince) >= age
		if old {
			c.socket.Close()
		}
		return old
	})
	if len(s.idle) > 0 {
		s.reaper.Reset(idleTimeout / 4)
	} else if s.reaper != nil {
		s.reaper.Stop()
		s.reaper = nil
	}
}

func (s *server) idleCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.idle)
}
