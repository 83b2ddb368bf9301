package gateway

import (
	"maps"
	"slices"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/metrics"
)

// Status returns the cache's, the routes' and the upstreams' parts of a node's status.
func (g *Gateway) Status() client.Status {
	p, stats := g.plan.Load(), g.store.Stats()
	status := client.Status{
		Cache: client.CacheStatus{
			Entries: stats.Entries, Bytes: stats.Bytes, MaxBytes: int64(p.config.Cache.Memory),
			Evictions: stats.Evictions, Purges: stats.Purges,
		},
		Routes:        []client.RouteStatus{},
		Upstreams:     []client.UpstreamStatus{},
		Taken:         time.Now(),
		LatencyBounds: metrics.LatencyBounds(),
	}
	status.Unmatched, _ = g.metrics.Route("").Totals()
	for _, name := range slices.Sorted(maps.Keys(p.config.Routes)) {
		status.Routes = append(status.Routes, p.routeStatus(name, g.metrics.Route(name)))
	}
	for _, name := range slices.Sorted(maps.Keys(p.upstreams)) {
		status.Upstreams = append(status.Upstreams, p.upstreams[name].Status())
	}
	return status
}

func (p *plan) routeStatus(name string, counters *metrics.Route) client.RouteStatus {
	cfg := p.config.Routes[name]
	r := client.RouteStatus{
		Name: name, Upstream: cfg.Upstream, Queue: cfg.Queue, Cache: map[string]uint64{},
		Answers: counters.Outcome(exchange.NoOutcome), Latency: counters.Latency(),
	}
	if cfg.Publish != nil {
		r.Publish = cfg.Publish.String()
	}
	if cfg.Fallback != nil {
		r.Fallback, r.FallbackUpstream = true, cfg.Fallback.Upstream
	}
	if cfg.Merge != nil {
		for _, part := range cfg.Merge.Parts {
			r.Parts = slices.AppendSeq(r.Parts, maps.Values(p.routeOf(part).meant))
		}
		slices.Sort(r.Parts)
		r.Parts = slices.Compact(r.Parts)
	}
	r.Requests, r.Errors = counters.Totals()
	r.DegradedRequests, r.DegradedAnswers = counters.Degraded()
	for _, pattern := range cfg.Match {
		r.Match = append(r.Match, pattern.String())
	}
	for outcome := exchange.Hit; outcome < exchange.Outcomes; outcome++ {
		n := counters.Outcome(outcome)
		r.Cache[outcome.String()] = n
		r.Answers += n
	}
	return r
}
