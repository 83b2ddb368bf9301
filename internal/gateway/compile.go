package gateway

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/httpcache"
	"github.com/weirproxy/weir/internal/rewrite"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// A compilation makes one pattern of a route ready to serve.
type compilation struct {
	plan   *plan
	store  *httpcache.Store
	config *config.Route
	params []string
	route  *compiledRoute
}

func (g *Gateway) compile(p *plan, name string, pattern route.Pattern) *compiledRoute {
	cfg := p.config.Routes[name]
	r := &compiledRoute{
		name: name, pattern: pattern, observer: g.observer(name, pattern.Path()), guard: p.guards[pattern.String()],
		switched: g.switches[name], compressor: p.compressor, diverts: map[string]way{},
		internal: cfg.Internal, jsonp: cfg.JSONP,
	}
	c := compilation{p, g.store, cfg, cfg.Params.Of(pattern), r}
	r.fallback, r.response = c.fallback(), rewrite.ResponseFields(cfg.Headers.Response, c.params)
	if cfg.Batch == nil { // which asks for each id
		r.exists = c.exists()
	}
	switch {
	case cfg.Publish != nil:
		r.storer = c.publisher()
	case cfg.Queue != "":
		r.storer, p.followed[name] = c.enqueuer(), &compiledRoute{name: name, guard: r.guard, observer: r.observer}
	case cfg.Merge == nil:
		r.main = c.way(cfg.Upstream)
	}
	for _, limit := range cfg.Limits {
		if limit.Divert != "" {
			r.diverts[limit.Divert] = c.way(limit.Divert)
		}
	}
	return r
}

func (c compilation) way(upstream string) way {
	o, switched := c.origin(upstream), c.route.switched
	stage := httpcache.Route{
		Name: c.route.name, Cache: c.config.Cache, Params: c.config.ItemParams(c.route.pattern), Batch: c.config.Batch, Exists: c.exists(), Origin: o,
		Override:   httpcache.Override{TTL: switched.TTL, KeepStale: switched.Mode == client.CacheOnly},
		Compressor: c.plan.compressor, Metrics: c.route.observer.metrics, Warn: c.route.observer.warn, AsKeyed: c.plan.withKeyed,
	}
	asked := "" // how the origin is
	if o.target != nil || o.fields != nil {
		rewrites := c.config.Rewrites()
		for _, key := range slices.Sorted(maps.Keys(rewrites)) {
			stage.Rewrites = append(stage.Rewrites, rewrites[key])
		}
		asked = fmt.Sprintf(" %q %q %q", c.route.pattern, rewrites, c.requestEdits(upstream).Remove)
	}
	stage.OriginIdentity = upstream + " " + c.plan.upstreams[upstream].Identity() + asked
	if store := c.plan.Stores[c.config.Cache.Store]; store != nil {
		stage.Tier, stage.SharedIdentity = store.Tier, upstream+" "+c.plan.config.Upstreams[upstream].Identity()+asked
	}
	if switched.Mode == client.CacheOnly {
		stage.Origin = barrier{switched}
	}
	return way{httpcache.NewStage(c.store, stage), o}
}

// exists returns the test of whether a request's id may exist, or nil if the route has none or no filter is loaded.
func (c compilation) exists() func(*exchange.Request) bool {
	cfg := c.config.Exists
	if cfg == nil || c.plan.filters[cfg.Filter] == nil {
		return nil
	}
	filter, key := c.plan.filters[cfg.Filter], cfg.Key.MustBind(c.config.ItemParams(c.route.pattern))
	return func(req *exchange.Request) bool { return key.Lacks(req) || filter.MayHave(key.Expand(req)) }
}

func (c compilation) origin(upstream string) *origin {
	cfg := c.plan.config.Upstreams[upstream]
	return &origin{
		name:     upstream,
		upstream: c.plan.upstreams[upstream],
		timeout:  c.config.Timeout,
		affinity: c.affinity(cfg),
		target:   rewrite.NewTarget(c.config.Path, c.route.pattern, c.params),
		fields:   rewrite.RequestFields(c.requestEdits(upstream), c.params),
		bodiless: !cfg.Forward.Body,
	}
}

// affinity is nil also on a route that lacks the parameters that the balancer's key names.
func (c compilation) affinity(upstream *config.Upstream) *template.Template {
	key, ok := upstream.Affinity()
	if bound, err := key.Bind(c.params); ok && err == nil {
		return &bound
	}
	return nil
}

func (c compilation) requestEdits(upstream string) config.Edits {
	edits := c.config.Headers.Request
	if !c.plan.config.Upstreams[upstream].Forward.Headers {
		edits.Remove = append(slices.Clip(edits.Remove), "*")
	}
	return edits
}

func (c compilation) fallback() *fallback {
	cfg := c.config.Fallback
	switch {
	case cfg == nil:
		return nil
	case cfg.Upstream != "":
		return &fallback{Fallback: cfg, route: c.route, origin: c.origin(cfg.Upstream)}
	}
	body, _ := compress.NewForms(compress.Identity, []byte(cfg.Body), math.MaxInt64) // which has nothing to decode
	return &fallback{Fallback: cfg, route: c.route, body: body}
}

func (c compilation) bind(t *template.Template) *template.Template {
	if t == nil {
		return nil
	}
	return new(t.MustBind(c.params))
}
