package gateway

import (
	"cmp"
	"context"

	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/httpcache"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/upstream"
)

// A plan is a configuration, compiled. It does not change, and a request keeps the one it began with.
type plan struct {
	config      *config.Config
	routes      route.Table[*compiledRoute]
	upstreams   map[string]*upstream.Upstream
	compressor  *compress.Compressor
	stopWarming context.CancelFunc
}

// A compiledRoute serves the requests that match one pattern of a route.
type compiledRoute struct {
	observer *observer
	maxBody  config.Size
	cache    *httpcache.Stage
}

// Apply makes cfg the configuration for new requests. ownHost is the host under which bare paths are
// first warmed. The channel is closed once each warm response has been tried. Calls must not overlap.
func (g *Gateway) Apply(cfg *config.Config, ownHost string) (warmed <-chan struct{}) {
	old := cmp.Or(g.plan.Load(), &plan{stopWarming: func() {}})
	p := &plan{config: cfg, upstreams: map[string]*upstream.Upstream{}, compressor: &compress.Compressor{Compress: cfg.Compress}}
	for name, u := range cfg.Upstreams {
		p.upstreams[name] = upstream.New(u, old.upstreams[name], g.metrics.Upstream(name))
	}
	for name, r := range cfg.Routes {
		for _, pattern := range r.Match {
			p.routes.Add(pattern, g.compile(p, name, pattern))
		}
	}
	var warming context.Context
	warming, p.stopWarming = context.WithCancel(context.Background())

	g.store.Resize(cfg.Cache)
	g.plan.Store(p)
	old.stopWarming()
	g.metrics.Prune(
		func(name string) bool { return name == "" || cfg.Routes[name] != nil },
		func(name string) bool { return cfg.Upstreams[name] != nil })
	return p.warmer(ownHost).Start(warming)
}

func (g *Gateway) compile(p *plan, name string, pattern route.Pattern) *compiledRoute {
	r, observer := p.config.Routes[name], g.observer(name)
	origin := p.upstreams[r.Upstream]
	return &compiledRoute{
		observer: observer,
		maxBody:  r.MaxBody,
		cache: httpcache.NewStage(g.store, httpcache.Route{
			Name: name, Cache: r.Cache, Params: pattern.Params,
			Origin: origin, OriginIdentity: r.Upstream + " " + origin.Identity(), Compressor: p.compressor, Metrics: observer.metrics, Warn: observer.warn,
		}),
	}
}

func (p *plan) warmer(ownHost string) *httpcache.Warmer {
	warmer := new(httpcache.Warmer)
	for name, r := range p.config.Routes {
		for _, location := range r.Cache.Warm {
			added := map[string]bool{}
			for _, pattern := range r.Match {
				host := cmp.Or(location.Host, pattern.Host, ownHost)
				if req, found := p.resolve(location, host); !added[host] && found != nil && found.observer.route == name {
					warmer.Add(found.cache, req, location.Host == "")
					added[host] = true
				}
			}
		}
	}
	return warmer
}

// resolve returns the GET for a location on a host, and its route if it has one.
func (p *plan) resolve(l config.Location, host string) (*exchange.Request, *compiledRoute) {
	req := &exchange.Request{Method: "GET", Scheme: cmp.Or(l.Scheme, "http"), Host: host, Target: l.Target}
	if admit(req, nil) != nil {
		return nil, nil
	}
	req.Header.Del(exchange.ForwardedFor)
	found, _, _ := p.routes.Match(req)
	return req, found
}

// Close stops warming and closes the idle connections to upstreams.
func (g *Gateway) Close() {
	if p := g.plan.Load(); p != nil {
		p.stopWarming()
		for _, u := range p.upstreams {
			u.Close()
		}
	}
}
