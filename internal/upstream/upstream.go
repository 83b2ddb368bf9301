// Package upstream sends requests to backends over pooled HTTP/1.1 connections, and keeps from them
// what they cannot bear.
package upstream

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/breaker"
	"github.com/weirproxy/weir/internal/bulkhead"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/metrics"
)

// An Upstream is a named set of servers that answer alike. It is an [exchange.Handler], and outlives reloads.
type Upstream struct {
	view     atomic.Pointer[view]
	metrics  *metrics.Upstream
	breaker  breaker.Breaker
	bulkhead bulkhead.Bulkhead
	budget   budget
	turns    sync.Mutex // for the servers' credits
	probes   atomic.Uint64

	mu       sync.Mutex // for what follows, and for making a view
	config   *config.Upstream
	pool     config.Pool // as changed at run time
	lineage  string
	answers  map[string]answer // by name
	drained  []config.Address
	stopDNS  context.CancelFunc
	stopAsks context.CancelFunc
	workers  sync.WaitGroup
}

// A view is what requests read of an upstream. It does not change.
type view struct {
	config  *config.Upstream
	members []member
}

// A member is a server with its place in a view.
type member struct {
	*server
	weight  int
	drained bool
}

// New returns an upstream, which must be closed. If previous, the same upstream before a reload, is not
// nil, it takes on the configuration and is itself the result.
func New(cfg *config.Upstream, previous *Upstream, m *metrics.Upstream) *Upstream {
	u := previous
	if u == nil {
		u = &Upstream{metrics: m, config: new(config.Upstream), answers: map[string]answer{}, stopDNS: func() {}, stopAsks: func() {}}
		u.view.Store(&view{config: u.config})
		defer m.Watch(u.Status)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	old := u.config
	u.config = cfg
	if cfg.Pool != old.Pool {
		u.pool = cfg.Pool
	}
	if !slices.ContainsFunc(old.Servers, func(s config.Server) bool { return u.lists(s.URL) }) {
		u.lineage = ""
		for _, listed := range cfg.Servers {
			u.lineage += listed.URL.String() + " "
		}
	}
	u.breaker.Configure(cfg.Breaker, time.Now())
	u.watchNames()
	u.arrange()
	u.drained = slices.DeleteFunc(u.drained, func(a config.Address) bool { return !u.has(a) })
	return u
}

func (u *Upstream) lists(url config.ServerURL) bool {
	return slices.ContainsFunc(u.config.Servers, func(s config.Server) bool { return s.URL == url })
}

// arrange makes the view for the configuration, the DNS answers and the changes made at run time.
func (u *Upstream) arrange() {
	old, v := u.view.Load(), &view{config: u.config}
	reusable, grown := old.config.TLS.Equal(u.config.TLS), false
	for _, listed := range u.config.Servers {
		addresses, dual := u.addressesOf(listed.URL)
		for _, address := range addresses {
			s := old.find(listed.URL, address)
			if s == nil || !reusable {
				s, grown = newServer(listed.URL, address, u.config.TLS), true
				s.unproven.Store(dual)
			}
			m := member{s, listed.Weight, slices.ContainsFunc(u.drained, s.isAt)}
			s.passive.Configure(u.config.Health.Passive, time.Now())
			v.members = append(v.members, m)
		}
	}
	for _, m := range v.members {
		if m.drained {
			m.keepIdle(0)
		} else {
			m.keepIdle(u.pool.Idle)
		}
	}
	u.view.Store(v)
	if !slices.Equal(v.members, old.members) {
		u.startTurns(v)
	}
	u.bulkhead.Resize(u.pool)
	for _, m := range old.members {
		if v.find(m.url, m.address) != m.server {
			m.keepIdle(0)
		}
	}
	if grown {
		u.breaker.Hurry()
	}
	if grown || len(v.members) != len(old.members) || v.config != old.config {
		u.watchHealth(v)
	}
}

func (v *view) find(url config.ServerURL, address config.Address) *server {
	for _, m := range v.members {
		if m.url == url && m.address == address {
			return m.server
		}
	}
	return nil
}

// Identity names the content behind the upstream. A reload keeps it while the host and any one
// server stay, so that resizing a pool does not empty the cache.
func (u *Upstream) Identity() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.lineage + u.config.Host
}

// Close stops the health checks and look-ups, and closes connections as they become idle. Requests are
// still served.
func (u *Upstream) Close() {
	defer u.workers.Wait()
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stopDNS()
	u.stopAsks()
	for _, m := range u.view.Load().members {
		m.keepIdle(0)
	}
}

func (u *Upstream) log() *slog.Logger { return slog.With("upstream", u.metrics.Name) }
