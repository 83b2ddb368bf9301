package gateway

import (
	"cmp"
	"context"

	"github.com/weirproxy/weir/internal/compose"
	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/desk"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/filter"
	"github.com/weirproxy/weir/internal/guard"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/stores"
	"github.com/weirproxy/weir/internal/upstream"
)

// A plan is a configuration and the switches, compiled. It does not change, and a request keeps the one
// it began with.
type plan struct {
	*basis
	routes      route.Table[*compiledRoute]
	followed    map[string]*compiledRoute // the routes with a queue, as far as they guard their jobs
	stopWarming context.CancelFunc
}

// A basis is the part of a plan that a switch leaves alone.
type basis struct {
	config *config.Config
	Surroundings
	upstreams  map[string]*upstream.Upstream
	filters    map[string]*filter.Filter
	guards     map[string]*guard.Guard // by pattern
	compressor *compress.Compressor
	restricts  bool // some route's guard does
	hides      bool // some route is internal
	respells   bool // some route's keys have another query than its URLs
}

// Surroundings are what the node has opened for a configuration.
type Surroundings struct {
	// OwnHost is the host under which bare paths are first warmed.
	OwnHost string
	Filter  func(name string) *filter.Filter
	Stores  map[string]*stores.Store
	Desk    *desk.Desk
}

// Apply makes cfg the configuration for new requests. The channel is closed once each warm response has
// been tried.
func (g *Gateway) Apply(cfg *config.Config, around Surroundings) (warmed <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	old := cmp.Or(g.plan.Load(), &plan{basis: new(basis)})
	b := g.lay(cfg, around, old.basis)
	g.store.Resize(cfg.Cache)
	warmed = g.install(b)

	for name, u := range old.upstreams {
		if b.upstreams[name] == nil {
			u.Close()
		}
	}
	g.keep.Sweep()
	g.metrics.Prune(
		func(name string) bool { return name == "" || cfg.Routes[name] != nil },
		func(name string) bool { return cfg.Upstreams[name] != nil })
	return warmed
}

// lay returns the basis for a configuration, with the old one's upstreams where they stay.
func (g *Gateway) lay(cfg *config.Config, around Surroundings, old *basis) *basis {
	b := &basis{
		config: cfg, Surroundings: around, upstreams: map[string]*upstream.Upstream{}, guards: map[string]*guard.Guard{},
		filters: map[string]*filter.Filter{}, compressor: &compress.Compressor{Compress: cfg.Compress},
	}
	for name, u := range cfg.Upstreams {
		b.upstreams[name] = upstream.New(u, old.upstreams[name], g.metrics.Upstream(name))
	}
	for name := range cfg.Filters {
		b.filters[name] = around.Filter(name)
	}
	for name, r := range cfg.Routes {
		for _, pattern := range r.Match {
			b.guards[pattern.String()] = guard.New(cfg, name, pattern, &g.keep, func(store string) guard.Counter { return around.Stores[store] })
			b.restricts = b.restricts || r.Internal || b.guards[pattern.String()].Restricts()
		}
		b.hides = b.hides || r.Internal
		b.respells = b.respells || r.Params != nil || r.Batch != nil || len(r.Cache.Ignore.Query) > 0
	}
	return b
}

// install compiles the routes and puts them to use.
func (g *Gateway) install(b *basis) (warmed <-chan struct{}) {
	p := g.arrange(b)
	var warming context.Context
	warming, p.stopWarming = context.WithCancel(context.Background())
	warmer := p.warmer()
	if old := g.plan.Swap(p); old != nil {
		old.stopWarming()
	}
	return warmer.Start(warming)
}

func (g *Gateway) arrange(b *basis) *plan {
	p, pages := &plan{basis: b, followed: map[string]*compiledRoute{}, stopWarming: func() {}}, map[*compiledRoute]*config.Route{}
	for name, r := range b.config.Routes {
		for _, pattern := range r.Match {
			compiled := g.compile(p, name, pattern)
			p.routes.Add(pattern, compiled)
			if r.Merge != nil {
				pages[compiled] = r
			}
		}
	}
	for compiled, r := range pages { // whose parts need all routes
		compiled.page = compose.NewPage(r.Merge, compiled.pattern, r.Params.Of(compiled.pattern), func(part *config.Part) exchange.Handler { return p.routeOf(part) })
	}
	return p
}

// resolve returns the GET for a location, and its route if it has one.
func (p *plan) resolve(l config.Location) (*exchange.Request, *compiledRoute) {
	req := &exchange.Request{Method: "GET", Scheme: cmp.Or(l.Scheme, "http"), Host: l.Host, Target: l.Target}
	if admit(req, nil) != nil {
		return nil, nil
	}
	req.Header.Del(exchange.ForwardedFor)
	found, ok, _ := p.routes.Match(req)
	if !ok || found.guard.Canonicalize(req) != nil {
		return nil, nil
	}
	return req, found
}

// Close stops the work in the background, and closes the idle connections to upstreams.
func (g *Gateway) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.keep.Close()
	if p := g.plan.Load(); p != nil {
		p.stopWarming()
		for _, u := range p.upstreams {
			u.Close()
		}
	}
}
