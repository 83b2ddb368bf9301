package metrics

import (
	"maps"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weirproxy/weir/internal/exchange"
)

// A Registry holds a node's counters. They outlive reloads for as long as their names do.
type Registry struct {
	prometheus *prometheus.Registry

	mu        sync.Mutex
	routes    map[string]*Route
	upstreams map[string]*Upstream
}

// NewRegistry returns a registry that also reports on the process and the Go runtime.
func NewRegistry() *Registry {
	r := &Registry{prometheus: prometheus.NewRegistry(), routes: map[string]*Route{}, upstreams: map[string]*Upstream{}}
	r.prometheus.MustRegister(r, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

// Handler serves the metrics in Prometheus's formats.
func (r *Registry) Handler() http.Handler {
	return promhttp.HandlerFor(r.prometheus, promhttp.HandlerOpts{})
}

// Gauge reports a value that is read at each scrape.
func (r *Registry) Gauge(name, help string, read func() float64) {
	r.prometheus.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read))
}

// Counter reports a total that is read at each scrape.
func (r *Registry) Counter(name, help string, read func() float64) {
	r.prometheus.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, read))
}

// Route returns the counters of the route with this name.
func (r *Registry) Route(name string) *Route {
	return named(r, r.routes, name, func() *Route { return new(Route) })
}

// Upstream returns the counters of the upstream with this name.
func (r *Registry) Upstream(name string) *Upstream {
	return named(r, r.upstreams, name, func() *Upstream { return &Upstream{Name: name} })
}

func named[T any](r *Registry, all map[string]*T, name string, fresh func() *T) *T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if all[name] == nil {
		all[name] = fresh()
	}
	return all[name]
}

// Prune forgets the routes and upstreams that no longer exist.
func (r *Registry) Prune(routeExists, upstreamExists func(name string) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.routes, func(name string, _ *Route) bool { return !routeExists(name) })
	maps.DeleteFunc(r.upstreams, func(name string, _ *Upstream) bool { return !upstreamExists(name) })
}

var (
	requests      = describe("weir_requests_total", "Requests answered, by status.", "route", "code")
	requestErrors = describe("weir_errors_total", "Requests that weir refused or could not finish.", "route", "error")
	requestTime   = describe("weir_request_duration_seconds", "Time from a request's first byte to its response's last.", "route")
	sentBytes     = describe("weir_response_bytes_total", "Bytes of response bodies sent.", "route")
	cacheOutcomes = describe("weir_cache_requests_total", "Requests by what the cache did.", "route", "outcome")
	coalesced     = describe("weir_cache_coalesced_total", "Requests that waited for another's fetch.", "route")
	degraded      = describe("weir_degraded_total", "Failures that a stale copy or a fallback has hidden.", "route", "by")
	waiters       = describe("weir_cache_waiters", "Requests now waiting for another's fetch.", "route")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

func counter(desc *prometheus.Desc, n uint64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
}

func gauge(desc *prometheus.Desc, n int, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(n), labels...)
}

// Describe sends nothing, because the set of metrics changes with each reload.
func (r *Registry) Describe(chan<- *prometheus.Desc) {}

// Collect sends the counters of each route and upstream.
func (r *Registry) Collect(out chan<- prometheus.Metric) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, route := range r.routes {
		route.collect(out, name, requests, requestErrors, requestTime)
		out <- counter(sentBytes, route.sent.Load(), name)
		if name == "" { // requests that match no route never meet the cache
			continue
		}
		out <- counter(coalesced, route.Coalesced.Load(), name)
		out <- counter(degraded, route.stale.Load(), name, "stale")
		out <- counter(degraded, route.fallbacks.Load(), name, "fallback")
		out <- gauge(waiters, int(route.Waiters.Load()), name)
		for outcome := exchange.Hit; outcome < exchange.Outcomes; outcome++ {
			out <- counter(cacheOutcomes, route.Outcome(outcome), name, outcome.String())
		}
	}
	for _, upstream := range r.upstreams {
		upstream.report(out)
	}
}
