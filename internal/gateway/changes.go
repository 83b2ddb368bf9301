package gateway

import (
	"fmt"
	"net/http"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/upstream"
)

// ChangeUpstream resizes an upstream's pool or drains its servers.
func (g *Gateway) ChangeUpstream(name string, change client.UpstreamChange) (client.UpstreamStatus, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	u := g.plan.Load().upstreams[name]
	if u == nil {
		return client.UpstreamStatus{}, problem.New(http.StatusNotFound, "no upstream is named %q", name)
	}
	err := u.Change(change)
	return u.Status(), err
}

// Upstream returns the upstream with this name, or nil.
func (g *Gateway) Upstream(name string) *upstream.Upstream { return g.plan.Load().upstreams[name] }

// SetSwitches replaces all routes' switches, for the requests that begin from now on.
func (g *Gateway) SetSwitches(switches map[string]control.Switch) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.switches = switches
	if p := g.plan.Load(); p != nil {
		g.install(p.basis)
	}
}

// CheckSwitch says why a route cannot be switched like this, if it cannot.
func (g *Gateway) CheckSwitch(name string, s control.Switch) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	cfg := g.plan.Load().config.Routes[name]
	_, switched := g.switches[name]
	switch {
	case cfg == nil && switched && s.IsNormal(): // the switch of a route that has left the file
	case cfg == nil:
		return problem.New(http.StatusNotFound, "no route is named %q", name)
	case s.Mode == client.Fallback && cfg.Fallback == nil:
		return fmt.Errorf("route %s has no fallback", name)
	case cfg.Stores() && (s.TTL != 0 || s.Mode == client.CacheOnly):
		return fmt.Errorf("route %s stores requests, and has no cache", name)
	case s.TTL != 0 && cfg.Merge != nil:
		return fmt.Errorf("route %s is a merge; give the ttl to its parts' routes", name)
	case s.TTL != 0 && cfg.Cache.Off:
		return fmt.Errorf("route %s has cache: false, so a ttl would do nothing", name)
	}
	return nil
}
