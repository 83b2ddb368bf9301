// Package upstream sends requests to backends over pooled HTTP/1.1 connections.
package upstream

import (
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/metrics"
)

// An Upstream is a named set of servers that answer alike. It is an [exchange.Handler].
type Upstream struct {
	config  *config.Upstream
	servers []*server
	lineage string
	metrics *metrics.Upstream
	turn    atomic.Uint32
}

// New returns an upstream. It takes over the connections of previous, the same upstream before a
// reload, which may be nil.
func New(cfg *config.Upstream, previous *Upstream, m *metrics.Upstream) *Upstream {
	u := &Upstream{config: cfg, metrics: m}
	for _, listed := range cfg.Servers {
		u.lineage += listed.URL.String() + " "
	}
	for _, listed := range cfg.Servers {
		s := previous.find(listed.URL)
		if s != nil {
			u.lineage = previous.lineage
		}
		if s == nil || !previous.config.TLS.Equal(cfg.TLS) {
			s = newServer(listed.URL, cfg.TLS)
		}
		u.servers = append(u.servers, s)
	}
	return u
}

func (u *Upstream) find(url config.ServerURL) *server {
	if u != nil {
		for _, s := range u.servers {
			if s.url == url {
				return s
			}
		}
	}
	return nil
}

// Identity names the content behind the upstream. A reload keeps it while the host and any one
// server stay, so that resizing a pool does not empty the cache.
func (u *Upstream) Identity() string { return u.lineage + u.config.Host }

// Serve sends the request to the least busy server, or to the next if that cannot be reached.
func (u *Upstream) Serve(req *exchange.Request, resp *exchange.Response) error {
	start := clock.Now()
	var unreachable []*server
	for now := start; ; now = clock.Now() {
		s := u.pick(unreachable)
		resp.Upstream = s.name
		err := u.roundTrip(s, req, resp, now)
		if err != nil && errors.Is(err, errNotSent) && len(unreachable)+1 < len(u.servers) {
			unreachable = append(unreachable, s)
			continue
		}
		if err != nil {
			resp.Arrived = clock.Now()
		}
		u.metrics.Observe(resp.Status, err, resp.Arrived.Sub(start))
		return err
	}
}

// pick returns the server with the fewest requests under way. Ties take turns.
func (u *Upstream) pick(except []*server) *server {
	if len(u.servers) == 1 {
		return u.servers[0]
	}
	var best *server
	first, least := int(u.turn.Add(1)%uint32(len(u.servers))), int64(math.MaxInt64)
	for i := range u.servers {
		s := u.servers[(first+i)%len(u.servers)]
		if load := s.active.Load(); load < least && !slices.Contains(except, s) {
			best, least = s, load
		}
	}
	return best
}

// isRepeatable reports whether a request may be sent again, and still has its body to send.
func isRepeatable(req *exchange.Request) bool { return req.IsIdempotent() && req.Body.Stream == nil }

// roundTrip uses an idle connection if there is one. If the origin turns out to have closed it, the
// request goes again on a new one, but only when that cannot repeat an effect.
func (u *Upstream) roundTrip(s *server, req *exchange.Request, resp *exchange.Response, now time.Time) error {
	repeatable := isRepeatable(req)
	if c := s.takeIdle(now, repeatable); c != nil {
		err := c.roundTrip(u.config, req, resp, now)
		if err == nil || !errors.Is(err, errNotSent) && !errors.Is(err, errUnanswered) {
			return err
		}
		s.noteIdleClose(now, now.Sub(c.idleSince))
		if !repeatable && !errors.Is(err, errNotSent) {
			return err
		}
		resp.Discard()
	}
	c, err := s.connect(min(u.config.ConnectTimeout, u.config.Timeout))
	if err != nil {
		return err
	}
	return c.roundTrip(u.config, req, resp, clock.Now())
}

// Servers returns a snapshot of each server.
func (u *Upstream) Servers() []client.ServerStatus {
	var all []client.ServerStatus
	for _, s := range u.servers {
		all = append(all, client.ServerStatus{URL: s.name, Active: int(s.active.Load()), Idle: s.idleCount()})
	}
	return all
}

// Close closes the idle connections.
func (u *Upstream) Close() {
	for _, s := range u.servers {
		s.expire(0)
	}
}

// MayResend reports whether a request that has failed here, with err or else with a 5xx, can go to
// another server without repeating an effect.
func MayResend(req *exchange.Request, err error) bool {
	return isRepeatable(req) || errors.Is(err, errNotSent)
}
