package gateway

import (
	"maps"
	"slices"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/exchange"
)

// Status returns the cache's, the routes' and the upstreams' parts of a node's status.
func (g *Gateway) Status() client.Status {
	p, stats := g.plan.Load(), g.store.Stats()
	status := client.Status{
		Cache: client.CacheStatus{
			Entries: stats.Entries, Bytes: stats.Bytes, MaxBytes: int64(p.config.Cache.Memory),
			Evictions: stats.Evictions, Purges: stats.Purges,
		},
		Routes:    []client.RouteStatus{},
		Upstreams: []client.UpstreamStatus{},
	}
	for _, name := range slices.Sorted(maps.Keys(p.config.Routes)) {
		cfg, counters := p.config.Routes[name], g.metrics.Route(name)
		r := client.RouteStatus{Name: name, Upstream: cfg.Upstream, Queue: cfg.Queue, Cache: map[string]uint64{}}
		if cfg.Publish != nil {
			r.Publish = cfg.Publish.String()
		}
		r.Requests, r.Errors = counters.Totals()
		for _, pattern := range cfg.Match {
			r.Match = append(r.Match, pattern.String())
		}
		for outcome := exchange.Hit; outcome < exchange.Outcomes; outcome++ {
			r.Cache[outcome.String()] = counters.Outcome(outcome)
		}
		status.Routes = append(status.Routes, r)
	}
	for _, name := range slices.Sorted(maps.Keys(p.upstreams)) {
		status.Upstreams = append(status.Upstreams, p.upstreams[name].Status())
	}
	return status
}
