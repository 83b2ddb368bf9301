package upstream

import (
	"slices"
	"sort"
	"time"
)

const (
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
	s.idle = append(s.idle, c)
	s.trim(len(s.idle) - s.maxIdle)
	if s.reaper == nil && len(s.idle) > 0 {
		s.reaper = time.AfterFunc(idleTimeout/4, s.expire)
	}
}

// keepIdle sets how many idle connections the server may have.
func (s *server) keepIdle(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.maxIdle = n
	s.trim(len(s.idle) - n)
}

// expire closes the connections that have been idle for too long.
func (s *server) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trim(sort.Search(len(s.idle), func(i int) bool { return time.Since(s.idle[i].idleSince) < idleTimeout }))
	s.reaper = nil
	if len(s.idle) > 0 {
		s.reaper = time.AfterFunc(idleTimeout/4, s.expire)
	}
}

// trim closes the n connections that have been idle the longest.
func (s *server) trim(n int) {
	if n > 0 {
		for _, c := range s.idle[:n] {
			c.socket.Close()
		}
		s.idle = slices.Delete(s.idle, 0, n)
	}
}

func (s *server) idleCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.idle)
}
