// Package gateway compiles each route to the stages that it uses, and takes requests through them.
package gateway

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weirproxy/weir/internal/accesslog"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/guard"
	"github.com/weirproxy/weir/internal/httpcache"
	"github.com/weirproxy/weir/internal/metrics"
	"github.com/weirproxy/weir/internal/tracing"
)

// A Gateway answers clients. What it holds outlives reloads; each reload or switch gives it a new plan.
type Gateway struct {
	store    *httpcache.Store
	metrics  *metrics.Registry
	log      *accesslog.Log
	tracer   *tracing.Tracer
	unrouted *observer
	plan     atomic.Pointer[plan]

	mu       sync.Mutex // one new plan at a time
	keep     guard.Keep
	switches map[string]control.Switch
}

// New returns a gateway, which needs [Gateway.Apply] before it serves.
func New(store *httpcache.Store, registry *metrics.Registry, log *accesslog.Log, tracer *tracing.Tracer) *Gateway {
	g := &Gateway{store: store, metrics: registry, log: log, tracer: tracer}
	g.unrouted = g.observer("", "")
	return g
}

// Handle answers a request.
func (g *Gateway) Handle(req *exchange.Request, resp *exchange.Response) {
	g.begin(req)
	asked := req.Target
	route, err := g.serve(req, resp)
	finish(req, resp, err)
	if route != nil {
		route.dress(req, resp)
	}
	req.Target = asked // for the log
}

// Reject answers a request that could not be read.
func (g *Gateway) Reject(req *exchange.Request, resp *exchange.Response, err error) {
	g.begin(req)
	finish(req, resp, err)
}

func (g *Gateway) begin(req *exchange.Request) {
	req.Observer = g.unrouted
	identify(req)
	g.tracer.Receive(req)
}

// serve takes a request to its route, if it has one, and through it.
func (g *Gateway) serve(req *exchange.Request, resp *exchange.Response) (route *compiledRoute, err error) {
	defer exchange.Recover(&err)
	plan := g.plan.Load()
	if err := admit(req, plan.config.TrustedProxies); err != nil {
		return nil, err
	}
	if len(plan.followed) > 0 && strings.HasPrefix(req.Target, jobsPath) {
		return plan.follow(req.Path()[len(jobsPath):], req, resp)
	}
	if route, err = plan.match(req); err != nil {
		return nil, err
	}
	req.Observer = route.observer
	hurry(req, &plan.config.Clients)
	return route, route.serve(req, resp)
}

func finish(req *exchange.Request, resp *exchange.Response, err error) {
	if err != nil {
		resp.Fail(err)
	}
	if resp.Degraded != "" {
		resp.Header.Add("Weir-Degraded", resp.Degraded)
	}
	if status := &resp.Cache; status.Outcome != exchange.NoOutcome {
		resp.Header.Add("Cache-Status", resp.Scratch.Keep(status.Append(resp.Scratch.Tail())))
	}
	if !resp.Header.Has(exchange.RequestID) {
		resp.Header.Add(exchange.RequestID, req.ID)
	}
}
